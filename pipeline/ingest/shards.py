"""Sharing the files out among workers, and the plain function that each worker runs."""

import gc
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from pipeline.formats.reader import Reader
from pipeline.ingest.containers import NOT_A_LOG_NAME
from pipeline.ingest.content import open_content
from pipeline.ingest.reading import Piece, PieceReader, Reading, Surroundings
from pipeline.ingest.resume import find_start
from pipeline.ingest.writer import TableWriter
from pipeline.settings import Settings
from pipeline.store.commits import DataFile
from pipeline.store.files import files_at
from pipeline.store.store import Store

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


def read_shard(shard: Shard, on_progress: Callable[[int], None] | None = None) -> ShardOutcome:
    """`on_progress` is told of each stretch of work that is done, in the units of `cost`."""
    writer = TableWriter(shard.store, shard.run)
    reader = PieceReader(Reader(shard.settings), writer, shard.surroundings, on_progress)
    files = max((files_at(piece.entry.address) for piece in shard.pieces), key=lambda files: files.concurrency)
    collecting = gc.isenabled()
    gc.disable()
    try:
        readings = list(map(reader.read, shard.pieces, files.map(_fetch_if_small, shard.pieces)))
        writer.flush()
    finally:
        if collecting:
            gc.enable()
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
            if content.seekable and content.container == "JSON lines" and not NOT_A_LOG_NAME.search(file.entry.address):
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
