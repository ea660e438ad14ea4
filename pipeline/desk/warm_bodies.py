"""A request that has a logged request's prefix and settings, and asks for next to no output."""

import json
from collections.abc import Callable
from datetime import date
from itertools import groupby
from typing import Any

import msgspec

from pipeline.causes.patterns import DATE, ISO_TIMESTAMP
from pipeline.desk.parting import leading, rendered, same_part
from pipeline.desk.runs import Run
from pipeline.dialects.blocks import LONG_MARKER, SHORT_MARKER, Block, Part
from pipeline.dialects.body import decode_body
from pipeline.dialects.prompt import read_prompt
from pipeline.providers.rules import CacheRule

Json = dict[str, Any]

_PLACEHOLDER = Part("user", [Block("text", "", "warmup")])
# The fewest that OpenAI's reasoning models accept.
_CHAT_REPLY_TOKENS = 16


class NotWarmed(Exception):
    """Says why a prefix gets no warming call."""


def warming_body(run: Run, api: str, blocks: int, rule: CacheRule, day: date, *, long: bool = False) -> Json:
    """With the first `blocks` blocks of the run, which was sent on `day`. `long` changes its markers' lifetime."""
    prefix = _prefix(run, blocks, long)
    if not run.has_text:
        raise NotWarmed("its text has been pruned")
    if any(block.kind not in ("text", "tool") for part in prefix for block in part.blocks):
        raise NotWarmed("it holds images or files, which the store does not keep")
    if run.cache_key and rule.key_separates:
        raise NotWarmed("it needs its prompt_cache_key, which the store does not keep")
    if run.settings.get("thinking", {}).get("budget_tokens"):
        raise NotWarmed("with a thinking budget, each call would also pay for output")
    if any(_names_day(block.text, day) for part in prefix for block in part.blocks):
        raise NotWarmed("it holds the day's date, so tomorrow's prefix will be another")
    if api not in _BUILDERS:
        raise NotWarmed("its API has no cache markers")
    body = _BUILDERS[api](run, prefix, rule)

    again = read_prompt(decode_body(body), run.provider)
    for name in (*rule.breaks_all, *rule.breaks_system, *rule.breaks_messages):
        if again.settings.get(name) != run.settings.get(name):
            raise NotWarmed(f"the store does not keep all of its `{name}` setting")
    if len(again.parts) < len(prefix) or not all(map(same_part, again.parts, prefix)):
        raise NotWarmed("its layout cannot be rebuilt from the store")
    return body


def _prefix(run: Run, blocks: int, long: bool) -> list[Part]:
    """It ends with a marker of its own, since an automatic one would land on the placeholder."""
    parts = []
    for part in rendered(run):
        if kept := [msgspec.structs.replace(block) for block in part.blocks[:blocks]]:
            parts.append(Part(part.role, kept))
            blocks -= len(kept)
    last = parts[-1].blocks[-1]
    last.marker = last.marker or (LONG_MARKER if run.asks_long_lifetime else SHORT_MARKER)
    for block in (block for part in parts for block in part.blocks if block.marker and long):
        block.marker = LONG_MARKER
    return parts


def _names_day(text: str, day: date) -> bool:
    dates = (match[0] for pattern in (ISO_TIMESTAMP, DATE) for match in pattern.finditer(text))
    numbers = ({int("".join(run)) for digits, run in groupby(found, str.isdecimal) if digits} for found in dates)
    return any(day.year in found and not found.isdisjoint(range(day.day - 1, day.day + 2)) for found in numbers)


def _sections(prefix: list[Part], own_field: Callable[[Part], bool]) -> tuple[list[Block], list[Block], list[Part]]:
    """The tools, a system prompt that has a field of its own, and the messages."""
    tools = [block for part in prefix if part.role == "tools" for block in part.blocks]
    rest = prefix[leading(prefix, ("tools",)) :]
    system = rest.pop(0).blocks if rest and own_field(rest[0]) else []
    return tools, system, rest if rest and rest[-1].role == "user" else [*rest, _PLACEHOLDER]


def _marked(block: Block, rule: CacheRule, text_type: str = "text") -> Json:
    value: Json = json.loads(block.text) if block.kind == "tool" else {"type": text_type, "text": block.text}
    is_long = block.marker == LONG_MARKER
    if block.marker and rule.implicit_marker:
        value["prompt_cache_breakpoint"] = {"mode": "explicit"} | ({"ttl": "12h"} if is_long else {})
    elif block.marker:
        value["cache_control"] = {"type": "ephemeral"} | ({"ttl": "1h"} if is_long else {})
    return value


def _stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _claude_settings(run: Run) -> Json:
    effort = _stated({"effort": run.settings.get("effort")})
    return _stated(
        {"thinking": run.settings.get("thinking"), "output_config": effort, "speed": run.settings.get("speed")}
    )


def _anthropic(run: Run, prefix: list[Part], rule: CacheRule) -> Json:
    tools, system, messages = _sections(prefix, lambda part: part.blocks[0].path.startswith("system"))
    mode, _, name = run.settings.get("tool_choice", "auto").partition(":")
    mode = "any" if mode == "required" else mode
    one_at_a_time = "parallel_tool_calls" in run.settings or None
    choice = _stated({"type": mode, "name": name or None, "disable_parallel_tool_use": one_at_a_time})
    version = {"bedrock": "bedrock-2023-05-31", "vertex": "vertex-2023-10-16"}.get(run.provider)
    return _claude_settings(run) | _stated(
        {
            "anthropic_version": version,
            "model": None if version else run.model,
            "max_tokens": 1 if version or mode in ("any", "tool") else 0,  # a forced tool call refuses 0
            "tool_choice": None if choice == {"type": "auto"} else choice,
            "tools": [_marked(block, rule) for block in tools],
            "system": [_marked(block, rule) for block in system],
            "messages": [{"role": m.role, "content": [_marked(block, rule) for block in m.blocks]} for m in messages],
        }
    )


def _openai_settings(run: Run, named_choice: Callable[[str], Json]) -> Json:
    mode, _, name = run.settings.get("tool_choice", "").partition(":")
    choice = named_choice(name) if name else mode if mode in ("none", "required") else None
    kept = {setting: run.settings.get(setting) for setting in ("parallel_tool_calls", "service_tier")}
    return _stated({"model": run.model, "tool_choice": choice} | kept)


def _openai_chat(run: Run, prefix: list[Part], rule: CacheRule) -> Json:
    tools, _, messages = _sections(prefix, lambda part: False)
    return _openai_settings(run, lambda name: {"type": "function", "function": {"name": name}}) | _stated(
        {
            "max_completion_tokens": _CHAT_REPLY_TOKENS,
            "reasoning_effort": run.settings.get("effort"),
            "verbosity": run.settings.get("verbosity"),
            "thinking": run.settings.get("thinking"),
            "prompt_cache_options": {"mode": "explicit"} if rule.implicit_marker else None,
            "tools": [_marked(block, rule) for block in tools],
            "messages": [{"role": m.role, "content": [_marked(block, rule) for block in m.blocks]} for m in messages],
        }
    )


def _openai_responses(run: Run, prefix: list[Part], rule: CacheRule) -> Json:
    tools, system, messages = _sections(prefix, lambda part: part.blocks[0].path == "instructions")
    items = [{"role": m.role, "content": [_marked(block, rule, "input_text") for block in m.blocks]} for m in messages]
    if prefix[-1] not in messages:
        raise NotWarmed("OpenAI takes no marker on `instructions` or tools")
    return _openai_settings(run, lambda name: {"type": "function", "name": name}) | _stated(
        {
            "prompt_cache_options": {"mode": "explicit", "prewarm": True},
            "store": False,
            "reasoning": _stated({"effort": run.settings.get("effort")}),
            "text": _stated({"verbosity": run.settings.get("verbosity")}),
            "tools": [json.loads(block.text) for block in tools],
            "instructions": system[0].text if system else None,
            "input": items,
        }
    )


def _converse(run: Run, prefix: list[Part], rule: CacheRule) -> Json:
    def elements(blocks: list[Block]) -> list[Json]:
        found = []
        for block in blocks:
            found.append(json.loads(block.text) if block.kind == "tool" else {"text": block.text})
            if block.marker:
                found.append(
                    {"cachePoint": {"type": "default"} | ({"ttl": "1h"} if block.marker == LONG_MARKER else {})}
                )
        return found

    tools, system, messages = _sections(prefix, lambda part: part.role == "system")
    mode, _, name = run.settings.get("tool_choice", "").partition(":")
    choice = {"tool": {"name": name}} if name else {"any": {}} if mode == "required" else None
    return _stated(
        {
            "modelId": run.model,
            "inferenceConfig": {"maxTokens": 1},
            "additionalModelRequestFields": _claude_settings(run),
            "toolConfig": _stated({"tools": elements(tools), "toolChoice": choice}),
            "system": elements(system),
            "messages": [{"role": message.role, "content": elements(message.blocks)} for message in messages],
        }
    )


_BUILDERS = {
    "anthropic": _anthropic,
    "openai_chat": _openai_chat,
    "openai_responses": _openai_responses,
    "bedrock_converse": _converse,
}
