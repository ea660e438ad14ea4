"""Ingest: list the sources, read what is new in shards, and make it visible with one commit."""

import re
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import groupby

import msgspec
import polars as pl
from xxhash import xxh3_64_intdigest

from pipeline.errors import CacheleakError
from pipeline.executors import Progress
from pipeline.formats.filters import log_filters
from pipeline.formats.reader import Reader
from pipeline.formats.registry import is_attachment
from pipeline.ingest.ledger import Ledger, storable
from pipeline.ingest.reading import Piece, Surroundings
from pipeline.ingest.shards import Shard, read_in_shards, without_collector
from pipeline.ingest.sources import list_files
from pipeline.ingest.summary import IngestSummary, judge_sources, summarise
from pipeline.settings import Settings
from pipeline.store.checkpoints import (
    CHECKPOINTS,
    checkpoint_frame,
    checkpoints_of,
    latest_checkpoints,
    load_checkpoints,
)
from pipeline.store.commits import Commit, standing_troubles, unique_name
from pipeline.store.files import Entry, full_address
from pipeline.store.late import late_calls
from pipeline.store.store import Store
from pipeline.window import Window

REPORT_FILES = r"/(?:report\.(?:html|json)|requests\.parquet|summary\.md|metrics\.prom|email[^/]*\.eml)"
ROTATIONS_REMEMBERED = 10_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@without_collector()
def ingest(
    sources: Sequence[str],
    store: Store,
    settings: Settings,
    window: Window | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> IngestSummary:
    """The window only picks date folders: every call in a file that is read is stored."""
    window = window or Window()
    Reader(settings)  # refuses bad settings before any work is done
    store.refresh()
    logs, attachments = _list(sources, window, store, settings)
    listing = _listing(logs)
    history = load_checkpoints(store.folder, store.commits, set(listing["folder"].unique()))
    recipe = _recipe(settings)
    changed = _changed(logs, latest_checkpoints(listing, history), recipe)

    commit = Commit(name=unique_name(), written=datetime.now(UTC), period=window)
    new = CHECKPOINTS.to_frame()
    if changed:
        others = {known.fingerprint: known for known in checkpoints_of(history.tail(ROTATIONS_REMEMBERED))}
        work = Shard(changed, store, commit.name, settings, Surroundings(recipe, others, attachments))
        try:
            new = _read_and_commit(work, commit, len(logs) == 1, executor, progress)
        except BaseException:
            with suppress(OSError, CacheleakError):
                store.folder.discard(commit.name)
            raise
        store.refresh()

    summary = summarise(commit, new, len(logs), sum(piece.entry.size for piece in changed))
    history = pl.concat([history, new])
    judge_sources(summary, latest_checkpoints(listing, history)["log"], history, new, window, store.commits)
    return summary


def _list(
    sources: Sequence[str], window: Window, store: Store, settings: Settings
) -> tuple[list[Entry], dict[str, str]]:
    """The logs, and the addresses of the bodies that are kept beside them."""
    report = re.compile(re.escape(full_address(settings.out)) + REPORT_FILES)
    logs, attachments = [], {}
    for entry in list_files(sources, window, leave_out=store.address):
        if is_attachment(entry.address):
            attachments[entry.name] = entry.address
        elif not report.fullmatch(entry.address):
            logs.append(entry)
    return logs, attachments


def _listing(logs: Sequence[Entry]) -> pl.DataFrame:
    places = [storable(entry.address).rpartition("/") for entry in logs]
    return pl.DataFrame(
        [
            pl.Series("folder", [place[0] for place in places], pl.String),
            pl.Series("name", [place[2] for place in places], pl.String),
            pl.Series("listed_size", [entry.size for entry in logs], pl.Int64),
            pl.Series("listed_ns", [entry.modified_ns for entry in logs], pl.Int64),
        ]
    ).with_row_index("listed")


def _recipe(settings: Settings) -> int:
    """A log that was read under other values of these settings is read again."""
    filters = log_filters(settings.include), log_filters(settings.exclude)
    used = settings.format, settings.agent, settings.route, settings.formats, filters
    return xxh3_64_intdigest(msgspec.json.encode(used))


def _changed(logs: Sequence[Entry], latest: pl.DataFrame, recipe: int) -> list[Piece]:
    same = (pl.col("size") == pl.col("listed_size")) & (pl.col("modified_ns") == pl.col("listed_ns"))
    same &= pl.col("recipe") == recipe
    unchanged, changed = set(latest.filter(same)["listed"].to_list()), latest.filter(~same)
    previous = dict(zip(changed["listed"], checkpoints_of(changed), strict=True))
    return [Piece(entry, previous.get(number)) for number, entry in enumerate(logs) if number not in unchanged]


def _read_and_commit(
    work: Shard, commit: Commit, only_file: bool, executor: Executor | None, progress: Progress | None
) -> pl.DataFrame:
    """Gives the new checkpoints."""
    store = work.store
    troubled = {trouble.log for _, trouble in standing_troubles(store.commits)}
    ledger = Ledger(work.surroundings.recipe, troubled, only_file)
    pieces, outcome = read_in_shards(work, executor, progress)
    for _, group in groupby(zip(pieces, outcome.readings, strict=True), key=lambda pair: pair[0].entry.address):
        pairs = list(group)
        ledger.enter(pairs[0][0], [reading for _, reading in pairs])

    checkpoints = checkpoint_frame(ledger.checkpoints)
    commit.files = [*outcome.files, store.folder.write_table("checkpoints", None, checkpoints, commit.name)]
    commit.folders = checkpoints.select(pl.min("folder"), last=pl.max("folder")).row(0)
    commit.troubles, commit.reread, commit.relabelled = ledger.troubles, ledger.reread, ledger.relabelled
    commit.late = late_calls(store, commit)
    if not (commit.period.start and commit.period.end):
        commit.period = _span(checkpoints) or Window(commit.written - timedelta(days=1), commit.written)
    store.folder.write_commit(commit)
    return checkpoints


def _span(checkpoints: pl.DataFrame) -> Window | None:
    first_us, last_us = checkpoints.select(pl.min("first_us"), pl.max("last_us")).row(0)
    if first_us is None:
        return None
    return Window(EPOCH + timedelta(microseconds=first_us), EPOCH + timedelta(microseconds=last_us + 1))
