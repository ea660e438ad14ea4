"""Each request's tokens and money: billed where the log has them, replayed where it has not."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.analysis.arrays import Flags, Floats
from pipeline.analysis.bodiless import counter_losses
from pipeline.analysis.costs import Bill, Prices, bill_for, smooth_read
from pipeline.analysis.reconcile import Baseline
from pipeline.analysis.shard import Shard
from pipeline.providers.prices import with_rates
from pipeline.settings import Settings

_TYPICAL_USD_PER_TOKEN = 2e-6
_TYPICAL_READ, _TYPICAL_WRITE, _TYPICAL_LONG_WRITE = 0.1, 1.25, 2.0


@dataclass(frozen=True)
class Ledger:
    """A row for each request of a shard. What is not known is NaN."""

    prices: Prices
    output_usd_per_token: Floats
    bill: Bill
    estimated: Flags
    replayed_tokens: Floats
    cost_tokens: Floats
    expected_tokens: Floats  # that it should have read, where the bill can be compared
    short_tokens: Floats  # of those, not read
    missed_cost_tokens: Floats  # what that cost


def with_omitted_zeros(requests: pl.DataFrame) -> pl.DataFrame:
    """Some servers leave the read count out on a miss. That shows: the count is there at times, and never zero."""
    read = pl.col("read_tokens")
    omits_zero = (read.min() > 0).over("group", "model", "log_format").fill_null(False)
    return requests.with_columns(
        pl.when(read.is_null() & omits_zero & (pl.col("input_tokens") > 0)).then(0).otherwise(read).alias("read_tokens")
    )


def open_ledger(shard: Shard, baseline: Baseline | None, settings: Settings) -> Ledger:
    total, read, write, long_write = (
        shard.column(name).astype(float)
        for name in ("input_tokens", "read_tokens", "write_tokens", "long_write_tokens")
    )
    billed = ~np.isnan(total + read)
    replayed = np.full((len(Bill._fields), len(total)), np.nan)
    if baseline is not None:
        replayed[:, baseline.traffic.calls.request] = bill_for(baseline.replayed, baseline.predicted_tokens)
    guess = Bill(*replayed.round())
    total = np.where(np.isnan(total), guess.total, total)
    read = np.where(billed, read, np.minimum(guess.read, total))
    write_unreported = billed & np.isnan(write)
    write = np.where(billed, np.nan_to_num(write), np.minimum(guess.write, total - read))
    # A log that gives writes without their lifetime leaves it to the markers.
    marked_long = np.nan_to_num(guess.long_write / np.maximum(guess.write, 1))
    bill = Bill(total, read, write, np.where(billed & ~np.isnan(long_write), long_write, write * marked_long))

    prices, output = _prices(shard, total, write_unreported, settings)
    cost = bill.cost_tokens(prices, slice(None))
    expected, short, missed_cost = _shortfalls(shard, baseline, bill, prices)
    return Ledger(prices, output, bill, ~billed & ~np.isnan(read), guess.read, cost, expected, short, missed_cost)


def _prices(shard: Shard, total: Floats, write_unreported: Flags, settings: Settings) -> tuple[Prices, Floats]:
    cases = shard.requests.select("timestamp", "provider", "model", "service_tier", "regional")
    cases = cases.with_columns(input_tokens=pl.Series(total).fill_nan(0).cast(pl.Int64))
    rates = with_rates(cases, settings.prices, settings.discounts)
    plain, read, write, long_write, output = (
        rates[f"{name}_rate"].to_numpy() for name in ("input", "read", "write", "long_write", "output")
    )
    has_premium = shard.contexts.of(shard.column("context"), "breakpoint") & ~write_unreported
    priced = ~np.isnan(plain + read)

    def multiple(rate: Floats, typical: Floats | float) -> Floats:
        known = (plain > 0) & ~np.isnan(rate)
        return np.where(known, rate / np.where(known, plain, 1), typical)

    write, long_write = (
        np.where(write_unreported, 1, multiple(rate, np.where(has_premium, typical, 1)))
        for rate, typical in ((write, _TYPICAL_WRITE), (long_write, _TYPICAL_LONG_WRITE))
    )
    weight = np.where(priced, plain, _TYPICAL_USD_PER_TOKEN) * shard.column("counted")
    return Prices(np.where(priced, plain, np.nan), weight, multiple(read, _TYPICAL_READ), write, long_write), output


def _shortfalls(shard: Shard, baseline: Baseline | None, bill: Bill, prices: Prices) -> tuple[Floats, Floats, Floats]:
    expected, short, wasted = np.zeros((3, shard.requests.height))
    if not shard.requests["replayable"].all():
        context = shard.column("context")
        rules = {
            "breakpoint": "breakpoint",
            "lifetime": "short_seconds",
            "minimum": "minimum_tokens",
            "step": "step_tokens",
        }
        described = {name: shard.contexts.of(context, column) for name, column in rules.items()}
        losses = counter_losses(shard.requests.with_columns(**described, write_multiple=prices.write))
        expected, short, wasted = (column.to_numpy().copy() for column in losses)
    if baseline is not None:
        traffic = baseline.traffic
        should = smooth_read(traffic, baseline.replayed) * baseline.compared
        expected[traffic.calls.request] = should
        short[traffic.calls.request] = np.maximum(should - traffic.calls.ceiling_tokens, 0)
    # What was missed was written again if the bill has the writes, and else paid for in full.
    rewritten = np.minimum(short, np.nan_to_num(bill.write))
    long = np.minimum(rewritten, np.nan_to_num(bill.long_write))
    as_billed = Bill(short, np.zeros(len(short)), rewritten, long).cost_tokens(prices, slice(None))
    return expected, short, np.maximum(as_billed - short * prices.read, 0) + wasted
