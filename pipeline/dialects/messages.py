"""A message of the `messages` list. Gateways mix Anthropic's and OpenAI's fields, so one reader knows both."""

from typing import Any

from msgspec import Raw

from pipeline.dialects.blocks import Block, Part, PartReader, call_block, json_block, mark_last, marker_of
from pipeline.dialects.content import content_blocks, role_of
from pipeline.dialects.decoding import as_list, as_object, as_text, load

_PATH = "messages[{}]"
_CONTENT_PATH = "messages[{}].content"
# Vendors return the same reasoning under several of these names; the first one present is the one sent on.
_REASONING_FIELDS = ("thinking_blocks", "reasoning_details", "reasoning_content", "reasoning")


def _read_message(raw: Raw) -> Part:
    message = load(raw)
    if type(message) is not dict or not ("content" in message or "role" in message):
        return Part("user", content_blocks(message, _PATH))
    role = role_of(message.get("role"))
    blocks = content_blocks(message.get("content"), _CONTENT_PATH, "tool_result" if role == "tool" else "text")
    if len(message) == 2 and "content" in message and "role" in message:
        return Part(role, blocks)
    blocks = [*_reasoning(message), *blocks, *_calls(message)]
    if not blocks and message.get("refusal"):
        blocks = content_blocks(message["refusal"], f"{_PATH}.refusal")
    mark_last(blocks, marker_of(message))
    return Part(role, blocks, as_text(message.get("tool_call_id") or message.get("name")) or "")


def _reasoning(message: dict[str, Any]) -> list[Block]:
    for name in _REASONING_FIELDS:
        if reasoning := message.get(name):
            if isinstance(reasoning, str):
                return [Block("thinking", f"{_PATH}.{name}", reasoning)]
            steps = enumerate(as_list(reasoning))
            return [json_block("thinking", f"{_PATH}.{name}[{index}]", step) for index, step in steps]
    return []


def _calls(message: dict[str, Any]) -> list[Block]:
    blocks = []
    for index, call in enumerate(map(as_object, as_list(message.get("tool_calls")))):
        call.pop("index", None)  # left over from streaming
        blocks.append(call_block(f"{_PATH}.tool_calls[{index}]", call, as_object(call.get("function"))))
    if legacy := as_object(message.get("function_call")):
        blocks.append(call_block(f"{_PATH}.function_call", legacy, legacy))
    return blocks


MESSAGE = PartReader(_PATH, _read_message, is_message=True)
