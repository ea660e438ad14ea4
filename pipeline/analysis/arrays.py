"""Array idioms for rows that come in runs, one run a request."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Columns = TypeVar("Columns", bound=tuple[Any, ...])  # a named tuple of arrays of one length


def take(columns: Columns, which: Ints | Flags | slice) -> Columns:
    return _like(columns, (column[which] for column in columns))


def joined(pieces: Sequence[Columns]) -> Columns:
    return _like(pieces[0], map(np.concatenate, zip(*pieces, strict=True)))


def _like(model: Columns, columns: Iterable[NDArray[Any]]) -> Columns:
    return tuple.__new__(type(model), columns)


def mixed(values: NDArray[Any]) -> Hashes:
    """Scrambles 64-bit values, so that sums of them do not collide."""
    scrambled = values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    scrambled ^= scrambled >> np.uint64(29)
    scrambled *= np.uint64(0xBF58476D1CE4E5B9)
    return scrambled


def starts_of(lengths: Ints) -> Ints:
    """Where each run starts, and then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def ranges(firsts: Ints, lengths: Ints) -> Ints:
    """The runs `first, first + 1, ...` of the given lengths, end to end."""
    starts = starts_of(lengths)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)


def running_sum(values: NDArray[Any], starts: Ints) -> NDArray[Any]:
    """Starts again with each run, none of which may be empty. Hashes wrap around."""
    sums: NDArray[Any] = np.cumsum(values, dtype=np.uint64 if values.dtype == np.uint64 else np.float64)
    before = sums[starts[1:-1] - 1]
    sums[starts[1] :] -= np.repeat(before, np.diff(starts[1:]))
    return sums


def first_where(flags: Flags, starts: Ints) -> Ints:
    """Each run's first flagged row, or the row after its end."""
    flagged = np.append(np.flatnonzero(flags), len(flags))
    first: Ints = np.minimum(flagged[np.searchsorted(flagged, starts[:-1])], starts[1:])
    return first


def last_where(flags: Flags, starts: Ints) -> Ints:
    """Each run's last flagged row, or -1."""
    flagged = np.append(-1, np.flatnonzero(flags))
    last = flagged[np.searchsorted(flagged, starts[1:]) - 1]
    return np.where(last >= starts[:-1], last, -1)


def changed(values: NDArray[Any]) -> Flags:
    """Whether each value differs from the one before it; the first does."""
    flags = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=flags[1:])
    return flags


def numbered(keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """A small number for each key, equal for equal keys, and the index at which each number first occurs."""
    if not len(keys):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    order = np.argsort(keys)
    fresh = changed(keys[order])
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = np.cumsum(fresh) - 1
    return numbers, np.minimum.reduceat(order, np.flatnonzero(fresh))


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """In order of first occurrence."""
    return values[np.sort(numbered(values)[1])]


def maybe_among(keys: Hashes, wanted: Hashes) -> Flags:
    """True for every key that is wanted, and for a few others. Far cheaper than an exact test."""
    bits = max(len(wanted), 1).bit_length() + 4
    table = np.zeros(1 << bits, bool)
    table[wanted >> np.uint64(64 - bits)] = True
    return table.take(keys >> np.uint64(64 - bits))


def commonest(values: NDArray[Any]) -> Any:
    numbers, firsts = numbered(values)
    return values[firsts[np.bincount(numbers).argmax()]]
