"""OpenAI Responses: instructions, then a list of items of many types. Gemini's Interactions has the same outline."""

from typing import Any

from msgspec import Raw

from pipeline.dialects import openai_chat
from pipeline.dialects.blocks import Part, PartReader, Section, call_block, json_block, mark_last, marker_of
from pipeline.dialects.body import Body, items
from pipeline.dialects.content import content_blocks, content_reader, role_of
from pipeline.dialects.decoding import as_object, as_text, load
from pipeline.dialects.settings import Settings, stated
from pipeline.dialects.tools import tools_reader

_PATH = "input[{}]"


def _read_item(raw: Raw) -> Part:
    """An item gives the same blocks whether the provider returned it or the client sent it back."""
    item = load(raw)
    if type(item) is not dict:
        return Part("user", content_blocks(item, _PATH))
    item_type = as_text(item.get("type")) or ("message" if "content" in item else "item_reference")
    if item_type == "message":
        blocks = content_blocks(item.get("content"), f"{_PATH}.content")
        mark_last(blocks, marker_of(item))
        return Part(role_of(item.get("role")), blocks)
    if item_type in ("function_call_output", "custom_tool_call_output"):
        blocks = content_blocks(item.get("output"), f"{_PATH}.output", "tool_result")
        mark_last(blocks, marker_of(item))
        return Part("tool", blocks, as_text(item.get("call_id")) or "")
    if item_type == "reasoning":
        return Part("assistant", [json_block("thinking", _PATH, _reasoning(item))])
    item.pop("status", None)
    if item_type != "item_reference":
        item.pop("id", None)
    if item_type.endswith("_call"):
        return Part("assistant", [call_block(_PATH, item, item)])
    if item_type.endswith("_output"):
        return Part("tool", [json_block("tool_result", _PATH, item)])
    return Part(role_of(item.get("role") or "assistant"), [json_block("other", _PATH, item)])


def _reasoning(item: dict[str, Any]) -> dict[str, Any]:
    """The model reads the reasoning itself, not its summary. Without it, the id says which stored one is meant."""
    kept = next((name for name in ("encrypted_content", "content", "id") if item.get(name)), "summary")
    return {"type": "reasoning", kept: item.get(kept)}


_TOOLS = tools_reader("tools")
_INSTRUCTIONS = content_reader("system", "instructions")
_SYSTEM_INSTRUCTION = content_reader("system", "system_instruction")
_TEXT_INPUT = content_reader("user", "input")
ITEM = PartReader(_PATH, _read_item, is_message=True)


def sections(body: Body, provider: str | None) -> list[Section]:
    reader = _TEXT_INPUT if isinstance(body.input, str) else ITEM
    system = (
        (_SYSTEM_INSTRUCTION, [body.snake_system_instruction])
        if len(body.snake_system_instruction) > len(body.instructions)
        else (_INSTRUCTIONS, [body.instructions])
    )
    return [(_TOOLS, [body.tools]), system, (reader, items(body.input))]


def setting_fields(body: Body) -> dict[str, Any]:
    return {"stored_prompt": bool(as_object(load(body.prompt)).get("id"))} if body.prompt else {}


def settings(fields: dict[str, Any]) -> Settings:
    # A stored prompt, like a conversation, is text that the provider holds and the log does not.
    held = any(map(fields.get, ("conversation", "previous_interaction_id", "stored_prompt")))
    return stated(openai_chat.settings(fields), {"conversation": held or None})
