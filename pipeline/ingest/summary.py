"""What an ingest did, and whether too much of its sources was unreadable to trust a report on them."""

from datetime import date

import msgspec
import polars as pl

from pipeline.result import Problem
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
    too_many_unreadable: str | None = None  # the message
    found_requests: bool = False


def too_many_unreadable(readings: pl.DataFrame, new: pl.DataFrame, window: Window) -> str | None:
    """`readings` are all those of the listed files, so that a rerun comes to the same verdict. `new` are this run's."""
    relevant = pl.lit(True)
    if window.start:
        # A file with no readable time can hold nothing from after it was last written.
        latest = pl.coalesce("last_us", pl.col("modified_ns") // 1000)
        relevant &= (latest >= window.start.timestamp() * 1e6) | (pl.col("modified_ns") == 0)
    if window.end:
        relevant &= pl.col("first_us").fill_null(0) < window.end.timestamp() * 1e6
    return _excess(readings.filter(relevant), 0, 0) or _excess(new.filter(relevant), ENOUGH_RECORDS, ENOUGH_FILES)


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
