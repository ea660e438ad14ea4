"""Ingest: list the sources, read what is new in shards, and make it visible with one commit."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate, groupby

import msgspec
import polars as pl
from xxhash import xxh3_64_intdigest

from pipeline.errors import CacheleakError
from pipeline.executors import Progress, run_shards, runs_here, worker_count
from pipeline.formats.filters import log_filters
from pipeline.formats.reader import Reader
from pipeline.formats.registry import is_attachment
from pipeline.ingest.ledger import Ledger, storable
from pipeline.ingest.reading import Piece, Surroundings
from pipeline.ingest.resume import is_unchanged
from pipeline.ingest.shards import Shard, ShardOutcome, cost, read_shard, share_out
from pipeline.ingest.sources import list_files
from pipeline.ingest.summary import IngestSummary, too_many_unreadable
from pipeline.settings import Settings
from pipeline.store.checkpoints import checkpoint_frame, checkpoints_of, load_checkpoints, standing_readings
from pipeline.store.commits import PROBLEMS_SHOWN, Commit, covers, standing_troubles, trouble_within, unique_name
from pipeline.store.files import Entry, full_address
from pipeline.store.late import late_calls
from pipeline.store.store import Store
from pipeline.window import Window

STAGE = "Reading logs"
REPORT_FILES = r"/(?:report\.(?:html|json)|requests\.parquet|summary\.md|metrics\.prom|email[^/]*\.eml)"
ROTATIONS_REMEMBERED = 10_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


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
    reports = re.compile(re.escape(full_address(settings.out)) + REPORT_FILES)
    listed = [entry for entry in list_files(sources, window, store.address) if not reports.fullmatch(entry.address)]
    attachments = {entry.name: entry.address for entry in listed if is_attachment(entry.address)}
    logs = {storable(entry.address): entry for entry in listed if not (attachments and is_attachment(entry.address))}
    history = load_checkpoints(store.folder, store.commits, {source.rpartition("/")[0] for source in logs})
    recent = checkpoints_of(history.tail(ROTATIONS_REMEMBERED))
    surroundings = Surroundings(_recipe(settings), {known.fingerprint: known for known in recent}, attachments)
    changed = _changed(logs, history, surroundings.recipe)

    troubled = {trouble.log for _, trouble in standing_troubles(store.commits)}
    ledger = Ledger(surroundings.recipe, troubled, only_file=len(logs) == 1)
    commit = Commit(name=unique_name(), written=datetime.now(UTC), period=window)
    try:
        work = Shard(changed, store, commit.name, settings, surroundings)
        read = [
            (piece, reading)
            for shard, outcome in _read(work, executor, progress, commit)
            for piece, reading in zip(shard.pieces, outcome.readings, strict=True)
        ]
        for _, pairs in groupby(read, key=lambda pair: pair[0].entry):
            pieces, readings = zip(*pairs, strict=True)
            ledger.enter(pieces[0], readings)
        new = checkpoint_frame(ledger.checkpoints)
        if changed:
            _complete(commit, ledger, new, store)
            store.folder.write_commit(commit)
    except BaseException:
        with suppress(OSError, CacheleakError):
            store.folder.discard(commit.name)
        raise
    store.refresh()
    return _summary(commit, store, logs, changed, pl.concat([history, new]), new, window)


def _recipe(settings: Settings) -> int:
    """A log that was read under other values of these settings is read again."""
    filters = log_filters(settings.include), log_filters(settings.exclude)
    used = settings.format, settings.agent, settings.route, settings.formats, filters
    return xxh3_64_intdigest(msgspec.json.encode(used))


def _changed(logs: dict[str, Entry], history: pl.DataFrame, recipe: int) -> list[Piece]:
    latest = {known.source: known for known in checkpoints_of(history.unique(["folder", "name"], keep="last"))}
    return [
        Piece(entry, previous)
        for source, entry in logs.items()
        if not ((previous := latest.get(source)) and previous.recipe == recipe and is_unchanged(entry, previous))
    ]


def _read(
    work: Shard, executor: Executor | None, progress: Progress | None, commit: Commit
) -> Iterator[tuple[Shard, ShardOutcome]]:
    pipes = [piece for piece in work.pieces if piece.entry.kind == "pipe"]
    files = [piece for piece in work.pieces if piece.entry.kind != "pipe"]
    shards = [work._replace(pieces=pieces) for pieces in share_out(files, worker_count(executor), work.surroundings)]
    ends = list(accumulate(sum(map(cost, shard.pieces)) for shard in shards))
    report = progress or (lambda stage, done, total: None)
    if runs_here(executor, len(shards)):
        outcomes = (read_shard(shard, lambda done: report(STAGE, min(done, ends[-1]), ends[-1])) for shard in shards)
    else:
        outcomes = (outcome for outcome in run_shards(executor, read_shard, shards))
    if shards:
        report(STAGE, 0, ends[-1])
    for shard, end, outcome in zip(shards, ends, outcomes, strict=True):
        report(STAGE, end, ends[-1])
        commit.files += outcome.files
        yield shard, outcome
    if pipes:
        # No other process can read them.
        shard = work._replace(pieces=pipes)
        outcome = read_shard(shard)
        commit.files += outcome.files
        yield shard, outcome


def _complete(commit: Commit, ledger: Ledger, checkpoints: pl.DataFrame, store: Store) -> None:
    commit.troubles, commit.reread, commit.relabelled = ledger.troubles, ledger.reread, ledger.relabelled
    commit.late = late_calls(store, commit)
    commit.folders = checkpoints.select(pl.min("folder"), last=pl.max("folder")).row(0)
    commit.files.append(store.folder.write_table("checkpoints", None, checkpoints, commit.name))
    if not (commit.period.start and commit.period.end):
        first_us, last_us = checkpoints.select(pl.min("first_us"), pl.max("last_us")).row(0)
        if first_us is None:
            commit.period = Window(commit.written - timedelta(days=1), commit.written)
        else:
            commit.period = Window(*(EPOCH + timedelta(microseconds=time) for time in (first_us, last_us + 1)))


def _summary(
    commit: Commit,
    store: Store,
    logs: dict[str, Entry],
    changed: list[Piece],
    history: pl.DataFrame,
    new: pl.DataFrame,
    window: Window,
) -> IngestSummary:
    source = pl.format("{}/{}", "folder", "name").replace("/-", "-")
    listed = history.unique(["folder", "name"], keep="last").filter(source.is_in(list(logs)))
    readings = standing_readings(history.filter(pl.col("log").is_in(listed["log"].implode())))
    trouble = trouble_within(Window(), [(commit.period, trouble) for trouble in commit.troubles])
    days = sorted({file.day for file in commit.files if file.table == "requests" and file.day})
    summary = IngestSummary(
        files_read=len(changed) - len(trouble.skipped_files),
        files_unchanged=len(logs) - len(changed),
        bytes_read=sum(piece.entry.size for piece in changed),
        calls=int(new["calls"].sum()),
        rejected_records=trouble.rejected_records,
        late_records=sum(calls for _, calls in commit.late),
        unreadable_files=trouble.unreadable_files,
        skipped_files=trouble.skipped_files,
        problems=trouble.problems[:PROBLEMS_SHOWN],
        days=days,
        late_days=[day for day in days if any(covers(analysed, day) for analysed, _ in commit.late)],
        found_requests=bool(readings["calls"].sum()),
    )
    if excess := too_many_unreadable(readings, new, window):
        names = {f"{log:x}" for log in listed["log"]}
        standing = [pair for pair in standing_troubles(store.commits) if pair[1].log in names]
        problems = trouble_within(window, standing).problems or trouble_within(Window(), standing).problems
        first = "".join(
            f" (first: {p.source}{f', line {p.line:,}' if p.line else ''}: {p.cause})" for p in problems[:1]
        )
        summary.too_many_unreadable = f"{excess}{first}. Run `cacheleak inspect` on the source to see what it holds."
    return summary
