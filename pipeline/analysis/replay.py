"""The provider's cache, replayed over columns.

A running hash names each prefix. A request touches the prefixes that it could read or does write; sorted by prefix
and time, the gap since the touch before says whether an entry was alive.
"""

from typing import NamedTuple

import numpy as np

from pipeline.analysis.arrays import (
    Flags,
    Floats,
    Hashes,
    Ints,
    changed,
    joined,
    last_where,
    maybe_among,
    numbered,
    take,
)
from pipeline.analysis.blocks import TOOL_RESULT, TOOL_USE
from pipeline.analysis.forks import GRAIN_CHARS, find_forks
from pipeline.analysis.traffic import ASSISTANT, MESSAGES_LEVEL, Traffic
from pipeline.store.schema import LONG_MARKER


class Replay(NamedTuple):
    """A row for each request. Token counts are not rounded to the provider's steps."""

    total_tokens: Floats
    matched_tokens: Floats  # the longest live prefix
    marked_tokens: Floats  # up to the last marker that counts
    long_marked_tokens: Floats
    lapsed_tokens: Floats  # the longest prefix that had been stored, and had expired
    early_tokens: Floats  # the longest that was still being written
    entry_age_seconds: Floats  # since the matched entry was first written
    hit_row: Ints  # -1 without a match
    hit_share: Floats  # of that row
    source_row: Ints  # the same row in the request that last touched the entry


class _Touches(NamedTuple):
    row: Ints
    prefix: Hashes
    share: Floats
    writes: Flags
    long: Flags


def replay(traffic: Traffic) -> Replay:
    salts = traffic.rule("salts")[traffic.owner, traffic.rows.level]
    prefixes = traffic.chain + salts
    long_enough = traffic.reach >= traffic.each_row(traffic.rule("minimum_tokens") - 1e-6)
    marked = long_enough & (traffic.rows.marker > 0)
    marked &= traffic.each_row(traffic.rule("breakpoint") & ~traffic.calls.markers_lost)
    automatic = long_enough & traffic.each_row(traffic.rule("automatic"))
    touches = joined([_at_markers(traffic, prefixes, marked), _anywhere(traffic, prefixes, automatic, salts)])

    entry = numbered(touches.prefix)[0]
    order = np.argsort(entry << 32 | traffic.calls.request[traffic.owner[touches.row]])
    touches = take(touches, order)
    owner = traffic.owner[touches.row]
    stored, ready, lapsed, age = _states(traffic, touches, owner, changed(entry[order]))
    tokens = traffic.reach[touches.row] - traffic.rows.tokens[touches.row] * (1 - touches.share)

    def longest(flags: Flags) -> Floats:
        most = np.zeros(len(traffic))
        np.maximum.at(most, owner[flags], tokens[flags])
        return most

    def up_to_last(flags: Flags) -> Floats:
        row = last_where(flags, traffic.starts)
        return np.where(row >= 0, np.minimum(traffic.reach[row], traffic.rule("maximum_tokens")), 0.0)

    matched = longest(ready)
    hits = np.flatnonzero(ready & (tokens == matched[owner]))

    def at_hit(values: np.ndarray, otherwise: float) -> np.ndarray:
        found = np.full(len(traffic), otherwise, values.dtype)
        found[owner[hits]] = values
        return found

    return Replay(
        total_tokens=traffic.total_tokens,
        matched_tokens=np.minimum(matched, traffic.rule("maximum_tokens")),
        marked_tokens=up_to_last(marked),
        long_marked_tokens=up_to_last(marked & (traffic.rows.marker == LONG_MARKER)),
        lapsed_tokens=longest(lapsed),
        early_tokens=longest(stored & ~ready),
        entry_age_seconds=at_hit(age[hits], np.inf),
        hit_row=at_hit(touches.row[hits], -1),
        hit_share=at_hit(touches.share[hits], 0),
        source_row=at_hit(touches.row[hits - 1], -1),
    )


def positions(traffic: Traffic) -> Ints:
    """Numbers the rows as the provider counts them when it looks back from a marker."""
    kind, role = traffic.kind, traffic.rows.role
    in_run = ~changed(kind) & ((kind == TOOL_USE) | (kind == TOOL_RESULT))
    steps = ~(in_run & traffic.each_row(traffic.rule("by_tool_runs")))
    if (by_turns := traffic.rule("by_turns")).any():
        steps = np.where(traffic.each_row(by_turns), changed(role) & (role == ASSISTANT), steps)
    return np.cumsum(steps)


def _at_markers(traffic: Traffic, prefixes: Hashes, marked: Flags) -> _Touches:
    """A breakpoint cache stores at markers alone, and reads a short way back from each."""
    markers = np.flatnonzero(marked)
    rows = markers
    if len(markers):
        rows = np.flatnonzero(maybe_among(prefixes[: markers[-1] + 1], prefixes[markers]))
        next_marker = markers[np.searchsorted(markers, rows)]
        owner, position = traffic.owner[rows], positions(traffic)
        near = position[next_marker] - position[rows] < traffic.rule("lookback")[owner]
        near |= traffic.rule("implicit_marker")[owner] & (traffic.rows.level[rows] < MESSAGES_LEVEL)
        rows = rows[near & (traffic.owner[next_marker] == owner)]
    return _Touches(rows, prefixes[rows], np.ones(len(rows)), marked[rows], traffic.rows.marker[rows] == LONG_MARKER)


def _anywhere(traffic: Traffic, prefixes: Hashes, automatic: Flags, salts: Hashes) -> _Touches:
    """An automatic cache stores every prefix; those that matter end with a block, or where two blocks part."""
    rows = np.flatnonzero(automatic)
    names, shares = prefixes[rows], np.ones(len(rows))
    if len(rows):
        forks = find_forks(traffic, automatic, salts)
        tokens = traffic.reach[forks.row] - traffic.rows.tokens[forks.row] * (1 - forks.share)
        kept = tokens >= traffic.rule("minimum_tokens")[traffic.owner[forks.row]]
        rows, names, shares = (np.append(a, b[kept]) for a, b in zip((rows, names, shares), forks, strict=True))
    return _Touches(rows, names, shares, np.ones(len(rows), bool), traffic.calls.long_lived[traffic.owner[rows]])


def _states(traffic: Traffic, touches: _Touches, owner: Ints, new_entry: Flags) -> tuple[Flags, Flags, Flags, Floats]:
    """For each touch: whether its entry is stored, readable or expired, and the entry's age."""
    index = np.arange(len(owner))
    seconds = traffic.calls.seconds[owner]

    def latest(flags: Flags) -> Ints:
        return np.maximum.accumulate(np.where(flags, index, -1))

    def latest_before(flags: Flags) -> Ints:
        return np.append(-1, latest(flags))[:-1]

    writer = latest_before(touches.writes)
    written = writer >= latest(new_entry)
    long = touches.long & (traffic.rule("long_seconds")[owner] > 0)
    lifetime = np.where(long, traffic.rule("long_seconds")[owner], traffic.rule("short_seconds")[owner])[writer]
    new_life = ~written | (np.diff(seconds, prepend=0) > lifetime)
    fixed_term = (long & ~traffic.rule("long_renews")[owner])[writer]
    while fixed_term.any() and (overdue := fixed_term & (seconds - seconds[latest(new_life)] > lifetime)).any():
        new_life |= overdue & changed(overdue)  # one pass for each term that the log spans
    born = latest(new_life)
    stored = writer >= born
    lapsed = written & ~stored
    age = seconds - seconds[latest(touches.writes & ~stored)]

    if (sightings := traffic.rule("sightings")[owner]).max(initial=1) > 1:
        chars_left = (1 - touches.share) * traffic.blocks.chars[traffic.rows.block[touches.row]]
        ended_here = (touches.row == traffic.last[owner]) & (chars_left < GRAIN_CHARS)
        ended_here &= traffic.calls.tail_tokens[owner] == 0
        stored &= (index - born >= sightings) | (latest_before(ended_here) >= born)

    ready = stored
    if traffic.calls.wait_seconds.any():
        # The soonest that any earlier writer of this life has answered. Each life is put below the one before it,
        # so that one running minimum serves them all.
        step = 1 << 32
        since_born_ms = np.minimum((seconds - seconds[born]) * 1000, step // 4).round()
        answered_ms = np.where(touches.writes, since_born_ms + traffic.calls.wait_seconds[owner] * 1000, step // 2)
        soonest = np.minimum.accumulate(answered_ms.astype(np.int64) - born * step)
        ready = stored & ((np.roll(soonest, 1) + born * step <= since_born_ms) | (since_born_ms >= step // 4))
    return stored, ready, lapsed, age
