"""The store as the analysis sees it: the union of its commits, with each call once."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path

import polars as pl

from pipeline.errors import CacheleakError
from pipeline.formats.links import LINKS
from pipeline.result import Coverage, Result
from pipeline.store import pruning
from pipeline.store.commits import (
    PROBLEMS_SHOWN,
    Commit,
    DataFile,
    Table,
    covers,
    overlap,
    retired_origins,
    standing_troubles,
    trouble_within,
)
from pipeline.store.duplicates import Distinct, distinct_requests
from pipeline.store.folder import StoreFolder, scan
from pipeline.store.lookup import likeliest_first, search
from pipeline.store.results import LoadedOnUse, Results, Saved, was_asked_for
from pipeline.store.schema import BLOCKS, OUTCOMES, REQUESTS
from pipeline.store.texts import TEXTS, Texts
from pipeline.window import Window

_SAMPLED_CHARS = 1 << 16


class Store:
    """It keeps to the commits that it first sees, pickled too, so that all the shards of one analysis agree."""

    def __init__(self, address: str | Path) -> None:
        self.folder = StoreFolder(address)
        self.address = self.folder.address
        self._results = Results(self.folder)

    @cached_property
    def commits(self) -> list[Commit]:
        return self.folder.commits()

    def refresh(self) -> None:
        self.commits = self.folder.commits()

    def days(self) -> list[date]:
        return sorted({file.day for file in self.files("requests") if file.day})

    def files(self, table: Table, window: Window | None = None, undated: bool = False) -> list[DataFile]:
        files = [file for commit in self.commits for file in commit.files if file.table == table]
        days = {day for day in {file.day for file in files} if covers(window or Window(), day) or (undated and not day)}
        return [file for file in files if file.day in days]

    def scan_requests(self, window: Window) -> pl.LazyFrame:
        """Failed calls are included. Calls with no time are, if the window is open on both sides."""
        days = [day.requests for day in self._distinct(window)]
        return pl.concat(days or [pl.LazyFrame(schema=REQUESTS)]).filter(within(window))

    def blocks(self, window: Window, parts: pl.Series) -> pl.DataFrame:
        batches = likeliest_first(self.files("blocks", window, undated=True), window)
        tables = (scan(self.folder.local_paths(files), BLOCKS) for files in batches)
        found = pl.concat(rows for _, rows in search(tables, "part", parts)).sort("part", "position")
        # Workers that ingest side by side can each write a part.
        return found.filter(
            pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift()) for key in ("part", "position"))
        )

    def distinct_chars(self, window: Window) -> int:
        """About the length of all the different texts of the window's days, from a sample drawn by length."""
        blocks = scan(self.folder.local_paths(self.files("blocks", window, undated=True)), BLOCKS)
        sample = blocks.filter(pl.col("rendered_hash") % _SAMPLED_CHARS < pl.col("chars")).group_by("rendered_hash")
        lengths = sample.agg(pl.max("chars")).select(pl.col("chars").cast(pl.Int64).clip(_SAMPLED_CHARS).sum())
        return int(lengths.collect(engine="streaming").item())

    def texts(self, window: Window, rendered_hashes: pl.Series) -> Texts:
        """Text that was pruned is missing from it."""
        files = self.files("texts", window, undated=True)

        def opened(batch: Sequence[DataFile]) -> list[tuple[pl.LazyFrame, int]]:
            return [(scan([path], TEXTS), file.rows) for file in batch for path in self.folder.local_paths([file])]

        for _ in files:
            with suppress(FileNotFoundError):  # one was pruned meanwhile
                return Texts(map(opened, likeliest_first(files, window)), rendered_hashes)
        return Texts([[]], rendered_hashes)

    def links(self, window: Window) -> pl.LazyFrame:
        """A trace's first spans may be from the day before its calls."""
        start = window.start - timedelta(days=1) if window.start and window.start.year > 1 else None
        return scan(self.folder.local_paths(self.files("links", Window(start, window.end), undated=True)), LINKS)

    def coverage(self, window: Window) -> Coverage:
        """What ingest knows: bad, repeated and late records, and the files that it could not use."""
        coverage = trouble_within(window, standing_troubles(self.commits))
        del coverage.problems[PROBLEMS_SHOWN:], coverage.skipped_files[PROBLEMS_SHOWN:]
        coverage.duplicate_records = sum(day.repeats.filter(within(window)).height for day in self._distinct(window))
        # Late calls are reported both for the window that they belong to and for the one that brought them.
        coverage.late_records = sum(
            calls
            for commit in self.commits
            for analysed, calls in commit.late
            if overlap(window, analysed) or overlap(window, commit.period)
        )
        return coverage

    def save_result(self, result: Result, outcomes: pl.LazyFrame) -> None:
        files = set(self.files("requests", result.window))
        seen = [commit.name for commit in self.commits if not files.isdisjoint(commit.files)]
        self._results.save(Saved(result, seen), outcomes)

    def latest_result(self) -> Result | None:
        """The one saved last."""
        self.commits  # noqa: B018 (refuses a newer format)
        files = self._results.all()
        return self._results.load(files[-1]).result if files else None

    def outcomes(self, result: Result) -> pl.LazyFrame:
        if file := self._results.current().get(result.window):
            return self._results.outcomes(file)
        if result.totals.requests:
            raise CacheleakError(f"The store at {self.address} lacks this analysis. Run `cacheleak analyze`.")
        return pl.LazyFrame(schema=OUTCOMES)

    def results(self, before: datetime | None = None, since: datetime | None = None) -> Sequence[Result]:
        """Those whose window starts from `since` and before `before`, earliest first."""
        files = [
            file
            for window, file in self._results.current().items()
            if window.start and (not before or window.start < before) and (not since or window.start >= since)
        ]
        return LoadedOnUse(self._results, sorted(files, key=lambda file: file.stem))

    def analysed_windows(self) -> list[Window]:
        return [window for window in self._results.current() if was_asked_for(window)]

    def stale_windows(self) -> list[Window]:
        """Those that have had late calls since they were analysed, earliest first."""
        current = self._results.current()
        late: dict[Window, set[str]] = {}
        for commit in self.commits:
            for window, _ in commit.late:
                late.setdefault(window, set()).add(commit.name)
        stale = [w for w, names in late.items() if w in current and names - self._results.commits_seen(current[w])]
        # Without its text, a new analysis would find less than the saved one did.
        stale = [window for window in stale if not self.folder.any_pruned(self.files("texts", window))]
        return sorted(stale, key=lambda window: current[window].stem)

    def prune(self, before: date, dry_run: bool = False) -> pruning.Pruned:
        self.refresh()
        return pruning.prune(self.folder, before, dry_run)

    def _distinct(self, window: Window) -> list[Distinct]:
        by_day: dict[date, list[DataFile]] = {}
        for file in self.files("requests", window):
            by_day.setdefault(file.day or date.max, []).append(file)
        retired = retired_origins(self.commits)
        return [distinct_requests(tuple(self.folder.local_paths(by_day[day])), retired) for day in sorted(by_day)]


def within(window: Window) -> pl.Expr:
    inside = pl.lit(True)
    if window.start:
        inside &= pl.col("timestamp") >= window.start.astimezone(UTC)
    if window.end:
        inside &= pl.col("timestamp") < window.end.astimezone(UTC)
    return inside


def span_of(requests: pl.DataFrame) -> Window:
    first, last = requests.select(first=pl.min("timestamp"), last=pl.max("timestamp")).row(0)
    return Window(first, last and last + timedelta(microseconds=1))
