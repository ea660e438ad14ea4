"""Content as Anthropic and OpenAI both write it: a string, or a list of blocks that each name their type."""

from typing import Any

from pipeline.dialects.blocks import Block, Part, PartReader, json_block, mark_last, marker_of
from pipeline.dialects.decoding import load
from pipeline.dialects.media import media_kind

_TEXT_TYPES = ("text", "input_text", "output_text", None)
_THINKING_TYPES = ("thinking", "redacted_thinking", "reasoning")
_ROLES = {
    "system": "system",
    "developer": "developer",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}


def role_of(logged: Any) -> str:
    return _ROLES.get(logged.lower(), "user") if type(logged) is str else "user"


def content_reader(role: str, path: str) -> PartReader:
    """For a field of the body that is content by itself, such as a system prompt."""
    return PartReader(f"content of {path}", lambda raw: Part(role, content_blocks(load(raw), path)))


def content_blocks(content: Any, path: str, text_kind: str = "text") -> list[Block]:
    """Empty text is not rendered, so it gives no block."""
    if type(content) is str:
        return [Block(text_kind, path, content)] if content else []
    blocks: list[Block] = []
    if type(content) is list:
        for index, item in enumerate(content):
            _add(blocks, item, f"{path}[{index}]", text_kind)
    else:
        _add(blocks, content, path, text_kind)
    return blocks


def _add(blocks: list[Block], item: Any, path: str, text_kind: str) -> None:
    if type(item) is not dict:
        if type(item) is str:
            blocks += content_blocks(item, path, text_kind)
        elif item is not None:
            blocks.append(json_block("other", path, item))
        return
    block_type, text = item.get("type"), item.get("text")
    if block_type in _TEXT_TYPES and type(text) is str:
        if text:
            blocks.append(Block(text_kind, path + ".text", text))
        if len(item) > 2 or block_type is None:
            mark_last(blocks, marker_of(item))
    elif block_type == "tool_result":
        blocks.append(_tool_result(item, path))
    else:
        blocks.append(json_block(_kind(item, block_type), path, item))


def _kind(item: dict[str, Any], block_type: Any) -> str:
    if type(block_type) is str:
        if block_type.endswith("tool_use"):
            return "tool_use"
        if block_type.endswith("tool_result"):
            return "tool_result"
        if block_type in _THINKING_TYPES:
            return "thinking"
    return "media" if media_kind(item) else "other"


def _tool_result(result: dict[str, Any], path: str) -> Block:
    """Here too a string equals one text block, and stating the default equals leaving it out."""
    if not result.get("is_error"):
        result.pop("is_error", None)
    content = result.get("content")
    if type(content) is list and len(content) == 1 and type(only := content[0]) is dict and only.get("type") == "text":
        result["content"] = only.get("text")
        result["cache_control"] = result.get("cache_control") or only.get("cache_control")
    return json_block("tool_result", path, result)
