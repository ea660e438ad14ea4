"""Runs every group's search side by side, so that each round of trials shares one replay and one cache."""

from collections.abc import Generator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from pipeline.analysis.arrays import Floats, Ints, starts_of, take
from pipeline.analysis.costs import Bill, Prices, bounded_bill
from pipeline.analysis.replay import Replay, replay
from pipeline.analysis.traffic import Traffic, together

Found = TypeVar("Found")


class Trial(NamedTuple):
    """How one version of a group's traffic fares, for each of its requests."""

    bill: Bill
    cost_tokens: Floats
    value: Floats  # the cost, weighted by price; 0 outside the window
    lapsed_tokens: Floats  # that a longer lifetime could have kept
    source: Ints  # the shard's request whose entry it read, or -1

    def part(self, requests: Ints | slice) -> "Trial":
        return Trial(take(self.bill, requests), *take(self[1:], requests))


Search = Generator[Traffic, Trial, Found]  # yields traffic to try, and is sent how it fared


def trial_of(traffic: Traffic, replayed: Replay, prices: Prices) -> Trial:
    bill, request = bounded_bill(traffic, replayed), traffic.calls.request
    cost = bill.cost_tokens(prices, request)
    source = np.where(replayed.source_row >= 0, request[traffic.owner[replayed.source_row]], -1)
    return Trial(
        bill,
        cost,
        cost * prices.weight[request],
        np.maximum(replayed.lapsed_tokens - np.maximum(replayed.matched_tokens, bill.read), 0),
        source,
    )


def run_searches(
    searches: Mapping[int, Search[tuple[Traffic, Found]]], traffics: Mapping[int, Traffic], prices: Prices
) -> dict[int, Found]:
    """`traffics` has every group; each search ends with the traffic that it settled on and what it found."""
    current = dict(traffics)
    heads = {group: _heads(traffic) for group, traffic in current.items()}
    found: dict[int, Found] = {}
    waiting: dict[int, Trial | None] = dict.fromkeys(searches)
    while waiting:
        for group, trial in waiting.items():
            try:
                current[group] = next(searches[group]) if trial is None else searches[group].send(trial)
            except StopIteration as finished:
                current[group], found[group] = finished.value
            heads[group] = _heads(current[group])
        trying = [group for group in waiting if group not in found]
        if not trying:
            break
        # Groups that open as a trying one does can warm its cache, so they are replayed with it.
        wanted = set().union(*(heads[group] for group in trying))
        groups = list(dict.fromkeys([*trying, *(group for group in current if not wanted.isdisjoint(heads[group]))]))
        traffic = together([current[group] for group in groups])
        trial = trial_of(traffic, replay(traffic), prices)
        bounds = starts_of(np.array([len(current[group]) for group in trying])).tolist()
        waiting = {group: trial.part(slice(*bounds[at : at + 2])) for at, group in enumerate(trying)}
    return found


def _heads(traffic: Traffic) -> set[int]:
    return set((traffic.blocks.opening[traffic.rows.block[traffic.starts[:-1]]] + traffic.rule("model")).tolist())
