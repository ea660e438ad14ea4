"""The changes to traffic that fixes are made of."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pipeline.analysis.arrays import Flags, Floats, Ints, joined, take
from pipeline.analysis.traffic import Rows, Traffic


def without_rows(traffic: Traffic, unwanted: Flags) -> Traffic:
    """A removed row's marker goes to the row before it. No request loses all its rows."""
    unwanted = unwanted & traffic.each_row(traffic.sum_rows(~unwanted) > 0)
    if not unwanted.any():
        return traffic
    kept, marker = np.flatnonzero(~unwanted), traffic.rows.marker.copy()
    marked = np.flatnonzero(unwanted & (marker > 0))
    heirs = kept[np.searchsorted(kept, marked) - 1]
    within = (heirs < marked) & (traffic.owner[heirs] == traffic.owner[marked])
    np.maximum.at(marker, heirs[within], marker[marked[within]])
    return traffic.with_layout(take(traffic.rows._replace(marker=marker), kept), traffic.sum_rows(~unwanted))


def with_rows_before(traffic: Traffic, before: Ints, owners: Ints, new: Rows) -> Traffic:
    """Each new row goes into its owner's request, just ahead of row `before`."""
    count = len(traffic.owner)
    order = np.insert(np.arange(count), before, count + np.arange(len(before)))
    lengths = traffic.lengths + np.bincount(owners, minlength=len(traffic))
    return traffic.with_layout(take(joined([traffic.rows, new]), order), lengths)


def with_tail(traffic: Traffic, owners: Ints, tokens: Floats) -> Traffic:
    """These tokens are sent after the last marker."""
    return traffic.with_calls(tail_tokens=traffic.calls.tail_tokens + np.bincount(owners, tokens, len(traffic)))


def layouts_of(traffic: Traffic) -> list[Ints]:
    """Each request's rows as they are, to be edited and `rebuilt`."""
    return [np.arange(start, end) for start, end in pairwise(traffic.starts.tolist())]


def rebuilt(traffic: Traffic, layouts: Sequence[Ints]) -> Traffic:
    """Each request made of the listed rows, with its own markers where the client would put them.

    A marker in the messages keeps its distance from the end, and one ahead of them its distance from the start.
    """
    lengths = np.array([len(layout) for layout in layouts])
    rewritten = traffic.with_layout(take(traffic.rows, np.concatenate(layouts)), lengths)
    marked = np.flatnonzero(traffic.rows.marker)
    owner = traffic.owner[marked]
    from_end = rewritten.last[owner] - (traffic.last[owner] - marked)
    from_start = rewritten.starts[owner] + traffic.place[marked]
    rows = np.where(traffic.in_messages[marked], from_end, from_start)
    marker = np.zeros_like(rewritten.rows.marker)
    marker[np.clip(rows, rewritten.starts[owner], rewritten.last[owner])] = traffic.rows.marker[marked]
    return rewritten.with_rows(marker=marker)


def replaced(values: np.ndarray, where: Ints | Flags, new: object) -> np.ndarray:
    """A copy, since traffic is never changed in place."""
    values = values.copy()
    values[where] = new
    return values
