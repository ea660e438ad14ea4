"""Whole blocks of changing text ahead of stable ones, and stable blocks in changing order."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline.analysis.arrays import Ints, changed, commonest, distinct, first_where, mixed, numbered, take
from pipeline.analysis.blocks import TEXT
from pipeline.analysis.edits import replaced
from pipeline.analysis.traffic import MESSAGES_LEVEL, SYSTEM_LEVEL, TOOLS_LEVEL
from pipeline.causes.advice import AUTHORITY_RISK
from pipeline.causes.excerpts import outline, shape
from pipeline.causes.fix import Fix, Scene, changed_once
from pipeline.causes.moves import moved, variety_of, when_it_changes
from pipeline.causes.naming import name_slot
from pipeline.causes.templates import spread

_RARER = 3  # a block is changing text if one behind it is shared by this many times the conversations


def find_shuffled_blocks(scene: Scene) -> Iterator[Fix]:
    traffic, conversations = scene.traffic, scene.conversations
    parting = conversations.parting_row[np.append(conversations.cold_openings, conversations.broken_openings)]
    rows = conversations.opening_rows
    rows = rows[(traffic.rows.level[rows] > TOOLS_LEVEL) & (traffic.kind[rows] == TEXT)]
    numbers, _ = numbered(traffic.rows.block[rows])
    rows = rows[np.bincount(numbers)[numbers] > 0.5 * len(traffic)]
    if not np.isin(parting, rows).any():
        return
    # Each role's blocks are sorted among its own places, which settles examples of several turns too.
    speaker = traffic.owner[rows] << 8 | traffic.rows.role[rows]
    order = rows[np.lexsort((traffic.rows.block[rows], speaker))]
    rows = rows[np.argsort(speaker, kind="stable")]
    sorted_rows = take(traffic.rows, replaced(np.arange(len(traffic.owner)), rows, order))
    fixed = traffic.with_layout(sorted_rows._replace(marker=traffic.rows.marker), traffic.lengths)
    if len(distinct(fixed.chain[rows])) < len(distinct(traffic.chain[rows])):
        row = parting[np.isin(parting, rows)].min()
        template = outline(traffic.reach_before(row), "blocks in changing order", 0)
        yield Fix("list_order", lambda: fixed, path=scene.path(row), subject="blocks", template=template)


def find_regions(scene: Scene) -> Iterator[Fix]:
    traffic, conversations = scene.traffic, scene.conversations
    changing = np.union1d(_ahead_of_shared(scene), _replaced_in_place(scene))
    changing = changing[traffic.rows.logged[changing] >= 0]
    for level in (SYSTEM_LEVEL, MESSAGES_LEVEL):
        rows = changing[traffic.rows.level[changing] == level]
        if len(rows) < 2:
            continue
        firsts = np.flatnonzero(changed(traffic.owner[rows]))
        requests, values = traffic.owner[rows[firsts]], np.add.reduceat(mixed(traffic.rows.block[rows]), firsts)
        if changed_once(values, traffic.calls.seconds[requests]):
            continue
        changes = when_it_changes(conversations, requests, values)
        texts = [
            traffic.blocks.text(block) for block in spread(distinct(traffic.rows.block[rows[firsts]]).tolist(), 24)
        ]
        cause = name_slot(texts, changes=changes)
        cause = cause if cause in ("timestamp", "random_id", "per_user_value") else "dynamic_content"
        gone = replaced(np.zeros(len(traffic.owner), bool), rows, True)
        row = rows[0]
        behind = traffic.total_tokens[requests[0]] - traffic.reach[row]
        yield Fix(
            cause,
            partial(
                moved, conversations, traffic, rows, traffic.rows.block[rows], traffic.rows.tokens[rows], gone, changes
            ),
            variety_of(conversations, changes),
            scene.path(row),
            0 if traffic.kind[row] == TEXT else None,
            subject=("region", level),
            risk=AUTHORITY_RISK if level == SYSTEM_LEVEL and cause in ("per_user_value", "dynamic_content") else None,
            template=outline(traffic.reach_before(row), shape(cause, texts)[1:-1], behind),
        )


def _ahead_of_shared(scene: Scene) -> Ints:
    traffic, conversations = scene.traffic, scene.conversations
    rows = conversations.opening_rows
    rows = rows[traffic.rows.level[rows] > TOOLS_LEVEL]
    sharers = conversations.block_sharers[rows]
    # Each request is put below the one before it, so that one running maximum from the end serves them all.
    offset = traffic.owner[rows] * (len(traffic.owner) + 1)
    most_behind = np.maximum.accumulate((sharers - offset)[::-1])[::-1] + offset
    changing: Ints = rows[most_behind >= _RARER * np.maximum(sharers, 1)]
    return changing


def _replaced_in_place(scene: Scene) -> Ints:
    """Rows that follow-ups swap for others while the history behind them only grows."""
    traffic, conversations = scene.traffic, scene.conversations
    children = conversations.broken_openings
    children = children[traffic.rows.level[conversations.parent_row[children]] > TOOLS_LEVEL]
    parents, block = conversations.parent[children], traffic.rows.block
    messages = first_where(traffic.in_messages, traffic.starts)
    counterpart = messages[children] + traffic.last[parents] - messages[parents]
    intact = block[np.minimum(counterpart, traffic.last[children])] == block[traffic.last[parents]]
    children = children[intact]
    if len(children) < 2:
        return np.zeros(0, np.int64)

    head = first_where(traffic.rows.level > TOOLS_LEVEL, traffic.starts)
    place = commonest(conversations.parting_row[children] - head[children])
    rows = conversations.opening_rows
    rows = rows[(rows >= head[traffic.owner[rows]] + place) & (rows < traffic.last[traffic.owner[rows]])]
    if (head[children] + place > messages[children]).mean() > 0.5 or (messages == head + place)[children].mean() > 0.9:
        rows = rows[rows == head[traffic.owner[rows]] + place]
    else:
        rows = rows[~traffic.in_messages[rows]]
    numbers, _ = numbered(block[rows])
    swapped: Ints = rows[np.bincount(numbers)[numbers] < 0.9 * len(traffic)]
    return swapped
