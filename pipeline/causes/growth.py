"""One block that grows from request to request, such as an agent's scratchpad, on a cache that matches whole blocks."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline.analysis.arrays import numbered
from pipeline.analysis.edits import layouts_of, rebuilt, replaced
from pipeline.analysis.traffic import Traffic
from pipeline.causes.excerpts import outline
from pipeline.causes.fix import Fix, Scene
from pipeline.causes.templates import spread

_SAMPLE = 8


def find_growing_blocks(scene: Scene) -> Iterator[Fix]:
    traffic, blocks = scene.traffic, scene.traffic.blocks
    requests = np.flatnonzero(traffic.rule("breakpoint"))
    rows = traffic.last[requests]
    ahead = np.where(traffic.place[rows] > 0, traffic.chain[rows - 1], np.uint64(0))
    family, _ = numbered(ahead + blocks.opening[traffic.rows.block[rows]])
    order = np.argsort(family, kind="stable")
    longer = (np.diff(family[order]) == 0) & (np.diff(blocks.chars[traffic.rows.block[rows[order]]]) > 0)
    pairs = list(zip(requests[order][1:][longer].tolist(), requests[order][:-1][longer].tolist(), strict=True))

    def grew(later: int, earlier: int) -> bool:
        start = scene.text(traffic.last[earlier])
        return bool(start) and scene.text(traffic.last[later]).startswith(start)

    if not any(grew(*pair) for pair in spread(pairs, _SAMPLE)):
        return
    earlier = dict(pair for pair in pairs if grew(*pair))
    row = traffic.last[next(iter(earlier))]
    template = outline(traffic.reach_before(row), "text that grows on each request", 0)
    rewrite = partial(_a_block_for_each_step, traffic, earlier)
    yield Fix("misplaced_breakpoint", rewrite, "growing", scene.path(row), template=template)


def _a_block_for_each_step(traffic: Traffic, earlier: dict[int, int]) -> Traffic:
    layouts = layouts_of(traffic)
    for request, before in sorted(earlier.items()):
        own = layouts[request]
        layouts[request] = np.concatenate([own[:-1], layouts[before][len(own) - 1 :], own[-1:]])
    grown, origins = traffic.last[list(earlier)], traffic.last[list(earlier.values())]
    added = np.maximum(traffic.rows.tokens[grown] - traffic.rows.tokens[origins], 1)
    return rebuilt(traffic.with_rows(tokens=replaced(traffic.rows.tokens, grown, added)), layouts)
