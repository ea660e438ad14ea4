"""Sharing the files out among workers, and the plain function that each worker runs."""

import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from pipeline.executors import Progress, run_shards, runs_here, worker_count
from pipeline.formats.reader import Reader
from pipeline.ingest.containers import may_be_log
from pipeline.ingest.content import open_content
from pipeline.ingest.reading import Piece, PieceReader, Reading, Surroundings
from pipeline.ingest.resume import find_start
from pipeline.ingest.writer import TableWriter
from pipeline.settings import Settings
from pipeline.store.commits import DataFile
from pipeline.store.files import files_at
from pipeline.store.store import Store

STAGE = "Reading logs"
# Starting a worker costs about as much as reading this. A larger shard than the most would be dear to run again.
LEAST_SHARD_BYTES = 128 << 20
MOST_SHARD_BYTES = 4 << 30
FILE_COST_BYTES = 32 << 10
USUAL_COMPRESSION = 6
FETCHED_WHOLE_BYTES = 2 << 20


class Shard(NamedTuple):
    pieces: list[Piece]
    store: Store
    run: str
    settings: Settings
    surroundings: Surroundings


class ShardOutcome(NamedTuple):
    readings: list[Reading]
    files: list[DataFile]


def read_in_shards(
    work: Shard, executor: Executor | None, progress: Progress | None
) -> tuple[list[Piece], ShardOutcome]:
    """The pieces that the files were read in, and all that came of them."""
    files = [piece for piece in work.pieces if piece.entry.kind != "pipe"]
    pipes = [piece for piece in work.pieces if piece.entry.kind == "pipe"]
    shards = [work._replace(pieces=pieces) for pieces in share_out(files, worker_count(executor), work.surroundings)]
    costs = [sum(map(cost, shard.pieces)) for shard in shards]
    outcomes: list[ShardOutcome] = []

    def report(in_this_shard: int = 0) -> None:
        if progress and shards:
            progress(STAGE, min(sum(costs[: len(outcomes)]) + in_this_shard, sum(costs)), sum(costs))

    report()
    here = runs_here(executor, len(shards))
    for outcome in run_shards(executor, partial(read_shard, on_progress=report) if here else read_shard, shards):
        outcomes.append(outcome)
        report()
    if pipes:  # which no other process can read
        shards.append(work._replace(pieces=pipes))
        outcomes.append(read_shard(shards[-1]))
    return [piece for shard in shards for piece in shard.pieces], ShardOutcome(
        [reading for outcome in outcomes for reading in outcome.readings],
        [file for outcome in outcomes for file in outcome.files],
    )


@contextmanager
def without_collector() -> Iterator[None]:
    """Ingest makes no cycles, and looking for them among all that it holds is a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@without_collector()
def read_shard(shard: Shard, on_progress: Callable[[int], None] | None = None) -> ShardOutcome:
    """`on_progress` is told the bytes of JSON read so far."""
    writer = TableWriter(shard.store, shard.run)
    reader = PieceReader(Reader(shard.settings), writer, shard.surroundings, on_progress)
    # Addresses are in order, which puts any bucket last.
    fetched = files_at(shard.pieces[-1].entry.address).map(_fetch_if_small, shard.pieces)
    readings = list(map(reader.read, shard.pieces, fetched))
    writer.flush()
    return ShardOutcome(readings, writer.files)


def share_out(files: Sequence[Piece], workers: int, surroundings: Surroundings) -> list[list[Piece]]:
    """Shards of about equal cost, in the files' order, which keeps the calls that share blocks together."""
    if workers == 1:
        return [list(files)] if files else []
    files = [_located(file, surroundings) if cost(file) > LEAST_SHARD_BYTES // 4 else file for file in files]
    total = sum(map(cost, files))
    rounds = ceil(total / (workers * MOST_SHARD_BYTES))
    count = max(1, min(workers * rounds, total // LEAST_SHARD_BYTES))
    size = total // count + 1
    shards: list[list[Piece]] = [[] for _ in range(count)]
    done = 0
    for file in files:
        for piece in _split(file, size - done % size, size):
            shards[min(count - 1, (done + cost(piece) // 2) // size)].append(piece)
            done += cost(piece)
    return [shard for shard in shards if shard]


def cost(piece: Piece) -> int:
    """Roughly the bytes of JSON that would take as long."""
    if piece.start:
        return (piece.end_byte or piece.entry.size) - piece.first_byte
    packed = piece.entry.address.lower().endswith((".gz", ".zst", ".zstd", ".parquet"))
    return FILE_COST_BYTES + piece.entry.size * (USUAL_COMPRESSION if packed else 1)


def _located(file: Piece, surroundings: Surroundings) -> Piece:
    """With its start, if it is plain JSON lines and so can be split."""
    try:
        with open_content(file.entry) as content:
            if content.seekable and content.container == "JSON lines" and may_be_log(content, file.entry.address):
                start = find_start(file.entry, content, file.previous, surroundings.others, surroundings.recipe)
                return file._replace(start=start, first_byte=min(start.offset, file.entry.size))
    except OSError:
        pass  # The worker meets the same failure, and reports it.
    return file


def _split(file: Piece, first: int, size: int) -> list[Piece]:
    if not file.start:
        return [file]
    cuts = [file.first_byte, *range(file.first_byte + first, file.entry.size, size)]
    pieces = [file._replace(first_byte=start, end_byte=end) for start, end in pairwise(cuts)]
    return [*pieces, file._replace(first_byte=cuts[-1])]


def _fetch_if_small(piece: Piece) -> bytes | OSError | None:
    entry = piece.entry
    if entry.kind != "file" or entry.size > FETCHED_WHOLE_BYTES:
        return None
    try:
        return files_at(entry.address).read(entry.address)
    except OSError as error:
        return error
