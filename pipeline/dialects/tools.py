"""Tool definitions. Lists get shuffled and edited, so each tool is parsed once and remembered."""

from functools import lru_cache

import msgspec
from msgspec import Raw

from pipeline.dialects.blocks import Block, Part, PartReader, json_block, lifetime, mark_last, marker_of
from pipeline.dialects.body import Items, items
from pipeline.dialects.decoding import as_object, as_text, decode, load

_LIST: msgspec.json.Decoder[Items] = msgspec.json.Decoder(Items)
_LARGEST_REMEMBERED = 32_000
_WRAPPERS = ("function", "custom", "toolSpec")


def tools_reader(path: str) -> PartReader:
    return PartReader(path, lambda tools: Part("tools", tool_blocks(tools, path)))


def tool_blocks(tools: Raw, path: str) -> list[Block]:
    blocks: list[Block] = []
    for index, raw in enumerate(split(tools)):
        tool, marker = (_remembered if len(raw) < _LARGEST_REMEMBERED else _read_tool)(bytes(raw))
        if tool is not None:
            blocks.append(Block("tool", f"{path}[{index}]", tool.text, name=tool.name, sorted_text=tool.sorted_text))
        mark_last(blocks, marker)
    return blocks


def split(field: Raw) -> list[Raw]:
    return items(decode(_LIST, field)) if field else []


def _read_tool(raw: bytes) -> tuple[Block | None, int]:
    """The tool, or None where it is outside the prefix, and the marker that follows it."""
    value = load(raw)
    fields = as_object(value)
    if "cachePoint" in fields:
        return None, lifetime(fields["cachePoint"] or True)
    definition = next((fields[name] for name in _WRAPPERS if isinstance(fields.get(name), dict)), fields)
    if value is None or fields.get("defer_loading") or definition.get("defer_loading"):
        return None, marker_of(fields)
    fields.pop("defer_loading", None)
    block = json_block("tool", "", value)
    block.name = as_text(definition.get("name") or fields.get("type") or next(iter(sorted(fields)), None))
    return block, block.marker


_remembered = lru_cache(maxsize=1024)(_read_tool)
