"""Cuts a window into shards that fit in memory. The cuts depend on the requests alone, never on the workers."""

from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

import polars as pl

WARM_UP = timedelta(hours=1)
# A shard's size is about its number of block rows.
MOST_SIZE = 700_000
MOST_DISTINCT_CHARS = 400_000_000
_SIZE_OF_A_REQUEST = 6  # besides its parts
_LEAD_IN_SHARE = 0.2


class Slice(NamedTuple):
    """The requests numbered from `first` up to `end` among those of its groups, with a lead-in from `warm`."""

    groups: list[int]
    warm: int = 0
    first: int = 0
    end: int | None = None


def sizes_of(requests: pl.LazyFrame) -> pl.LazyFrame:
    return requests.with_columns(size=pl.col("parts").list.len().fill_null(0) + _SIZE_OF_A_REQUEST)


def plan(requests: pl.DataFrame, distinct_chars: int) -> list[Slice]:
    """`requests` has `group`, `size` and `head`, and is in time order."""
    total = int(requests["size"].sum())
    most = min(MOST_SIZE, total * MOST_DISTINCT_CHARS // max(distinct_chars, 1))
    # Groups that open alike share a cache, so they are kept side by side.
    groups = requests.group_by("group").agg(pl.col("size").sum(), pl.col("head").mode().min()).sort("head", "group")
    target = total / -(-total // max(most, 1)) if total else 0  # even shards keep all the workers busy
    slices: list[Slice] = []
    bundle, filled, previous_head = Slice([]), 0, None
    for group, size, head in groups.iter_rows():
        if size > most:
            slices += _in_time(requests.filter(pl.col("group") == group)["size"], group, most)
            continue
        if not bundle.groups or filled + size > most or (filled >= target and head != previous_head):
            bundle, filled = Slice([]), 0
            slices.append(bundle)
        bundle.groups.append(group)
        filled, previous_head = filled + size, head
    return slices


def _in_time(sizes: pl.Series, group: int, most: int) -> list[Slice]:
    reach = sizes.cast(pl.Int64).cum_sum()
    total, lead_in = int(reach[-1]), int(_LEAD_IN_SHARE * most)
    count = -(-total // max(most - lead_in, 1))
    cuts = sorted({0, len(sizes), *(reach.search_sorted(total * number // count) for number in range(1, count))})
    return [
        Slice([group], reach.search_sorted(reach[first] - lead_in) if first else 0, first, end)
        for first, end in pairwise(cuts)
    ]
