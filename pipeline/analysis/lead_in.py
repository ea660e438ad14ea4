"""The earlier requests that a slice of time is replayed after, so that it finds the cache as they left it."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from pipeline.store.store import Store, span_of

_SLICES_REMEMBERED = 16
_LENGTH = pl.col("parts").list.len().fill_null(0) + 1


class _Earlier(NamedTuple):
    requests: pl.DataFrame  # in time order, with `row`
    senders: pl.DataFrame  # `part_hash`, and the `row` that sent it last


class LeadIns:
    """Takes one group's slices in turn.

    Thousands of conversations can be open at once, so the turn before may be far back. A lead-in is the last few
    requests, for each message of the slice the last request that sent it, and the responses that it continues.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._earlier: deque[_Earlier] = deque(maxlen=_SLICES_REMEMBERED)

    def before(self, requests: pl.DataFrame, recent: pl.Expr) -> list[pl.DataFrame]:
        """`requests` are in time order. `recent` picks the last few of the slice before them."""
        own = self._with_senders(requests)
        wanted, room = own.senders.select("part_hash"), requests.select(_LENGTH.sum()).item()
        parents = set(requests["previous_response_id"].drop_nulls().to_list())
        lead_in: list[pl.DataFrame] = []
        for earlier in reversed(self._earlier):
            found = earlier.senders.join(wanted, on="part_hash", how="semi")
            wanted = wanted.join(found, on="part_hash", how="anti")
            rows = [*found["row"].to_list(), *_ancestors(earlier.requests, parents)]
            chosen = pl.col("row").is_in(rows) | (False if lead_in else recent)
            # Never more than the slice itself, which bounds a shard's memory.
            lead_in.append(earlier.requests.filter(chosen).filter(_LENGTH.cum_sum(reverse=True) <= room))
            room -= lead_in[-1].select(_LENGTH.sum()).item()
        self._earlier.append(own)
        return [rows.drop("row").with_columns(counted=False) for rows in lead_in]

    def _with_senders(self, requests: pl.DataFrame) -> _Earlier:
        requests = requests.with_row_index("row")
        parts = requests.select("row", part="parts").explode("part").group_by("part").agg(pl.max("row"))
        # By canonical hash, since a message's bytes change when the marker moves on from it.
        blocks = self._store.blocks(span_of(requests), parts["part"].drop_nulls())
        named = blocks.filter(pl.col("position") == 0).select("part", "part_hash")
        return _Earlier(requests, parts.join(named, on="part").group_by("part_hash").agg(pl.max("row")))


def _ancestors(requests: pl.DataFrame, parents: set[str]) -> Iterator[int]:
    """The rows that gave these responses, and so on back. `parents` is left with those that are still to find."""
    if not parents:
        return
    for row, own_id, parent in requests.select("row", "request_id", "previous_response_id").reverse().iter_rows():
        if own_id in parents:
            parents.remove(own_id)
            parents.update([parent] if parent else [])
            yield row
