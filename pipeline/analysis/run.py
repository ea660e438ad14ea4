"""Analyses one window of the store and keeps the result there."""

import io
from concurrent.futures import Executor
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl

from pipeline.analysis.diagnosis import diagnose, load
from pipeline.analysis.history import compare_with_history
from pipeline.analysis.outcomes import ShardResult, tabulate_shard
from pipeline.analysis.planning import WARM_UP, Slice, plan, sizes_of
from pipeline.analysis.summary import agreement_by_provider, spend_by_model, summarise_groups
from pipeline.executors import Progress, run_shards
from pipeline.formats.registry import capture_advice
from pipeline.grouping.labels import label_groups
from pipeline.providers.prices import price_data_version
from pipeline.result import Coverage, Figures, Result, add_up
from pipeline.settings import Settings
from pipeline.store.schema import OUTCOMES
from pipeline.store.store import Store, within
from pipeline.window import Window

HISTORY = timedelta(days=30)
_PERIODS = [timedelta(minutes=minutes) for minutes in (1, 5, 10, 15, 30, 60, 180, 360, 1440, 7 * 1440)]
_MOST_PERIODS = 32
_TIME_ORDER = ("timestamp", "sequence", "call_key")


class _Task(NamedTuple):
    requests: pl.DataFrame
    store: Store
    window: Window
    settings: Settings
    log_seconds: float
    period: timedelta


def analyze(
    store: Store, window: Window, settings: Settings, executor: Executor | None = None, progress: Progress | None = None
) -> Result:
    warm = Window(window.start - WARM_UP if window.start and window.start.year > 1 else None, window.end)
    requests = label_groups(store.scan_requests(warm), store, warm, settings).with_columns(counted=within(window))
    coverage = store.coverage(window)
    with TemporaryDirectory(prefix="cacheleak-") as scratch:
        # Labelling and merging are done once; each shard then reads only its own rows.
        labelled = Path(scratch, "requests.parquet")
        requests.sink_parquet(labelled, compression="lz4")
        requests = pl.scan_parquet(labelled, glob=False)
        coverage.failed_requests = requests.select((pl.col("failed") & pl.col("counted")).sum()).collect().item()
        served = requests.filter(~pl.col("failed"))
        labels = served.filter("counted").select("agent", "route").unique().sort("agent", "route").collect()
        labels = labels.with_row_index("group").cast({"group": pl.Int64})
        first, last = (
            served.filter("counted").select(first=pl.min("timestamp"), last=pl.max("timestamp")).collect().row(0)
        )
        closed = Window(window.start or first, window.end or (last and last + timedelta(microseconds=1)))
        result = Result(window=closed, totals=Figures(), coverage=coverage, price_data=price_data_version())
        results: list[ShardResult] = []
        if labels.height:
            served = served.join(labels.lazy(), on=("agent", "route"))
            slices = _slices(served, store, warm)
            log_seconds = (last - first).total_seconds() if first else 0.0
            tasks = (
                _Task(_requests_of(served, piece), store, warm, settings, log_seconds, _period(first, last))
                for piece in slices
            )
            for done in run_shards(executor, _analyse_shard, tasks, len(slices)):
                results.append(done)
                if progress:
                    progress("Analysing", len(results), len(slices))
            _add_up(result, results, labels)

    earlier = store.results(closed.start, closed.start - HISTORY) if closed.start and closed.start.year > 1 else []
    result = compare_with_history(result, earlier, settings.mute)
    outcomes = [pl.scan_parquet(io.BytesIO(done.outcomes)) for done in results]
    store.save_result(result, pl.concat(outcomes or [pl.LazyFrame(schema=OUTCOMES)]))
    return result


def _slices(served: pl.LazyFrame, store: Store, window: Window) -> list[Slice]:
    head = pl.col("parts").list.first().fill_null(0)
    sizes = sizes_of(served).sort(_TIME_ORDER).select("group", "size", head=head).collect()
    return plan(sizes, store.distinct_chars(window))


def _requests_of(served: pl.LazyFrame, piece: Slice) -> pl.DataFrame:
    requests = served.filter(pl.col("group").is_in(piece.groups))
    if piece.end is None:
        return requests.collect()
    keys = requests.select(_TIME_ORDER).sort(_TIME_ORDER).with_row_index().slice(piece.warm, piece.end - piece.warm)
    keys = keys.select("call_key", own=pl.col("index") >= piece.first)
    return requests.join(keys, on="call_key").with_columns(counted=pl.col("counted") & pl.col("own")).collect()


def _analyse_shard(task: _Task) -> ShardResult:
    shard, baseline = load(task.requests, task.store, task.window, task.settings)
    return tabulate_shard(diagnose(shard, baseline, task.settings, task.log_seconds), task.period)


def _period(first: datetime | None, last: datetime | None) -> timedelta:
    span = last - first if first and last else timedelta()
    return next(
        (period for period in _PERIODS if span / period <= _MOST_PERIODS),
        _PERIODS[-1] * (span // (_PERIODS[-1] * _MOST_PERIODS) + 1),
    )


def _add_up(result: Result, results: list[ShardResult], labels: pl.DataFrame) -> None:
    sums = pl.concat(done.sums for done in results).sort("group", "provider", "model", maintain_order=True)
    result.groups = summarise_groups(results, sums, labels)
    result.totals = add_up(result.groups)
    result.spend, result.agreement = spend_by_model(sums), agreement_by_provider(sums)
    for name in set(Coverage.__struct_fields__) & set(sums.columns):
        setattr(result.coverage, name, sums[name].sum())
    poor_logs = pl.concat(done.poor_logs for done in results).select("log_format", "fidelity").unique()
    result.coverage.advice = sorted({advice for row in poor_logs.iter_rows() if (advice := capture_advice(*row))})
