"""One day's requests with each call once, however often it was logged, exported or read."""

from functools import lru_cache
from typing import NamedTuple, get_args

import polars as pl

from pipeline.call import Fidelity
from pipeline.store.folder import scan
from pipeline.store.schema import REQUESTS, TIME

ROWS_AT_ONCE = 1_000_000

PLACE = ["origin", "sequence"]
BODY = ["fidelity", "log_format", "api", "parts", "settings", "cache_key", "previous_response_id", "prewarm"]
INPUT_COUNTS = ["input_tokens", "read_tokens", "write_tokens", "long_write_tokens"]
USAGE = [*INPUT_COUNTS, "impossible_usage", "server_tools"]
FIDELITY_RANK = pl.col("fidelity").replace_strict({name: rank for rank, name in enumerate(get_args(Fidelity))})


class Distinct(NamedTuple):
    requests: pl.LazyFrame
    repeats: pl.DataFrame  # timestamp, and how many more records than one logged the call


@lru_cache(maxsize=64)
def distinct_requests(paths: tuple[str, ...], retired: frozenset[int]) -> Distinct:
    """The files stay behind a scan, so that filters stay cheap. Only calls whose copies differ are held in memory."""
    live = ~pl.col("origin").is_in(pl.Series(list(retired), dtype=pl.UInt64).implode()) if retired else pl.lit(True)
    everything = scan(paths, REQUESTS).filter(live)
    keys = everything.select(pl.col("call_key").hash()).collect().to_series().sort()
    repeated = keys.filter(keys == keys.shift()).unique(maintain_order=True)
    if repeated.is_empty():
        return Distinct(everything, pl.DataFrame(schema={"timestamp": TIME, "repeats": pl.UInt32()}))

    files = [scan([path], REQUESTS, row_index="row").filter(live) for path in paths]
    rows = pl.concat(file.with_columns(file=pl.lit(number, pl.UInt32)) for number, file in enumerate(files))
    settled = [_settle(rows, repeated.slice(start, ROWS_AT_ONCE)) for start in range(0, len(repeated), ROWS_AT_ONCE)]
    dropped, merged, repeats = (pl.concat(frames) for frames in zip(*settled, strict=True))
    by_file = dropped.partition_by("file", as_dict=True)
    kept = [
        file.filter(~pl.col("row").is_in(by_file[(number,)]["row"].implode())) if (number,) in by_file else file
        for number, file in enumerate(files)
    ]
    return Distinct(pl.concat([*(file.drop("row") for file in kept), merged.lazy()]), repeats)


def _settle(rows: pl.LazyFrame, keys: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """For the calls with these hashed keys: the rows to drop, the merged rows to add, and their repeats."""
    copies = (
        rows.filter(pl.col("call_key").hash().is_in(keys.implode()))
        .select("call_key", "timestamp", "file", "row", "sequence", place=pl.struct(PLACE).hash(), content=_content())
        .collect(engine="streaming")
        .sort("call_key", "sequence", "place")
    )
    same_call = (pl.col("call_key") == pl.col("call_key").shift()).fill_null(False)
    # The same place in the same log is one record that was read twice, which is no fault of the log's.
    repeats = copies.filter(same_call, pl.col("place") != pl.col("place").shift())
    unequal = copies.filter(same_call, pl.col("content") != pl.col("content").shift())["call_key"].unique()
    differs = pl.col("call_key").is_in(unequal.implode())
    return (
        copies.filter(same_call | differs).select("file", "row"),
        merge_exports(rows.filter(differs).drop("file", "row")).collect(),
        repeats.select("timestamp", repeats=pl.lit(1, pl.UInt32)),
    )


def merge_exports(copies: pl.LazyFrame) -> pl.LazyFrame:
    """The most faithful body, the fullest usage, and of every other field the first that is known."""
    known_counts = pl.sum_horizontal(pl.col(INPUT_COUNTS).is_not_null().cast(pl.Int8))
    labels = [name for name in REQUESTS if name not in {"call_key", "failed", "output_parts", *PLACE, *BODY, *USAGE}]
    # Ties go by the values themselves, so that neither the order of the files nor the time of reading matters.
    ties = ["log_format", *labels, *INPUT_COUNTS, "settings", "parts", "sequence"]
    return (
        copies.with_columns(pl.col("provider", "model").replace("unknown", None), known_counts=known_counts)
        .sort("failed", FIDELITY_RANK, -pl.col("parts").list.len().cast(pl.Int64), *ties, nulls_last=True)
        .group_by("call_key", maintain_order=True)
        .agg(
            pl.col("failed", *PLACE, *BODY).first(),
            pl.col(USAGE).get(pl.col("known_counts").arg_max()),
            pl.col(labels).drop_nulls().first(),
            pl.col("output_parts").get(pl.col("output_parts").list.len().fill_null(0).arg_max()),
        )
        .with_columns(pl.col("provider", "model").fill_null("unknown"))
        .select(list(REQUESTS))
    )


def _content() -> pl.Expr:
    return pl.struct(name for name in REQUESTS if name not in PLACE).hash()
