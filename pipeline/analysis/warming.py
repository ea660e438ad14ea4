"""Finds the prefixes that it would pay to keep warm, by replaying their traffic with warming calls added."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pipeline.analysis.arrays import Floats, Ints, last_where, numbered, ranges, running_sum, starts_of, take
from pipeline.analysis.costs import Prices, bounded_bill
from pipeline.analysis.reconcile import Baseline
from pipeline.analysis.replay import replay
from pipeline.analysis.shard import Shard
from pipeline.analysis.traffic import ASSISTANT, Traffic, together
from pipeline.analysis.warming_clocks import Clock, keep_alive_clocks, prewarm_clocks
from pipeline.store.schema import LONG_MARKER

FEWEST_MISSES = 5
# The placeholder message and up to 16 tokens of reply, in tokens at the input price.
_CALL_OVERHEAD_TOKENS = 100.0
_CALL_SECONDS = 10.0


class Trial(NamedTuple):
    """Costs are of the prefix's requests and the warming calls, in tokens at the plain input price."""

    clock: Clock
    needs_long_lifetime: bool
    cost: float
    calls_cost: float
    calls: int
    misses: int


class Warming(NamedTuple):
    """One prefix that keeps going cold."""

    name: str
    request: int  # the shard's latest request that has it
    blocks: int
    tokens: float
    requests: int
    misses: int
    usd_per_token: float  # NaN where unknown
    cost: float  # as logged
    longer_lifetime_cost: float | None
    best: Trial | None  # of the schedules that save money in each half of the log


def find_warmings(shard: Shard, baseline: Baseline, prices: Prices) -> Iterator[Warming]:
    """An automatic cache is left out: it promises no lifetime to schedule by, or a long one at no charge."""
    traffic = baseline.traffic
    times = shard.requests["timestamp"].dt.epoch("us").to_numpy()[traffic.calls.request] / 1e6
    usable = traffic.rule("breakpoint") & ~traffic.calls.markers_lost & ~np.isnan(times)
    usable &= ~shard.column("prewarm")[traffic.calls.request]
    long_enough = traffic.reach >= traffic.each_row(traffic.rule("minimum_tokens"))
    ahead_of_replies = running_sum(traffic.rows.role == ASSISTANT, traffic.starts) == 0
    marked = (traffic.rows.marker > 0) & long_enough & ahead_of_replies & traffic.each_row(usable)
    names = traffic.chain + traffic.rule("salts")[traffic.owner, traffic.rows.level]
    numbers = numbered(names[marked])[0]
    marked[marked] = np.bincount(numbers)[numbers] >= FEWEST_MISSES

    ends = last_where(marked, traffic.starts)
    owners = np.flatnonzero(ends >= 0)
    read = bounded_bill(traffic, baseline.replayed).read
    # What other routes kept warm stays warm when one prefix is replayed alone.
    floored = traffic.with_calls(floor_tokens=read, seconds=times)
    groups = shard.column("group")[traffic.calls.request]
    numbers = numbered(names[ends[owners]])[0]
    order = np.argsort(numbers, kind="stable")
    for requests in np.split(owners[order], np.flatnonzero(np.diff(numbers[order])) + 1) if len(owners) else ():
        end = ends[requests[-1]]
        if (read[requests] < traffic.reach[ends[requests]] * 0.9).sum() >= FEWEST_MISSES:
            route_times = times[np.isin(groups, groups[requests]) & usable]
            prefix = _Prefix(floored.subset(requests), int(traffic.place[end]) + 1, prices, route_times)
            if prefix.lasts:
                long_exists = shard.requests["api"][int(traffic.calls.request[requests[-1]])] != "openai_chat"
                yield prefix.weighed(f"{names[end]:016x}"[:12], long_exists)


@dataclass(frozen=True)
class _Prefix:
    traffic: Traffic  # the requests that open with it, timed in epoch seconds
    blocks: int
    prices: Prices
    route_times: Floats  # of all the requests of their routes

    @property
    def lasts(self) -> bool:
        """One conversation's prefix, or a past release's, could not be warmed tomorrow."""
        early, late = np.quantile(self.route_times, [0.25, 0.75])
        return bool(self.traffic.calls.seconds[0] <= early and self.traffic.calls.seconds[-1] >= late)

    def weighed(self, name: str, long_exists: bool) -> Warming:
        traffic = self.traffic
        rule = traffic.contexts.rule(int(traffic.calls.context[-1]))
        logged, missed, _ = self._bill(traffic)
        end = traffic.starts[-2] + self.blocks - 1
        is_long = traffic.rows.marker[end] == LONG_MARKER and rule.long_seconds > 0
        variants = [(traffic, rule.long_seconds if is_long else rule.short_seconds, False)]
        longer = None
        # GPT's long lifetime exists in the Responses API alone.
        if rule.long_seconds and not is_long and (long_exists or not rule.implicit_marker):
            marked = traffic.rows.marker > 0
            at_head, everywhere = (
                traffic.with_rows(marker=np.where(chosen, LONG_MARKER, traffic.rows.marker).astype(np.uint8))
                for chosen in (marked & (traffic.place < self.blocks), marked)
            )
            longer = min(float(self._bill(variant)[0].sum()) for variant in (at_head, everywhere))
            variants += [(at_head, rule.long_seconds, True)] if rule.long_renews else []

        cold_times = traffic.calls.seconds[missed]
        trials = [
            trial
            for variant, lifetime, changed in variants
            for clock in (*keep_alive_clocks(self.route_times, lifetime), *prewarm_clocks(cold_times, lifetime))
            if (trial := self._tried(variant, clock, changed, logged))
        ]
        request = int(traffic.calls.request[-1])
        return Warming(
            name=name,
            request=request,
            blocks=self.blocks,
            tokens=float(traffic.reach[end]),
            requests=len(traffic),
            misses=int(missed.sum()),
            usd_per_token=float(self.prices.usd_per_token[request]),
            cost=float(logged.sum()),
            longer_lifetime_cost=longer,
            best=min(trials, key=lambda trial: trial.cost, default=None),
        )

    def _tried(self, traffic: Traffic, clock: Clock, needs_long_lifetime: bool, logged: Floats) -> Trial | None:
        first, last = self.route_times[0], self.route_times[-1]
        times = clock.times(first, last)
        costs, missed, call_costs = self._bill(traffic, times)
        late = np.concatenate([traffic.calls.seconds, times]) > (first + last) / 2
        if not len(times) or np.bincount(late, np.concatenate([logged - costs, -call_costs]), 2).min() <= 0:
            return None
        calls_cost = float(call_costs.sum())
        return Trial(
            clock, needs_long_lifetime, float(costs.sum()) + calls_cost, calls_cost, len(times), int(missed.sum())
        )

    def _bill(self, traffic: Traffic, call_times: Floats | None = None) -> tuple[Floats, np.ndarray, Floats]:
        """What each request costs and whether it misses the prefix, and what each warming call costs."""
        count = len(traffic)
        if call_times is not None and len(call_times):
            traffic = together([traffic, self._calls(traffic, call_times)])
        priced_as = traffic.calls.request
        in_time_order: Ints = np.argsort(np.argsort(traffic.calls.seconds, kind="stable"))
        traffic = traffic.with_calls(request=in_time_order)
        bill = bounded_bill(traffic, replay(traffic))
        costs = bill.cost_tokens(self.prices, priced_as)
        missed = bill.read < traffic.reach[traffic.starts[:-1] + self.blocks - 1] * 0.9
        return costs[:count], missed[:count], costs[count:]

    def _calls(self, traffic: Traffic, times: Floats) -> Traffic:
        """The latest request, cut down to the prefix, at each of these times."""
        latest, lengths = np.full(len(times), len(traffic) - 1), np.full(len(times), self.blocks)
        calls = take(traffic.calls, latest)._replace(
            seconds=times,
            wait_seconds=np.full(len(times), _CALL_SECONDS),
            tail_tokens=np.full(len(times), _CALL_OVERHEAD_TOKENS),
            floor_tokens=np.zeros(len(times)),
            ceiling_tokens=np.full(len(times), np.inf),
        )
        rows = take(traffic.rows, ranges(traffic.starts[latest], lengths))
        return replace(traffic, calls=calls, rows=rows, starts=starts_of(lengths))
