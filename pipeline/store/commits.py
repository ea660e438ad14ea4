"""Commits: each ingest ends by writing one, and nothing that it wrote counts until then."""

import os
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import msgspec

from pipeline.result import Coverage, Problem
from pipeline.window import Window

Table = Literal["requests", "blocks", "texts", "links", "checkpoints"]

UNDATED = "undated"
PROBLEMS_SHOWN = 20
MINUTE_US = 60_000_000


class DataFile(msgspec.Struct, frozen=True):
    table: Table
    day: date | None
    path: str  # from the folder of the format version
    rows: int
    checksum: str
    span: Window = Window()  # of the requests that were written with it


class Trouble(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What went wrong in one reading of one log. A bad record takes the time of the call before it."""

    log: str  # see `Checkpoint.log`
    source: str
    offset: int  # where the reading began
    rejected: list[tuple[int | None, int]] = []  # minutes since the epoch, and records
    examples: list[tuple[int | None, int | None, str]] = []  # minute, line and cause
    verdict: Literal["unreadable", "skipped"] | None = None  # on the whole file


class Commit(msgspec.Struct, kw_only=True, omit_defaults=True):
    name: str  # sorts by time
    written: datetime
    period: Window  # what the ingest was for, to which trouble with no time belongs
    files: list[DataFile] = []
    folders: tuple[str, str] | None = None  # the first and last that its checkpoints cover
    troubles: list[Trouble] = []
    reread: dict[str, int] = {}  # logs, and the offset from which their earlier trouble no longer stands
    relabelled: list[tuple[str, str]] = []  # origins whose rows were read again with other settings, and their heirs
    late: list[tuple[Window, int]] = []  # analysed windows, and the calls that it added to them


def unique_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{os.urandom(6).hex()}"


def day_folder(day: date | None) -> str:
    return f"days/{day or UNDATED}"


def covers(window: Window, day: date | None) -> bool:
    """Calls with no time belong only to a window that is open on both sides."""
    if day is None:
        return window == Window()
    start = datetime(day.year, day.month, day.day, tzinfo=UTC)
    return overlap(window, Window(start, start + timedelta(days=1) if day < date.max else None))


def overlap(one: Window, other: Window) -> bool:
    return all(
        not (first.start and second.end) or first.start < second.end for first, second in ((one, other), (other, one))
    )


def retired_origins(commits: Iterable[Commit]) -> frozenset[int]:
    retired: set[str] = set()
    for commit in commits:
        retired |= {old for old, _ in commit.relabelled}
        retired -= {new for _, new in commit.relabelled}
    return frozenset(int(origin, 16) for origin in retired)


def standing_troubles(commits: Iterable[Commit]) -> list[tuple[Window, Trouble]]:
    """Those that no later reading has replaced, each with its commit's period."""
    by_log: dict[str, list[tuple[Window, Trouble]]] = {}
    for commit in commits:
        for log, offset in commit.reread.items():
            by_log[log] = [earlier for earlier in by_log.get(log, []) if earlier[1].offset < offset]
        for trouble in commit.troubles:
            by_log.setdefault(trouble.log, []).append((commit.period, trouble))
    return [trouble for troubles in by_log.values() for trouble in troubles]


def trouble_within(window: Window, troubles: Iterable[tuple[Window, Trouble]]) -> Coverage:
    """Its lists are whole, for the caller to cut."""
    first = window.start.timestamp() // 60 if window.start else float("-inf")
    end = window.end.timestamp() / 60 if window.end else float("inf")
    coverage = Coverage()
    for period, trouble in sorted(troubles, key=lambda pair: (pair[1].source, pair[1].offset)):
        timeless = overlap(window, period)
        coverage.rejected_records += sum(
            records for minute, records in trouble.rejected if (timeless if minute is None else first <= minute < end)
        )
        coverage.problems += [
            Problem(source=trouble.source, line=line, cause=cause)
            for minute, line, cause in trouble.examples
            if (timeless if minute is None else first <= minute < end)
        ]
        coverage.unreadable_files += timeless and trouble.verdict == "unreadable"
        if timeless and trouble.verdict == "skipped":
            coverage.skipped_files.append(trouble.source)
    return coverage
