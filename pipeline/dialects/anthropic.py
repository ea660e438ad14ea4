"""Anthropic Messages, on its own API, Bedrock's InvokeModel and Vertex."""

from typing import Any

from msgspec import Raw

from pipeline.dialects.blocks import LONG_MARKER, Part, PartReader, Section, lifetime
from pipeline.dialects.body import Body, items
from pipeline.dialects.content import content_reader
from pipeline.dialects.decoding import as_list, as_object, as_text
from pipeline.dialects.messages import MESSAGE
from pipeline.dialects.settings import Settings, schema_summary, thinking_mode, tool_choice
from pipeline.dialects.tools import tools_reader

_BILLING_HEADER = "x-anthropic-billing-header:"


def _read_own_system(raw: Raw) -> Part:
    """Anthropic's own endpoint removes the block that Claude Code opens with. Other hosts take it as text."""
    part = _SYSTEM.read(raw)
    if part.blocks and part.blocks[0].path == "system[0].text" and part.blocks[0].text.startswith(_BILLING_HEADER):
        del part.blocks[0]
    return part


_TOOLS = tools_reader("tools")
_SYSTEM = content_reader("system", "system")
_OWN_SYSTEM = PartReader("system at anthropic", _read_own_system)


def sections(body: Body, provider: str | None) -> list[Section]:
    system = _OWN_SYSTEM if provider == "anthropic" else _SYSTEM
    return [(_TOOLS, [body.tools]), (system, [body.system]), (MESSAGE, items(body.messages))]


def settings(fields: dict[str, Any]) -> Settings:
    """Also serves the other APIs that pass these fields on to Claude."""
    output, thinking = as_object(fields.get("output_config")), as_object(fields.get("thinking"))
    automatic = lifetime(fields.get("cache_control"))
    edits = as_object(fields.get("context_management")).get("edits") or fields.get("context_management")
    return {
        "tool_choice": tool_choice(fields.get("tool_choice")),
        "parallel_tool_calls": False if as_object(fields.get("tool_choice")).get("disable_parallel_tool_use") else None,
        "thinking": thinking_mode(thinking.get("type"), thinking.get("budget_tokens")),
        "effort": None if output.get("effort") == "high" else as_text(output.get("effort")),
        "response_format": schema_summary(output.get("format") or fields.get("output_format")),
        "speed": None if fields.get("speed") == "standard" else as_text(fields.get("speed")),
        "context_management": [kind for edit in as_list(edits) if (kind := as_text(as_object(edit).get("type")))]
        or None,
        "cache_control": ("long" if automatic == LONG_MARKER else "short") if automatic else None,
        "conversation": bool(fields.get("thread")) or None,
    }
