"""The same block, written or labelled differently: key order, white space, role."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np

from pipeline.analysis.arrays import Ints, distinct, numbered
from pipeline.analysis.edits import replaced
from pipeline.analysis.traffic import ASSISTANT, Traffic
from pipeline.causes.excerpts import outline
from pipeline.causes.families import parting_rows
from pipeline.causes.fix import Fix, Scene
from pipeline.causes.naming import same_but_for_space, without_space
from pipeline.causes.places import locate
from pipeline.causes.templates import shared_length, spread
from pipeline.result import Cause
from pipeline.store.schema import KINDS

_SAMPLE = 8


def find_key_order(scene: Scene) -> Iterator[Fix]:
    """Equal canonical hashes under unequal rendered ones."""
    traffic, conversations = scene.traffic, scene.conversations
    parting = conversations.parting_row[np.append(conversations.cold_openings, conversations.broken)]
    canonical = traffic.blocks.canonical[traffic.rows.block]
    parting = np.sort(parting)
    suspects = np.flatnonzero(canonical != traffic.blocks.rendered[traffic.rows.block])
    if len(parting) and len(suspects):
        numbers, firsts = numbered(canonical)
        yield from _unified(scene, "key_order", "keys in changing order", parting, traffic.rows.block[firsts[numbers]])


def find_white_space(scene: Scene) -> Iterator[Fix]:
    traffic, parting = scene.traffic, parting_rows(scene)
    sample = spread(distinct(traffic.rows.block[parting]).tolist(), _SAMPLE)
    # The block that the others part from is not itself at a parting.
    sample += traffic.rows.block[traffic.place[parting[:1]] % traffic.lengths[0]].tolist()
    texts = [text for block in set(sample) if (text := traffic.blocks.text(block))]
    if not any(same_but_for_space(a, b) for a, b in combinations(texts, 2)):
        return
    rows = scene.conversations.opening_rows
    numbers, firsts = numbered(traffic.rows.block[rows])
    blocks = traffic.rows.block[rows[firsts]].tolist()
    first_spelling: dict[int, int] = {}
    settled = [first_spelling.setdefault(hash(without_space(traffic.blocks.text(b))) or b, b) for b in blocks]
    block = replaced(traffic.rows.block, rows, np.array(settled)[numbers])
    yield from _unified(scene, "whitespace", "changing white space", parting, block)


def find_role_mismatch(scene: Scene) -> Iterator[Fix]:
    traffic, conversations = scene.traffic, scene.conversations
    parting = np.sort(conversations.parting_row[np.append(conversations.cold_openings, conversations.broken)])
    # Only a block that has been seen before can have had another role.
    numbers, firsts = conversations.blocks
    origin = firsts[numbers[parting]]
    differs = (traffic.rows.role[origin] != traffic.rows.role[parting]) & (
        traffic.place[origin] == traffic.place[parting]
    )
    if not differs.any():
        return
    rows = np.flatnonzero(np.isin(numbers, numbers[parting[differs]]) & (traffic.rows.role != ASSISTANT))
    first = firsts[numbers[rows]]
    role, level = (replaced(column, rows, column[first]) for column in (traffic.rows.role, traffic.rows.level))
    row = parting[differs][0]
    path = (scene.path(row) or "").partition(".")[0] or None
    template = outline(traffic.reach_before(row), "the same text under a changing role", 0)
    yield Fix("role_mismatch", lambda: traffic.with_rows(role=role, level=level), path=path, template=template)


def _unified(scene: Scene, cause: Cause, guilty: str, parting: Ints, block: Ints) -> Iterator[Fix]:
    traffic = scene.traffic
    respelt = parting[block[parting] != traffic.rows.block[parting]]
    if not len(respelt):
        return
    row = respelt[0]
    path, text = scene.path(row), scene.text(row)
    offset: int | None = shared_length(text, traffic.blocks.text(block[row]))
    if path is not None and not traffic.in_messages[row]:
        path, offset = locate(path, KINDS[traffic.kind[row]], text, offset or 0)
    elif cause == "key_order":
        offset = None
    behind = traffic.total_tokens[traffic.owner[row]] - traffic.reach[row]
    rewrite: Callable[[], Traffic] = partial(traffic.with_rows, block=block)
    yield Fix(cause, rewrite, None, path, offset, "blocks", template=outline(traffic.reach_before(row), guilty, behind))
