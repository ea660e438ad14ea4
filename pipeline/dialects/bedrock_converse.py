"""Bedrock Converse: a block's kind is its key, and a `cachePoint` element marks what precedes it."""

import re
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from pipeline.dialects import anthropic
from pipeline.dialects.blocks import Block, Part, PartReader, Section, json_block, lifetime, mark_last
from pipeline.dialects.body import ABSENT, Body, items
from pipeline.dialects.content import content_blocks, role_of
from pipeline.dialects.decoding import as_list, as_object, as_text, decode, load, opens_with
from pipeline.dialects.media import media_kind
from pipeline.dialects.settings import Settings, schema_summary, stated, tool_choice
from pipeline.dialects.tools import tool_blocks

_KINDS = {"toolUse": "tool_use", "toolResult": "tool_result", "reasoningContent": "thinking"}
_OPENING_CACHE_POINT = re.compile(
    rb'(?:\{\s*(?:"role"\s*:\s*"\w+"\s*,\s*)?"content"\s*:\s*)?\[\s*\{\s*"cachePoint"\s*:\s*(\{[^{}]*\})'
)


class _ToolConfig(msgspec.Struct, rename="camel"):
    tools: Raw = ABSENT
    tool_choice: Any = None


_TOOL_CONFIG = msgspec.json.Decoder(_ToolConfig)


def _tool_config(raw: Raw) -> _ToolConfig:
    return decode(_TOOL_CONFIG, raw) if opens_with(raw, b"{") else _ToolConfig()


def _blocks(content: Any, path: str) -> list[Block]:
    if not isinstance(content, list):
        return content_blocks(content, path)
    blocks: list[Block] = []
    for index, item in enumerate(content):
        fields = as_object(item)
        marker = lifetime(fields.pop("cachePoint") or True) if "cachePoint" in fields else 0
        if "text" in fields or not isinstance(item, dict):
            blocks += content_blocks(item, f"{path}[{index}]")
        elif fields:
            kind = next((_KINDS[key] for key in fields if key in _KINDS), "media" if media_kind(fields) else "other")
            blocks.append(json_block(kind, f"{path}[{index}]", fields))
        mark_last(blocks, marker)
    return blocks


def _read_message(raw: Raw) -> Part:
    message = as_object(load(raw))
    return Part(role_of(message.get("role")), _blocks(message.get("content"), "messages[{}].content"))


_TOOLS = PartReader("toolConfig.tools", lambda tools: Part("tools", tool_blocks(tools, "toolConfig.tools")))
_SYSTEM = PartReader("converse system", lambda system: Part("system", _blocks(load(system), "system")))
_MESSAGE = PartReader("converse message", _read_message, is_message=True)


@cache
def _marked(reader: PartReader, marker: int) -> PartReader:
    def read(raw: Raw) -> Part:
        part = reader.read(raw)
        mark_last(part.blocks, marker)
        return part

    return PartReader(f"{reader.seed} with marker {marker}", read, is_message=reader.is_message)


def sections(body: Body, provider: str | None) -> list[Section]:
    fields = [(_TOOLS, _tool_config(body.tool_config).tools), (_SYSTEM, body.system)]
    fields += [(_MESSAGE, message) for message in items(body.messages)]
    found: list[Section] = []
    for reader, raw in fields:
        if found and (opening := _OPENING_CACHE_POINT.match(memoryview(raw))):
            # What precedes this cache point is the end of the part before.
            before, (last,) = found[-1]
            found[-1] = _marked(before, lifetime(load(opening[1]) or True)), [last]
        if raw:
            found.append((reader, [raw]))
    return found


def setting_fields(body: Body) -> dict[str, Any]:
    """The settings that sit beside the tools, which are too large to parse for each request."""
    return {"toolChoice": _tool_config(body.tool_config).tool_choice}


def settings(fields: dict[str, Any]) -> Settings:
    passed_on = as_object(fields.get("additional_fields"))
    mode, chosen = next(iter(as_object(fields.get("toolChoice")).items()), (None, None))
    own = {
        "tool_choice": tool_choice(chosen if mode == "tool" else mode),
        "effort": as_text(as_object(passed_on.get("reasoningConfig")).get("maxReasoningEffort")),
        "response_format": schema_summary(as_object(fields.get("output_format_config")).get("textFormat")),
    }
    return stated(anthropic.settings({"thinking": passed_on.get("reasoning_config")} | passed_on), own)


def has_untyped_blocks(field: Raw) -> bool:
    """Whether a system prompt or a message is in Converse's shape, where blocks have no `type`."""
    value = load(field)
    blocks = as_list(value.get("content") if isinstance(value, dict) else value)
    return bool(blocks) and isinstance(blocks[0], dict) and "type" not in blocks[0]
