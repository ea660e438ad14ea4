"""Holds the replay against the bill. The bill is the truth: it sets the token counts and bounds every saving."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.analysis.arrays import Flags, Floats, Ints, last_where
from pipeline.analysis.costs import smooth_read, stepped_read
from pipeline.analysis.replay import Replay, replay
from pipeline.analysis.shard import Shard
from pipeline.analysis.traffic import ASSISTANT, Traffic

# How far a billed read may be from the replayed one and still be the same read.
_SLACK_OF_PROMPT, _SLACK_TOKENS, _SLACK_OF_ESTIMATE = 0.01, 16, 0.3
_SURELY_ABOVE_MINIMUM = 1.25
_FAR_SMALLER_THAN_BILLED = 3


@dataclass(frozen=True)
class Baseline:
    """The traffic as it was served. Each array has a row for each of its requests."""

    traffic: Traffic
    replayed: Replay
    predicted_tokens: Floats  # the replayed read, which owes nothing to the request's own billed cache counts
    compared: Flags  # the bill has a read to hold it against
    billed_more: Flags
    undersized: Flags  # the logged body cannot be all that was billed

    @cached_property
    def continuing(self) -> Ints:
        """The requests that carry a conversation's history."""
        return np.flatnonzero(self.traffic.sum_rows(self.traffic.rows.role == ASSISTANT))


def reconcile(traffic: Traffic, shard: Shard) -> Baseline:
    request = traffic.calls.request
    comparable = ~shard.column("server_tools")[request]
    total, read, write = (
        np.where(comparable, shard.column(name)[request], np.nan)
        for name in ("input_tokens", "read_tokens", "write_tokens")
    )
    scaled = total > 0
    compared = scaled & ~np.isnan(read)
    undersized = total > _FAR_SMALLER_THAN_BILLED * traffic.total_tokens + 1000
    scale = np.where(scaled, total / traffic.total_tokens, 1)
    traffic = traffic.with_rows(tokens=traffic.rows.tokens * traffic.each_row(scale))
    blind = replay(traffic)

    # Billed reads and writes say exactly where the last marker is, and where the read ended.
    marker_row = last_where((traffic.rows.marker > 0) & traffic.each_row(traffic.rule("breakpoint")), traffic.starts)
    pinned = (marker_row >= 0) & (read + write > 0) & ((write > 0) | (traffic.rule("usual_miss_share") == 0))
    traffic = _stretched(traffic, pinned, marker_row, read + write, traffic.last)
    exact_row = np.where(
        traffic.rule("breakpoint"), np.where(pinned, marker_row, -1), np.where(scaled, traffic.last, -1)
    )
    exact = (blind.source_row == exact_row[traffic.owner[blind.source_row]]) & (blind.hit_share == 1)
    step: Floats = traffic.rule("step_tokens")

    def slack(expected: Floats) -> Floats:
        of_estimate = np.where(exact, 0, _SLACK_OF_ESTIMATE * expected)
        return _SLACK_OF_PROMPT * traffic.total_tokens + _SLACK_TOKENS + step + of_estimate

    expected = _as_the_source_had_it(traffic, blind, scaled)
    limit = np.where(pinned, marker_row, traffic.last)
    same_read = (read > 0) & (np.abs(read - expected) <= slack(expected)) & (blind.hit_share == 1)
    # An automatic cache reports in steps, so a size that the source knew exactly is the better figure.
    hit_tokens = np.where(exact & (step > 0), expected, read + step / 2)
    traffic = _stretched(traffic, same_read & (blind.hit_row < limit), blind.hit_row, hit_tokens, limit)
    expected = _as_the_source_had_it(traffic, blind, scaled)

    lost = _markers_lost(traffic, shard, blind, (read == 0) & (write == 0))
    traffic = traffic.with_calls(markers_lost=lost)
    replayed = replay(traffic)
    own = smooth_read(traffic, replayed)
    surely_cached = (own > _SURELY_ABOVE_MINIMUM * traffic.rule("minimum_tokens")) | exact | (write > 0)
    billed_less = (read < own - slack(own)) & ~same_read
    billed_read = np.nan_to_num(shard.column("read_tokens")[request])
    billed_more = billed_read > own + _SLACK_OF_PROMPT * traffic.total_tokens + _SLACK_TOKENS + step
    traffic = traffic.with_calls(
        floor_tokens=np.where(billed_more, billed_read, 0), ceiling_tokens=np.where(billed_less, read, np.inf)
    )
    # An estimate near the minimum may really be under it, and a body that is not all there proves no miss.
    compared &= (surely_cached | ~billed_less) & ~(undersized & ~exact & billed_less)
    predicted = stepped_read(traffic, expected)
    return Baseline(traffic, replayed, predicted, compared, billed_more, undersized)


def _as_the_source_had_it(traffic: Traffic, replayed: Replay, scaled: Flags) -> Floats:
    """The size of the matched entry, by the bill of the earlier request that touched it."""
    row = np.where(scaled[traffic.owner[replayed.source_row]], replayed.source_row, replayed.hit_row)
    tokens = traffic.reach[row] - traffic.rows.tokens[row] * (1 - replayed.hit_share)
    most = np.minimum(traffic.total_tokens, traffic.rule("maximum_tokens"))
    return np.where(replayed.hit_row >= 0, np.minimum(tokens, most), 0)


def _stretched(traffic: Traffic, chosen: Flags, row: Ints, tokens: Floats, limit: Ints) -> Traffic:
    """Rescaled so that `row` ends at `tokens`, while `limit` ends where it did."""
    if not chosen.any():
        return traffic
    now, end = traffic.reach[row], traffic.reach[limit]
    tokens = np.where(chosen, np.clip(tokens, 1, np.maximum(end, 1)), now)
    rest = np.divide(end - tokens, end - now, out=np.ones(len(now)), where=chosen & (row < limit))
    ahead = np.where(chosen, row + 1 - traffic.starts[:-1], 0)
    between = np.where(chosen, limit - row, 0)
    factors = np.column_stack([tokens / now, np.maximum(rest, 1e-9), np.ones(len(now))])
    counts = np.column_stack([ahead, between, traffic.lengths - ahead - between])
    tail = traffic.calls.tail_tokens + np.where(chosen & (row == limit), end - tokens, 0)
    stretched = traffic.rows.tokens * np.repeat(factors.ravel(), counts.ravel())
    return traffic.with_rows(tokens=stretched).with_calls(tail_tokens=tail)


def _markers_lost(traffic: Traffic, shard: Shard, blind: Replay, nothing_cached: Flags) -> Flags:
    marked = blind.marked_tokens > _SURELY_ABOVE_MINIMUM * traffic.rule("minimum_tokens")
    marked &= shard.exact[traffic.calls.request]
    # Some servers with implicit markers report no writes at all; there only a cache that never works counts.
    group = shard.column("group")[traffic.calls.request]
    never_works = (np.bincount(group, marked & ~nothing_cached) == 0)[group]
    lost: Flags = marked & nothing_cached & (never_works | (traffic.rule("usual_miss_share") == 0))
    return lost
