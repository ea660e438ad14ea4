"""Gemini's generateContent, in camel or snake case, as sent, as the SDK takes it, or as the Gemini CLI wraps it."""

import re
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from pipeline.dialects.blocks import Block, Part, PartReader, Section, json_block
from pipeline.dialects.body import ABSENT, Body, inner_body, items
from pipeline.dialects.content import content_blocks, role_of
from pipeline.dialects.decoding import as_list, as_object, as_text, decode, load, opens_with
from pipeline.dialects.media import media_kind
from pipeline.dialects.settings import Settings, schema_summary, thinking_mode, tool_choice
from pipeline.dialects.tools import split, tool_blocks
from pipeline.dialects.usage import count

_KINDS = {
    "functionCall": "tool_use",
    "executableCode": "tool_use",
    "functionResponse": "tool_result",
    "codeExecutionResult": "tool_result",
}
_SNAKE = re.compile(r"_([a-z])")
_FIELDS = msgspec.json.Decoder(dict[str, Raw])


def _camel(value: Any, levels: int) -> Any:
    """Only the outer levels are the API's own names; the user's schemas and arguments lie deeper."""
    if not isinstance(value, dict) or not levels:
        return value
    return {_SNAKE.sub(lambda match: match[1].upper(), key): _camel(item, levels - 1) for key, item in value.items()}


def _blocks(content: Any, path: str) -> list[Block]:
    if isinstance(content, dict) and "parts" in content:
        return _blocks(content["parts"], f"{path}.parts")
    if isinstance(content, list):
        return [block for index, item in enumerate(content) for block in _blocks(item, f"{path}[{index}]")]
    if not isinstance(content, dict):
        return content_blocks(content, path)
    if isinstance(content.get("text"), str):
        return content_blocks(content["text"], f"{path}.text", "thinking" if content.get("thought") else "text")
    fields = {key: item for key, item in _camel(content, 2).items() if item and key != "role"}
    kind = next((_KINDS[key] for key in fields if key in _KINDS), "media" if media_kind(fields) else "other")
    return [json_block(kind, path, fields)] if fields else []


def _read_tools(tools: Raw, path: str) -> Part:
    blocks: list[Block] = []
    entries = split(tools)
    for index, entry in enumerate(entries):
        entry_path = f"{path}[{index}]" if opens_with(tools, b"[") else path
        fields = decode(_FIELDS, entry) if opens_with(entry, b"{") else {}
        for key, raw in sorted(fields.items(), key=lambda field: field[0]):
            if key in ("functionDeclarations", "function_declarations"):
                blocks += tool_blocks(raw, f"{entry_path}.{key}")
            elif (options := load(raw)) is not None:
                built_in = _camel({key: options}, 2)
                blocks.append(json_block("tool", entry_path, built_in))
                blocks[-1].name = next(iter(built_in))
    return Part("tools", blocks)


@cache
def _readers(system: str, tools: str, contents: str) -> tuple[PartReader, PartReader, PartReader, PartReader]:
    def read_content(raw: Raw, path: str) -> Part:
        content = load(raw)
        return Part(role_of(as_object(content).get("role")), _blocks(content, path))

    return (
        PartReader(system, lambda raw: Part("system", _blocks(load(raw), system))),
        PartReader(f"gemini {tools}", lambda raw: _read_tools(raw, tools)),
        PartReader(f"{contents}[]", lambda raw: read_content(raw, contents + "[{}]"), is_message=True),
        PartReader(contents, lambda raw: read_content(raw, contents)),
    )


def unwrapped(body: Body) -> Body:
    """The body as sent, with `request` or `config` left set to show where its fields were logged."""
    if not body.contents and opens_with(body.request, b"{"):
        return replace(inner_body(body.request), request=body.request, config=ABSENT, model=body.model)
    if opens_with(body.config, b"{"):
        logged = {"contents": body.contents, "config": body.config, "generation_config": body.config}
        return replace(inner_body(body.config), request=ABSENT, model=body.model, **logged)
    return replace(body, request=ABSENT, config=ABSENT) if body.request or body.config else body


def sections(body: Body, provider: str | None) -> list[Section]:
    is_snake = len(body.snake_system_instruction) > len(body.system_instruction)
    wrapper = "request." if body.request else ""
    holder = "config." if body.config else wrapper
    system, tools, content, lone_content = _readers(
        holder + ("system_instruction" if is_snake else "systemInstruction"), f"{holder}tools", f"{wrapper}contents"
    )
    return [
        (system, [body.snake_system_instruction if is_snake else body.system_instruction]),
        (tools, [body.tools]),
        (content if isinstance(body.contents, list) else lone_content, items(body.contents)),
    ]


def setting_fields(body: Body) -> dict[str, Any]:
    return {"toolConfig": load(body.tool_config)}


def settings(fields: dict[str, Any]) -> Settings:
    generation = as_object(_camel(fields.get("generation_config") or fields.get("snake_generation_config"), 1))
    thinking = as_object(_camel(generation.get("thinkingConfig"), 1))
    tool_config = as_object(_camel(fields.get("toolConfig") or fields.get("snake_tool_config"), 2))
    calling = as_object(tool_config.get("functionCallingConfig"))
    allowed = as_list(calling.get("allowedFunctionNames"))
    schema = generation.get("responseSchema") or generation.get("responseJsonSchema")
    budget, level = count(thinking.get("thinkingBudget")), as_text(thinking.get("thinkingLevel"))
    return {
        "tool_choice": tool_choice({"name": allowed[0]} if len(allowed) == 1 else calling.get("mode")),
        "thinking": None if budget in (None, -1) else thinking_mode("enabled" if budget else "off", budget),
        "effort": level and level.lower(),
        "response_format": schema_summary(schema and {"schema": schema}),
        "cached_content": as_text(fields.get("cached_content") or fields.get("snake_cached_content")),
        "cache_mode": "off" if as_object(fields.get("cache_control")).get("mode") == "OFF" else None,
    }
