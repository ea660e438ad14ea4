"""The tool list: shuffled, or changed in mid-conversation."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline.analysis.arrays import Hashes, Ints, changed, distinct, first_where, mixed, numbered, take
from pipeline.analysis.blocks import TOOL
from pipeline.analysis.edits import replaced, with_rows_before, without_rows
from pipeline.analysis.traffic import TOOLS_LEVEL, Traffic
from pipeline.causes.excerpts import outline
from pipeline.causes.fix import Fix, Scene, changed_once

_MOST_TOOLS = 1000


def find_tool_order(scene: Scene) -> Iterator[Fix]:
    traffic = scene.traffic
    rows = _tool_rows(traffic)
    names = traffic.blocks.name_rank[traffic.rows.block[rows]]
    orders, sets = _per_request(traffic, rows, names << 20 | traffic.place[rows]), _per_request(traffic, rows, names)
    if len(distinct(orders)) == len(distinct(sets)):
        return

    def sorted_by_name() -> Traffic:
        source = replaced(np.arange(len(traffic.owner)), rows, rows[np.argsort(traffic.owner[rows] << 32 | names)])
        return traffic.with_layout(take(traffic.rows, source)._replace(marker=traffic.rows.marker), traffic.lengths)

    yield _tool_fix(scene, rows, Fix("tool_order", sorted_by_name), "tools in changing order")


def find_tool_set(scene: Scene) -> Iterator[Fix]:
    traffic, conversations = scene.traffic, scene.conversations
    rows = _tool_rows(traffic)
    sets = _per_request(traffic, rows, traffic.rows.block[rows])
    if changed_once(sets, traffic.calls.seconds):
        return
    follow_ups = conversations.follow_ups
    switched = follow_ups[sets[follow_ups] != sets[conversations.parent[follow_ups]]]
    if len(switched):
        # Conversations that never switch join in if they use the same tool lists, so that all share one prefix.
        requests = np.flatnonzero(np.isin(sets, sets[np.isin(conversations.root, conversations.root[switched])]))
    elif len(distinct(sets)) >= 5:
        requests = np.flatnonzero(sets)
    else:
        return
    used = rows[np.isin(traffic.owner[rows], requests)]
    union = used[numbered(traffic.blocks.name_rank[traffic.rows.block[used]])[1]]
    if len(union) <= _MOST_TOOLS:
        yield _tool_fix(
            scene, rows, Fix("tool_set", partial(_all_declared, traffic, requests, union)), "tools that change"
        )


def _all_declared(traffic: Traffic, requests: Ints, union: Ints) -> Traffic:
    is_tool = traffic.rows.level == TOOLS_LEVEL
    first_tool = first_where(is_tool, traffic.starts)
    first_tool = np.where(first_tool < traffic.starts[1:], first_tool, traffic.starts[:-1])
    declared = take(traffic.rows, np.tile(union, len(requests)))
    # A marker on the tools stays at their end.
    marker = np.zeros_like(declared.marker)
    marker[len(union) - 1 :: len(union)] = np.maximum.reduceat(traffic.rows.marker * is_tool, traffic.starts[:-1])[
        requests
    ]
    before, owners = np.repeat(first_tool[requests], len(union)), np.repeat(requests, len(union))
    old = is_tool & np.isin(traffic.owner, requests)
    unmarked = traffic.with_rows(marker=traffic.rows.marker * ~old)
    both = with_rows_before(unmarked, before, owners, declared._replace(marker=marker))
    return without_rows(both, np.insert(old, before, False))


def _tool_rows(traffic: Traffic) -> Ints:
    return np.flatnonzero((traffic.rows.level == TOOLS_LEVEL) & (traffic.kind == TOOL) & (traffic.rows.logged >= 0))


def _per_request(traffic: Traffic, rows: Ints, values: Ints) -> Hashes:
    """A hash of each request's values, whatever their order; 0 without any."""
    sums = np.zeros(len(traffic), np.uint64)
    if len(rows):
        firsts = np.flatnonzero(changed(traffic.owner[rows]))
        sums[traffic.owner[rows[firsts]]] = np.add.reduceat(mixed(values + 1), firsts)
    return sums


def _tool_fix(scene: Scene, rows: Ints, fix: Fix, guilty: str) -> Fix:
    traffic = scene.traffic
    own = rows[traffic.owner[rows] == traffic.owner[rows[0]]]
    behind = traffic.total_tokens[traffic.owner[rows[0]]] - traffic.reach[own[-1]]
    path = (scene.path(rows[0]) or "tools").partition("[")[0]
    return Fix(fix.cause, fix.rewrite, path=path, template=outline(0, f"{len(own)} {guilty}", behind))
