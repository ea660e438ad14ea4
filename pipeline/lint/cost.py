"""What a hit would cost at a given rate of calls."""

from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from pipeline.lint.hits import Hit
from pipeline.lint.rules import RULES
from pipeline.providers.identity import identify
from pipeline.providers.prices import Discount, PriceOverride, with_rates
from pipeline.store.schema import REQUESTS


def miss_premium(model: str, prices: Sequence[PriceOverride] = (), discounts: Sequence[Discount] = ()) -> float | None:
    """Dollars that a missed token costs today beyond a cached one, or None if the model has no price."""
    provider, name = identify(None, model)
    request = {
        "timestamp": datetime.now(UTC),
        "provider": provider,
        "model": name,
        "input_tokens": 1,
        "regional": False,
    }
    rates = with_rates(pl.DataFrame([request], schema=REQUESTS), prices, discounts)
    premium: float | None = rates.select(pl.col("write_rate") - pl.col("read_rate")).item()
    return premium


def priced(hits: Sequence[Hit], premium: float, calls_per_day: float) -> list[Hit]:
    """Each hit by itself, as if every call missed that would otherwise have hit. Hits in one prompt overlap."""
    misses = {"call": calls_per_day, "day": min(calls_per_day, 1)}
    return [
        hit._replace(usd_per_day=hit.tokens_after * premium * misses[strikes])
        if (strikes := RULES[hit.rule].strikes) in misses
        else hit
        for hit in hits
    ]
