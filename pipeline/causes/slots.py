"""A varying slot inside a block: a clock, an id, a user's detail, retrieved text, a shuffled list."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.analysis.arrays import Ints, numbered
from pipeline.analysis.blocks import TEXT, TOOL
from pipeline.analysis.edits import replaced
from pipeline.analysis.traffic import SYSTEM_LEVEL, Traffic
from pipeline.causes.advice import AUTHORITY_RISK
from pipeline.causes.excerpts import QUOTING_CONVERSATIONS, around_slot, shape
from pipeline.causes.families import STUB_CHARS, Family, find_families, parting_rows
from pipeline.causes.fix import Fix, Scene, changed_once
from pipeline.causes.moves import moved, variety_of, when_it_changes
from pipeline.causes.naming import REORDERED, Changes, checked_against_the_clock, name_slot, without_space
from pipeline.causes.places import locate, without_indexes
from pipeline.causes.templates import Template, spread
from pipeline.result import Cause
from pipeline.store.schema import KINDS


@dataclass(frozen=True)
class _Slots:
    """The slots of one family that one fix deals with."""

    family: Family
    indexes: list[int]


def find_slots(scene: Scene) -> Iterator[Fix]:
    by_cause: dict[tuple[Cause, Changes, str], dict[int, _Slots]] = defaultdict(dict)
    families = find_families(scene, parting_rows(scene))
    for family in sorted(families, key=lambda family: np.median(scene.traffic.place[family.rows])):
        place = without_indexes(scene.path(family.rows[0]))
        for index in range(len(family.named.causes)):
            if (verdict := _verdict(scene, family, index)) is not None:
                by_cause[*verdict, place].setdefault(id(family), _Slots(family, [])).indexes.append(index)
    for (cause, changes, _), slots in by_cause.items():
        yield _fix(scene, cause, changes, list(slots.values()))


def _verdict(scene: Scene, family: Family, index: int) -> tuple[Cause, Changes] | None:
    traffic, conversations, stable = scene.traffic, scene.conversations, family.named.template.stable
    numbers: dict[str, int] = {}
    values = np.array([numbers.setdefault(row[index], len(numbers)) for row in family.values])[family.member]
    requests = traffic.owner[family.rows]
    if changed_once(values, traffic.calls.seconds[requests]):
        return None
    changes = when_it_changes(conversations, requests, values)
    # The shortest value shows whether the slot is sometimes absent, as it is before the release that adds it.
    sample = [min(numbers, key=len), *spread(list(numbers), 24)]
    cause = name_slot(sample, stable[index], stable[index + 1], changes)
    if cause in REORDERED:
        return cause, "request"
    firsts = spread(sorted(numbered(values)[1].tolist()), 24)
    moments = list(filter(None, scene.column("timestamp")[requests[firsts]].tolist()))
    cause = checked_against_the_clock(cause, [family.values[family.member[at]][index] for at in firsts], moments)
    if cause == "timestamp" and not len(conversations.follow_ups):
        changes = "unknown"
    if cause == "dynamic_content" and changes == "request" and traffic.kind[family.rows[0]] == TOOL:
        return None  # an edited tool, for tools.py

    # With nothing stable behind it, a slot is where it should be; but a marker cannot sit inside a block.
    last_of_opening = family.rows == conversations.opening_end[requests] - 1
    sharers_behind = conversations.block_sharers[np.minimum(family.rows + 1, traffic.last[requests])]
    bare = sum(map(len, stable[index + 1 :])) < STUB_CHARS and changes != "request"
    if bare and (last_of_opening.mean() > 0.5 or (cause == "dynamic_content" and np.median(sharers_behind) < 2)):
        if index + 2 < len(stable) and cause != "dynamic_content" and (conversations.turns[requests] > 0).any():
            return cause, changes  # the user's own words follow it, and they come back in later turns
        worth_splitting = traffic.rule("breakpoint")[requests].any() and sum(map(len, stable[: index + 1])) > STUB_CHARS
        return ("misplaced_breakpoint", changes) if worth_splitting else None
    return cause, changes


def _fix(scene: Scene, cause: Cause, changes: Changes, slots: list[_Slots]) -> Fix:
    traffic = scene.traffic
    main = max(slots, key=lambda candidate: len(candidate.family.rows))
    family, index, template = main.family, main.indexes[0], main.family.named.template
    filled = [at for at, member in enumerate(family.member[:200].tolist()) if family.values[member][index]] or [0]
    row, values = family.rows[filled[0]], family.values[family.member[filled[0]]]

    # Earlier fixes may have shortened the block, so the value is looked up in the logged text.
    logged = traffic.blocks.text(scene.shard.logged.block[traffic.rows.logged[row]])
    offset: int | None = template.offset(values, index)
    offset = max(logged.find(values[index], offset), template.offset(values, index))
    path = scene.path(row)
    if path is not None and traffic.kind[row] in (TEXT, TOOL):
        path, offset = locate(path, KINDS[traffic.kind[row]], logged, offset)

    in_head = not traffic.in_messages[row]
    conversations = len(np.unique(scene.conversations.root[traffic.owner[family.rows]]))
    quotable = scene.quote == "values" or (
        scene.quote == "shared" and in_head and conversations >= QUOTING_CONVERSATIONS
    )
    guilty = shape(cause, [member[index] for member in spread(family.values, 24)])
    pieces = around_slot(template, index, guilty, values[index] if scene.quote == "values" else None, quotable)
    rewrite = partial(_sorted_in_place if cause in REORDERED else _moved_out, scene, slots, cause, changes)
    variety = (
        "split"
        if cause == "misplaced_breakpoint"
        else None
        if cause in REORDERED
        else variety_of(scene.conversations, changes)
    )
    demoted = cause in ("per_user_value", "dynamic_content") and traffic.rows.level[row] == SYSTEM_LEVEL
    subject = (without_indexes(path), template.stable[index][-24:])
    return Fix(
        cause, rewrite, variety, path, offset, subject, risk=AUTHORITY_RISK if demoted else None, template=pieces
    )


def _sorted_in_place(scene: Scene, slots: list[_Slots], cause: Cause, _: Changes) -> Traffic:
    block = scene.traffic.rows.block
    for found in slots:
        first_spelling: dict[object, str] = {}
        settled = [list(values) for values in found.family.values]
        for values in settled:
            for index in found.indexes:
                same = without_space(values[index]) if cause == "whitespace" else _letters(values[index])
                values[index] = first_spelling.setdefault((index, same), values[index])
        block = replaced(
            block,
            found.family.rows,
            _rewritten(scene, found.family, settled, found.family.named.template)[found.family.member],
        )
    return scene.traffic.with_rows(block=block)


def _moved_out(scene: Scene, slots: list[_Slots], _: Cause, changes: Changes) -> Traffic:
    traffic, blocks = scene.traffic, scene.traffic.blocks
    block, tokens, gone = traffic.rows.block.copy(), traffic.rows.tokens.copy(), np.zeros(len(traffic.owner), bool)
    taken_blocks = np.zeros_like(block)
    for found in slots:
        family, rows = found.family, found.family.rows
        kept = [["" if at in found.indexes else value for at, value in enumerate(values)] for values in family.values]
        taken = ["\n".join(values[index] for index in found.indexes) for values in family.values]
        made = _rewritten(scene, family, kept, family.named.template.without_labels(found.indexes))
        block[rows] = made[family.member]
        tokens[rows] *= (blocks.chars[made] / np.maximum(blocks.chars[family.blocks], 1))[family.member]
        if changes == "conversation":
            taken_blocks[rows] = blocks.add([partial(str, text) for text in taken], family.blocks.tolist())[
                family.member
            ]
        # A block that is only a label around its slot moves whole, since some requests may not have it at all.
        only_a_label = len(found.indexes) == len(family.named.causes) and blocks.chars[made[0]] < STUB_CHARS
        gone[rows] = only_a_label & (traffic.kind[rows] == TEXT) & (rows < traffic.last[traffic.owner[rows]])
    rows = np.sort(np.concatenate([found.family.rows for found in slots]))
    freed = traffic.rows.tokens[rows] - tokens[rows] * ~gone[rows]
    emptied = traffic.with_rows(block=block, tokens=tokens)
    return moved(scene.conversations, emptied, rows, taken_blocks[rows], freed, gone, changes)


def _rewritten(scene: Scene, family: Family, values: list[list[str]], template: Template) -> Ints:
    """The block that each member becomes, with these values."""
    numbers: dict[tuple[str, ...], int] = {}
    index = [numbers.setdefault(tuple(row), len(numbers)) for row in values]
    recipes = [partial(template.fill, row) for row in numbers]
    return scene.traffic.blocks.add(recipes, [family.blocks[0]] * len(recipes))[index]


def _letters(text: str) -> bytes:
    """Equal for texts that hold the same items in any order."""
    return np.bincount(np.frombuffer(text.encode(), np.uint8)).tobytes()
