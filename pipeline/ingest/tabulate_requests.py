"""Rows of Python values into the requests table, a column at a time."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import polars as pl

from pipeline.dialects.decoding import well_formed
from pipeline.store.schema import REQUESTS

COLUMNS = (
    *("call_key", "request_id", "timestamp", "sequence", "origin", "span", "failed"),
    *("agent", "route", "session", "release", "provider", "model", "deployment"),
    *("log_format", "api", "fidelity", "parts", "settings", "cache_key", "previous_response_id", "output_parts"),
    *("prewarm", "input_tokens", "read_tokens", "write_tokens", "long_write_tokens", "output_tokens"),
    *("impossible_usage", "server_tools", "service_tier", "regional", "miss_reason", "latency_ms", "ttft_ms"),
)


def request_table(rows: Sequence[tuple[Any, ...]]) -> pl.DataFrame:
    columns = dict(zip(COLUMNS, zip(*rows, strict=True), strict=True))
    return pl.DataFrame([_column(columns[name], dtype).alias(name) for name, dtype in REQUESTS.items()])


def _column(values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    if isinstance(dtype, pl.List):
        return _key_lists(values)
    if isinstance(dtype, pl.Datetime):
        return pl.Series(values, dtype=pl.Int64).cast(dtype)
    try:
        return pl.Series(values, dtype=dtype)
    except (TypeError, UnicodeEncodeError):
        if dtype != pl.String:
            raise
        return pl.Series([value and well_formed(str(value)) for value in values], dtype=dtype)


def _key_lists(lists: Sequence[list[int]]) -> pl.Series:
    """Regrouped from one flat column, since Polars would make a Series of each Python list."""
    rows = pl.DataFrame({"length": list(map(len, lists))}, {"length": pl.UInt32}).with_row_index()
    keys = (
        rows.filter(pl.col("length") > 0)
        .select(pl.col("index").repeat_by("length").explode().set_sorted())
        .with_columns(pl.Series("keys", list(chain.from_iterable(lists)), pl.UInt64))
        .group_by("index")
        .agg("keys")
    )
    return rows.join(keys, on="index", how="left", maintain_order="left")["keys"].fill_null([])
