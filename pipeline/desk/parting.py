"""Where two runs stop sharing a prefix, as the provider's cache would see it."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.causes.places import locate
from pipeline.causes.templates import shared_length
from pipeline.desk.runs import Run
from pipeline.dialects.blocks import Block, Part
from pipeline.providers.identity import UNKNOWN
from pipeline.providers.rules import CacheRule
from pipeline.providers.tokens import estimate_tokens, weighted_chars

OPENING_ROLES = ("tools", "system", "developer")


class Parting(NamedTuple):
    """Earlier ones sort first. `part` counts the parts that have blocks."""

    part: int
    block: int = 0  # -1 for a setting
    offset: int = 0  # for a setting, its rank: the model comes first
    setting: str = ""  # the one that differs, if the text up to here does not


class Spot(NamedTuple):
    """A parting in the terms of the logged request."""

    message_index: int | None  # a separate system prompt is message 0; None in the tools
    path: str | None
    offset: int | None

    def __str__(self) -> str:
        place = "the tools" if self.message_index is None else f"message {self.message_index}"
        return f"{place}{'' if self.offset is None else f', character {self.offset}'} ({self.path})"


def rendered(run: Run) -> list[Part]:
    return [part for part in run.parts if part.blocks]


def same_part(a: Part, b: Part) -> bool:
    return _part_key(a) == _part_key(b)


def text_parting(a: Run, b: Run) -> Parting | None:
    """None if one run is the other, or the other with more messages."""
    for index, (one, other) in enumerate(zip(rendered(a), rendered(b), strict=False)):
        if one.role != other.role:
            return Parting(index)
        for position, (x, y) in enumerate(zip_longest(one.blocks, other.blocks)):
            if x is None or y is None or x.kind != y.kind:
                return Parting(index, position)
            if x.text != y.text:
                return Parting(index, position, shared_length(x.text, y.text))
        if one.label != other.label:
            return Parting(index)
    return None


def setting_parting(a: Run, b: Run, rule: CacheRule) -> Parting | None:
    """Where the cache is lost to a difference that is not in the text."""
    scope = ("model", "provider", "deployment", *(("prompt_cache_key",) if rule.key_separates else ()))
    for names, spared in (((*scope, *rule.breaks_all), 0), (rule.breaks_system, 1), (rule.breaks_messages, 3)):
        for rank, name in enumerate(names):
            values = a.setting(name), b.setting(name)
            if values[0] != values[1] and UNKNOWN not in values:
                return Parting(leading(rendered(a), OPENING_ROLES[:spared]), -1, rank, name)
    return None


def first_parting(a: Run, b: Run, rule: CacheRule) -> Parting | None:
    return min(filter(None, (text_parting(a, b), setting_parting(a, b, rule))), default=None)


def leading(parts: Sequence[Part], roles: Sequence[str]) -> int:
    return next((index for index, part in enumerate(parts) if part.role not in roles), len(parts))


def block_at(run: Run, parting: Parting) -> Block | None:
    blocks = rendered(run)[parting.part].blocks
    return blocks[parting.block] if parting.block < len(blocks) else None


def spot_of(runs: Sequence[Run], parting: Parting) -> Spot:
    if parting.setting:
        return Spot(None, None, None)
    # The run that has tools where another has none, or else the first that has this block.
    run = min(runs, key=lambda run: (rendered(run)[parting.part].role != "tools", block_at(run, parting) is None))
    part = rendered(run)[parting.part]
    block = block_at(run, parting) or part.blocks[-1]
    path, offset = locate(block.path, block.kind, block.text, parting.offset)
    messages = (message for message in run.parts if message.role != "tools")
    index = next((index for index, message in enumerate(messages) if message is part), None)
    one_tool = len({found.name for run in runs if (found := block_at(run, parting))}) < 2
    return (
        Spot(index, path, offset) if one_tool and all(run.has_text for run in runs) else Spot(index, block.path, None)
    )


def blocks_ahead(run: Run, parting: Parting) -> list[Block]:
    """Those of the part in which the run parts, down to the character."""
    if parting.setting:
        return []
    cut = block_at(run, parting)
    start = [replace(cut, text=cut.text[: parting.offset], media_tokens=0)] if cut else []
    return [*rendered(run)[parting.part].blocks[: parting.block], *start]


def tokens_in(blocks: Iterable[Block], model: str) -> float:
    """An estimate."""
    return sum(
        estimate_tokens(weighted_chars(len(block.text), len(block.text.encode())), block.kind, model)
        + block.media_tokens
        for block in blocks
    )


def _part_key(part: Part) -> tuple[object, ...]:
    return part.role, part.label, [(block.kind, block.text) for block in part.blocks]
