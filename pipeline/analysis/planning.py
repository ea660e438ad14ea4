"""Cuts a window into shards that fit in memory. The cuts depend on the requests alone, never on the workers."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.analysis.arrays import Ints
from pipeline.analysis.lead_in import LeadIns
from pipeline.store.store import Store

WARM_UP = timedelta(hours=1)
# A shard's size is about its number of block rows.
MOST_SIZE = 200_000
MOST_DISTINCT_CHARS = 150_000_000
_SHARDS_KEPT_WHOLE = 4  # a window in one shard has no other beside it in memory, so it may be larger
_LEAD_IN_SHARE = 0.1
_SAMPLE_A_SHARD = 2000
_ROW_GROUPS_A_SHARD = 16
_EARLIEST = -(2**62)

# Calls without a clock come first, in the order of their file.
MOMENT = pl.coalesce(pl.col("timestamp").dt.epoch("us"), pl.col("sequence") + _EARLIEST)
_SIZE = pl.col("parts").list.len().fill_null(0).cast(pl.Int64) + 6
_HEAD = pl.col("parts").list.first().fill_null(0)


class Slice(NamedTuple):
    """Its groups' requests from the MOMENT `first` until their next slice, with a lead-in from `warm`."""

    groups: list[int]
    warm: int = _EARLIEST
    first: int = _EARLIEST


def number_groups(requests: pl.LazyFrame) -> tuple[pl.LazyFrame, pl.DataFrame, int]:
    """The served requests with their `group`; each group's labels and span; and the number of failed calls."""
    counts = (
        requests.filter("counted")
        .group_by("agent", "route", "failed")
        .agg(pl.len(), first=pl.min("timestamp"), last=pl.max("timestamp"))
        .collect(engine="streaming")
    )
    labels = counts.filter(~pl.col("failed")).sort("agent", "route")
    labels = labels.select("agent", "route", "first", "last", group=pl.int_range(pl.len()))
    served = requests.filter(~pl.col("failed")).join(labels.lazy().drop("first", "last"), on=("agent", "route"))
    return served, labels, int(counts.filter("failed")["len"].sum())


def plan(requests: pl.LazyFrame, distinct_chars: int) -> list[Slice]:
    """`requests` has `group`. Only a sample of them is held in memory."""
    groups = requests.group_by("group").agg(pl.len(), size=_SIZE.sum(), head=_HEAD.min()).collect(engine="streaming")
    total = int(groups["size"].sum())
    most = max(min(MOST_SIZE, total * MOST_DISTINCT_CHARS // max(distinct_chars, 1)), 1)
    if total <= _SHARDS_KEPT_WHOLE * most:
        return [Slice(sorted(groups["group"]))] if total else []

    one_in = max(int(groups["len"].sum()) * most // total // _SAMPLE_A_SHARD, 1)
    sampled = pl.col("call_key").str.head(7).str.to_integer(base=16) % one_in == 0
    sample = requests.filter(sampled).select("group", moment=MOMENT, size=_SIZE, head=_HEAD).collect(engine="streaming")
    # Groups that open alike share a cache, so they are kept side by side.
    groups = groups.update(sample.group_by("group").agg(pl.col("head").mode().min()), on="group").sort("head", "group")
    target = total / -(-total // most)  # even shards keep all the workers busy
    slices: list[Slice] = []
    bundle, filled, previous_head = Slice([]), 0, None
    for group, _, size, head in groups.iter_rows():
        if size > most:
            slices += _in_time(sample.filter(pl.col("group") == group).sort("moment"), group, most / size)
            continue
        if not bundle.groups or filled + size > most or (filled >= target and head != previous_head):
            bundle, filled = Slice([]), 0
            slices.append(bundle)
        bundle.groups.append(group)
        filled, previous_head = filled + size, head
    return slices


class Shares:
    """Each slice's requests, set apart in one pass over them all."""

    def __init__(self, requests: pl.LazyFrame, slices: Sequence[Slice], store: Store, scratch: Path) -> None:
        self._requests, self._slices, self._store, self._scratch = requests, slices, store, scratch
        if len(slices) > 1:
            rows = max(requests.select(pl.len()).collect().item() // len(slices) // _ROW_GROUPS_A_SHARD, 1)
            by_slice = pl.PartitionBy(scratch, key={"slice": _slice_number(slices)}, include_key=False)
            requests.sink_parquet(by_slice, compression="lz4", statistics=False, row_group_size=rows)

    def of(self, numbers: Iterable[int]) -> Iterator[tuple[int, pl.DataFrame]]:
        """In order. The requests of a lead-in are not `counted`."""
        wanted = set(numbers)
        for _, numbered in groupby(enumerate(self._slices), key=lambda pair: pair[1].groups):
            pieces, lead_ins = dict(numbered), LeadIns(self._store)
            for number in range(min(pieces), max(wanted & set(pieces), default=-1) + 1):
                own = self._own(number)
                if len(pieces) > 1:
                    own = pl.concat(
                        [*lead_ins.before(own.sort(MOMENT, "call_key"), pieces[number].warm <= MOMENT), own]
                    )
                if number in wanted:
                    yield number, own

    def _own(self, number: int) -> pl.DataFrame:
        if len(self._slices) == 1:
            return self._requests.collect()
        return pl.read_parquet(sorted(self._scratch.glob(f"slice={number}/*")), glob=False, hive_partitioning=False)


def _in_time(sample: pl.DataFrame, group: int, most_share: float) -> list[Slice]:
    """Each slice, with the requests from its `warm` on, has at most that share of the group."""
    if sample.is_empty():
        return [Slice([group])]
    moments, sizes = sample["moment"].to_numpy(), sample["size"].to_numpy()
    reach = (sizes.cumsum() - sizes) / sizes.sum()
    count = int(np.ceil(1 / (most_share * (1 - _LEAD_IN_SHARE))))
    cuts = np.unique(moments[np.searchsorted(reach, np.arange(count) / count).clip(max=len(reach) - 1)])
    slices = [Slice([group])]
    for previous, first in pairwise(cuts.tolist()):
        warm = moments[np.searchsorted(reach, reach[np.searchsorted(moments, first)] - _LEAD_IN_SHARE * most_share)]
        slices.append(Slice([group], max(int(warm), previous), first))
    return slices


def _slice_number(slices: Sequence[Slice]) -> pl.Expr:
    starts = sorted((group, piece.first, number) for number, piece in enumerate(slices) for group in piece.groups)
    groups, firsts, numbers = np.array(starts).T
    cuts = np.unique(firsts)

    def key(group: Ints, moment: Ints) -> Ints:
        return group << 32 | cuts.searchsorted(moment, "right")

    keys = key(groups, firsts)

    def look_up(batch: Sequence[pl.Series]) -> pl.Series:
        return pl.Series(numbers[np.searchsorted(keys, key(*(column.to_numpy() for column in batch)), "right") - 1])

    return pl.map_batches(["group", MOMENT], look_up, pl.Int64, is_elementwise=True)
