"""OpenAI Chat Completions, as every vendor and gateway speaks it, and the older Completions."""

from typing import Any

from pipeline.dialects import anthropic
from pipeline.dialects.blocks import Section
from pipeline.dialects.body import Body, items
from pipeline.dialects.content import content_reader
from pipeline.dialects.decoding import as_object, as_text
from pipeline.dialects.messages import MESSAGE
from pipeline.dialects.settings import Settings, schema_summary, stated, thinking_mode, tool_choice
from pipeline.dialects.tools import tools_reader

_TOOLS = tools_reader("tools")
_FUNCTIONS = tools_reader("functions")
_PROMPT = content_reader("user", "prompt")


def sections(body: Body, provider: str | None) -> list[Section]:
    tools = (_FUNCTIONS, [body.functions]) if len(body.functions) > len(body.tools) else (_TOOLS, [body.tools])
    return [tools, (MESSAGE, items(body.messages)) if body.messages else (_PROMPT, [body.prompt])]


def settings(fields: dict[str, Any]) -> Settings:
    """Also serves the Responses API, which nests some of the same settings."""
    cache, text = as_object(fields.get("prompt_cache_options")), as_object(fields.get("text"))
    reasoning = as_object(fields.get("reasoning"))
    verbosity = as_text(fields.get("verbosity") or text.get("verbosity"))
    retention = as_text(fields.get("prompt_cache_retention"))
    own = {
        "tool_choice": tool_choice(fields.get("tool_choice") or fields.get("function_call")),
        "parallel_tool_calls": False if fields.get("parallel_tool_calls") is False else None,
        "effort": as_text(fields.get("reasoning_effort") or reasoning.get("effort")),
        # OpenRouter's spelling of a thinking budget.
        "thinking": thinking_mode("enabled", budget) if (budget := reasoning.get("max_tokens")) else None,
        "response_format": schema_summary(fields.get("response_format") or text.get("format")),
        "verbosity": None if verbosity == "medium" else verbosity,
        "cache_mode": "explicit" if cache.get("mode") == "explicit" else None,
        "cache_ttl": "12h" if cache.get("ttl") == "12h" else None,
        "cache_retention": retention and retention.replace("-", "_"),
    }
    return stated(anthropic.settings(fields), own)
