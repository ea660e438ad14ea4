"""Analyses one window of the store and keeps the result there."""

from collections.abc import Hashable
from concurrent.futures import Executor
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from pipeline.analysis.diagnosis import diagnose, load
from pipeline.analysis.history import compare_with_history
from pipeline.analysis.outcomes import ShardResult, tabulate_shard
from pipeline.analysis.planning import WARM_UP, Shares, Slice, number_groups, plan
from pipeline.analysis.rulings import Rulings, best_for_all, none_that_loses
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


class _Task(NamedTuple):
    requests: pl.DataFrame
    store: Store
    settings: Settings
    log_seconds: float
    period: timedelta
    ruling: Hashable = None


def analyze(
    store: Store, window: Window, settings: Settings, executor: Executor | None = None, progress: Progress | None = None
) -> Result:
    warm = Window(window.start - WARM_UP if window.start and window.start.year > 1 else None, window.end)
    requests = label_groups(store.scan_requests(warm), store, warm, settings).with_columns(counted=within(window))
    with TemporaryDirectory(prefix="cacheleak-") as scratch:
        served, labels, failed = number_groups(requests)
        first, last = labels.select(pl.min("first"), pl.max("last")).row(0)
        closed = Window(window.start or first, window.end or (last and last + timedelta(microseconds=1)))
        result = Result(
            window=closed,
            totals=Figures(),
            coverage=replace(store.coverage(window), failed_requests=failed),
            price_data=price_data_version(),
            include=settings.include,
            exclude=settings.exclude,
        )
        slices = plan(served, store.distinct_chars(warm))
        log_seconds = (last - first).total_seconds() if first else 0.0
        task = _Task(pl.DataFrame(), store, settings, log_seconds, _period(first, last))
        results = _analyse_slices(task, served, slices, Path(scratch), executor, progress)
        outcomes = [pl.scan_parquet(Path(scratch, f"outcomes-{number}"), glob=False) for number in range(len(slices))]
        if results:
            _add_up(result, results, labels.drop("first", "last"))

        start = closed.start
        earlier = store.results(start, start - HISTORY) if start and start.year > 1 else []
        result = compare_with_history(result, earlier, settings.mute)
        store.save_result(result, pl.concat([pl.LazyFrame(schema=OUTCOMES), *outcomes]))
    return result


def _analyse_slices(
    task: _Task,
    served: pl.LazyFrame,
    slices: list[Slice],
    scratch: Path,
    executor: Executor | None,
    progress: Progress | None,
) -> list[ShardResult]:
    """Leaves each slice's outcomes in `scratch`."""
    results: dict[int, ShardResult] = {}
    shares = Shares(served, slices, task.store, scratch / "requests")

    def run(rulings: Rulings) -> list[ShardResult]:
        numbers = sorted(rulings)
        tasks = (task._replace(requests=rows, ruling=rulings[number]) for number, rows in shares.of(numbers))
        outcomes = run_shards(executor, _analyse_shard, tasks, len(numbers))
        for count, (number, (result, table)) in enumerate(zip(numbers, outcomes, strict=True), 1):
            results[number] = result
            (scratch / f"outcomes-{number}").write_bytes(table)
            if progress:
                progress("Analysing", count, len(numbers))
        return list(results.values())

    freely = run(dict.fromkeys(range(len(slices))))
    alike = run(best_for_all(slices, freely))
    return run(none_that_loses(slices, alike))


def _analyse_shard(task: _Task) -> tuple[ShardResult, bytes]:
    shard, baseline = load(task.requests, task.store, task.settings)
    return tabulate_shard(diagnose(shard, baseline, task.settings, task.log_seconds, task.ruling), task.period)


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
