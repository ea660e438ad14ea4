"""Requests as columns of blocks: what the replay reads and what each fix rewrites."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.analysis.arrays import Flags, Floats, Hashes, Ints, joined, mixed, ranges, running_sum, starts_of, take
from pipeline.analysis.blocks import Blocks
from pipeline.analysis.contexts import Contexts
from pipeline.store.schema import ROLES

TOOLS_LEVEL, SYSTEM_LEVEL, MESSAGES_LEVEL = 0, 1, 2
SYSTEM, DEVELOPER, USER, ASSISTANT = map(ROLES.index, ("system", "developer", "user", "assistant"))


class Rows(NamedTuple):
    """A row for each block of each request, in the provider's order."""

    block: Ints
    role: Ints
    level: Ints
    marker: Ints
    tokens: Floats
    logged: Ints  # the row of the shard that it came from, which knows its path


class Calls(NamedTuple):
    """A row for each request."""

    request: Ints  # its place in the shard, which is in time order
    context: Ints
    seconds: Floats
    wait_seconds: Floats  # until what it writes can be read
    tail_tokens: Floats  # sent after the last block and marker, and never cached
    long_lived: Flags  # asks an automatic cache for its longer lifetime
    markers_lost: Flags  # the bill shows that its markers had no effect
    floor_tokens: Floats  # billed as read beyond the replay, which no fix can claim
    ceiling_tokens: Floats  # billed as read short of the replay; a fix does not lift it unless it explains it


@dataclass(frozen=True, eq=False)
class Traffic:
    """Never changed in place. Every request has at least one row."""

    blocks: Blocks = field(repr=False)
    contexts: Contexts = field(repr=False)
    calls: Calls
    rows: Rows
    starts: Ints  # each request's first row, then the end

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def last(self) -> Ints:
        return self.starts[1:] - 1

    @cached_property
    def owner(self) -> Ints:
        """The request of each row."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def place(self) -> Ints:
        """Each row's index within its request."""
        return ranges(np.zeros(len(self), np.int64), self.lengths)

    @cached_property
    def kind(self) -> Ints:
        return self.blocks.kind[self.rows.block]

    @cached_property
    def in_messages(self) -> Flags:
        return self.rows.level > SYSTEM_LEVEL

    @cached_property
    def reach(self) -> Floats:
        """The tokens up to the end of each row."""
        return running_sum(self.rows.tokens, self.starts)

    @cached_property
    def total_tokens(self) -> Floats:
        return self.reach[self.last] + self.calls.tail_tokens

    @cached_property
    def chain(self) -> Hashes:
        """Names the prefix that ends with each row."""
        return self.chain_of(self.blocks.rendered[self.rows.block] + self.rows.role.astype(np.uint64))

    def chain_of(self, values: Hashes) -> Hashes:
        return running_sum(mixed(values + (self.place.view(np.uint64) << np.uint64(8))), self.starts)

    def rule(self, column: str) -> np.ndarray:
        """One field of the cache's rule, for each request."""
        return self.contexts.of(self.calls.context, column)

    def each_row(self, per_request: np.ndarray) -> np.ndarray:
        return np.repeat(per_request, self.lengths)

    def sum_rows(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1], dtype=np.int64 if values.dtype == bool else None)

    def reach_before(self, rows: Ints) -> Floats:
        return self.reach[rows] - self.rows.tokens[rows]

    def with_rows(self, **columns: np.ndarray) -> "Traffic":
        return self._like(replace(self, rows=self.rows._replace(**columns)), set(columns))

    def with_calls(self, **columns: np.ndarray) -> "Traffic":
        return self._like(replace(self, calls=self.calls._replace(**columns)), set())

    def with_layout(self, rows: Rows, lengths: Ints) -> "Traffic":
        """The same requests with other rows."""
        return replace(self, rows=rows, starts=starts_of(lengths))

    def subset(self, requests: Ints) -> "Traffic":
        lengths = self.lengths[requests]
        rows = take(self.rows, ranges(self.starts[requests], lengths))
        return replace(self, calls=take(self.calls, requests), rows=rows, starts=starts_of(lengths))

    def _like(self, other: "Traffic", changed: set[str]) -> "Traffic":
        """Hands on the derived columns that the change leaves true."""
        stale = {"total_tokens"} | ({"reach"} if "tokens" in changed else set())
        stale |= {"chain", "kind", "in_messages"} if changed & {"block", "role", "level"} else set()
        vars(other).update({name: value for name, value in vars(self).items() if name not in {*vars(other), *stale}})
        return other


def together(traffics: Sequence[Traffic]) -> Traffic:
    if len(traffics) == 1:
        return traffics[0]
    return replace(
        traffics[0],
        calls=joined([traffic.calls for traffic in traffics]),
        rows=joined([traffic.rows for traffic in traffics]),
        starts=starts_of(np.concatenate([traffic.lengths for traffic in traffics])),
    )
