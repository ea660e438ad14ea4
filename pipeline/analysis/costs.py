"""What replayed requests cost."""

from typing import NamedTuple

import numpy as np

from pipeline.analysis.arrays import Floats
from pipeline.analysis.replay import Replay
from pipeline.analysis.traffic import Traffic


class Prices(NamedTuple):
    """For each request of a shard. The last three are multiples of the plain input price."""

    usd_per_token: Floats  # NaN where unknown
    weight: Floats  # the same, with a typical price where unknown: for choosing between fixes, never for a figure
    read: Floats
    write: Floats
    long_write: Floats


class Bill(NamedTuple):
    """Tokens for each request. The total includes reads and writes, and the writes include the long ones."""

    total: Floats
    read: Floats
    write: Floats
    long_write: Floats

    def cost_tokens(self, prices: Prices, requests: np.ndarray | slice) -> Floats:
        """The cost, in tokens at the plain input price."""
        return (
            (self.total - self.read - self.write)
            + self.read * prices.read[requests]
            + (self.write - self.long_write) * prices.write[requests]
            + self.long_write * prices.long_write[requests]
        )


def smooth_read(traffic: Traffic, replayed: Replay) -> Floats:
    """Rounding an estimate to the provider's steps would invent savings, so half a step comes off instead."""
    read: Floats = np.maximum(replayed.matched_tokens - traffic.rule("step_tokens") / 2, 0)
    return read


def stepped_read(traffic: Traffic, matched_tokens: Floats) -> Floats:
    """As the provider would report it."""
    step = np.maximum(traffic.rule("step_tokens"), 1)
    read: Floats = np.floor((matched_tokens + 0.5) / step) * step
    return read


def bill_for(replayed: Replay, read: Floats) -> Bill:
    """Whatever is marked and was not read is written."""
    write, long_write = (np.maximum(end - read, 0) for end in (replayed.marked_tokens, replayed.long_marked_tokens))
    return Bill(replayed.total_tokens, read, write, long_write)


def bounded_bill(traffic: Traffic, replayed: Replay) -> Bill:
    """Held to what the real bill showed that the replay cannot explain."""
    floor = np.minimum(traffic.calls.floor_tokens, replayed.total_tokens)
    read = np.minimum(smooth_read(traffic, replayed), traffic.calls.ceiling_tokens)
    # Within a step of what was billed, the request was a hit already.
    return bill_for(replayed, np.where((floor > 0) & (read < floor + 1.5 * traffic.rule("step_tokens")), floor, read))
