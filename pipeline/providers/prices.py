"""Prices for a table of requests. Only its distinct cases are looked up."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import genai_prices
import polars as pl

from pipeline.providers.price_list import Case, Rates, rates_for, size_thresholds
from pipeline.providers.price_settings import Discount, PriceOverride

__all__ = ["RATES", "Discount", "PriceOverride", "price_data_version", "with_rates"]

RATES = pl.Schema({f"{name}_rate": pl.Float64() for name in Rates._fields})

_FIRST_PLAUSIBLE_TIME = datetime(2022, 1, 1, tzinfo=UTC)
_PRICE_PERIOD = "30m"  # off-peak hours start and end on the half hour


def price_data_version() -> str:
    return f"genai-prices {genai_prices.__version__}"


def with_rates(
    requests: pl.DataFrame, prices: Sequence[PriceOverride] = (), discounts: Sequence[Discount] = ()
) -> pl.DataFrame:
    """Adds RATES, in US dollars a token, keeping the order of rows. An unknown price is null, never zero."""
    if requests.is_empty():
        return requests.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in RATES.items())
    cases = requests.select(
        pl.col("provider", "model", "service_tier").cast(pl.String),
        pl.col("regional").fill_null(False),
        time=_pricing_time(),
    )
    models = cases.select("provider", "model").unique().iter_rows()
    thresholds = {threshold for provider, model in models for threshold in size_thresholds(provider, model, prices)}
    # The smallest size that has the same price as the request's own.
    sizes = [pl.when(pl.col("input_tokens") > threshold).then(threshold + 1) for threshold in thresholds]
    cases = cases.hstack(requests.with_columns(input_tokens=pl.max_horizontal(0, *sizes)).select("input_tokens"))
    distinct = cases.unique()
    rates = [rates_for(Case(*case), prices, discounts).times(1e-6) for case in distinct.iter_rows()]
    priced = distinct.hstack(pl.DataFrame(rates, RATES, orient="row"))
    found = cases.join(priced, on=cases.columns, how="left", nulls_equal=True, maintain_order="left")
    return requests.with_columns(found.select(*RATES))


def _pricing_time() -> pl.Expr:
    """A call with no clock, or with a made-up one, is priced as at noon today."""
    today = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)
    time = pl.col("timestamp").cast(pl.Datetime("us", "UTC"))
    is_plausible = time.is_between(_FIRST_PLAUSIBLE_TIME, today + timedelta(days=366))
    return pl.when(is_plausible).then(time.dt.truncate(_PRICE_PERIOD)).otherwise(today)
