"""What an ingest did, and whether too much of its sources was unreadable to trust a report on them."""

from collections.abc import Sequence
from datetime import date

import msgspec
import polars as pl

from pipeline.result import Problem
from pipeline.store.checkpoints import standing_readings
from pipeline.store.commits import PROBLEMS_SHOWN, Commit, covers, standing_troubles, trouble_within
from pipeline.window import Window

TOLERATED_SHARE = 0.1
# Enough for one night's logs to be judged alone, however many sound nights lie beside them.
ENOUGH_RECORDS, ENOUGH_FILES = 100, 10


class IngestSummary(msgspec.Struct, kw_only=True):
    """The counts are of what this run read. The last two fields are of the sources, whenever they were read."""

    files_read: int = 0
    files_unchanged: int = 0
    bytes_read: int = 0  # as stored, before unpacking
    calls: int = 0  # duplicates included
    rejected_records: int = 0
    late_records: int = 0
    unreadable_files: int = 0
    skipped_files: list[str] = []
    problems: list[Problem] = []  # the first few
    days: list[date] = []
    late_days: list[date] = []
    too_many_unreadable: str | None = None  # how many, and the first
    found_requests: bool = False


def summarise(commit: Commit, checkpoints: pl.DataFrame, files_listed: int, bytes_read: int) -> IngestSummary:
    trouble = trouble_within(Window(), [(commit.period, trouble) for trouble in commit.troubles])
    days = sorted({file.day for file in commit.files if file.table == "requests" and file.day})
    return IngestSummary(
        files_read=checkpoints.height - len(trouble.skipped_files),
        files_unchanged=files_listed - checkpoints.height,
        bytes_read=bytes_read,
        calls=int(checkpoints["calls"].sum()),
        rejected_records=trouble.rejected_records,
        late_records=sum(calls for _, calls in commit.late),
        unreadable_files=trouble.unreadable_files,
        skipped_files=trouble.skipped_files,
        problems=trouble.problems[:PROBLEMS_SHOWN],
        days=days,
        late_days=[day for day in days if any(covers(analysed, day) for analysed, _ in commit.late)],
    )


def judge_sources(
    summary: IngestSummary,
    logs: pl.Series,
    history: pl.DataFrame,
    new: pl.DataFrame,
    window: Window,
    commits: Sequence[Commit],
) -> None:
    """By every reading of the listed logs, and not only the new ones, so that a rerun comes to the same verdict."""
    readings = standing_readings(history.filter(pl.col("log").is_in(logs.implode())))
    summary.found_requests = bool(readings["calls"].sum())
    relevant = _may_hold(window)
    excess = _excess(readings.filter(relevant), 0, 0) or _excess(new.filter(relevant), ENOUGH_RECORDS, ENOUGH_FILES)
    if excess:
        names = {f"{log:x}" for log in logs}
        troubles = [(period, trouble) for period, trouble in standing_troubles(commits) if trouble.log in names]
        for first in (trouble_within(window, troubles).problems or trouble_within(Window(), troubles).problems)[:1]:
            excess += f" (first: {first})"
        summary.too_many_unreadable = excess


def _may_hold(window: Window) -> pl.Expr:
    """Whether a reading can have calls of the window. A file has none from after it was last written."""
    relevant = pl.lit(True)
    if window.start:
        latest_us = pl.coalesce("last_us", pl.col("modified_ns").replace(0, None) // 1000)
        relevant &= (latest_us >= window.start.timestamp() * 1e6).fill_null(True)
    if window.end:
        relevant &= (pl.col("first_us") < window.end.timestamp() * 1e6).fill_null(True)
    return relevant


def _excess(readings: pl.DataFrame, least_records: int, least_files: int) -> str | None:
    rejected, sound, unreadable, logs = readings.select(
        (pl.col("rejected_records") + pl.col("unfinished_records")).sum(),
        pl.col("sound_records").sum(),
        pl.col("log").filter("unreadable").n_unique().alias("unreadable"),
        pl.col("log").filter(pl.col("unreadable") | (pl.col("sound_records") > 0)).n_unique(),
    ).row(0)
    for bad, total, least, what in (
        (rejected, rejected + sound, least_records, "records"),
        (unreadable, logs, least_files, "log files"),
    ):
        if total >= least and bad > total * TOLERATED_SHARE:
            return f"{bad:,} of {total:,} {what} could not be read"
    return None
