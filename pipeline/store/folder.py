"""The store's folder: writing its files, and reading them back only if they are sound."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
import polars as pl
import xxhash

from pipeline.errors import CacheleakError
from pipeline.store.commits import Commit, DataFile, Table, day_folder, unique_name
from pipeline.store.files import Entry, Files, files_at, full_address, is_remote, reason
from pipeline.store.schema import FORMAT_VERSION
from pipeline.store.texts import rows_a_chunk
from pipeline.window import Window

Answer = TypeVar("Answer")

ROW_GROUP_BYTES = 4 << 20
VERSION_FOLDER = re.compile(r"v(\d+)")

_decode_commit = msgspec.json.Decoder(Commit).decode


class StoreFolder:
    def __init__(self, address: str | Path) -> None:
        self.address = full_address(address)
        self.root = f"{self.address}/v{FORMAT_VERSION}"

    @property
    def files(self) -> Files:
        return files_at(self.address)

    @contextmanager
    def failing_to(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CacheleakError(
                f"Cannot {action} the store at {self.address}: {reason(error)}. "
                "What it held is unharmed: put that right and run the same command again."
            ) from error

    def listing(self, folder: str, recursive: bool = False) -> list[Entry]:
        with self.failing_to("read"):
            entries = self.files.entries(f"{self.root}/{folder}", recursive)
        unwritten = self.files.shows_unfinished_as_empty
        return sorted(entry for entry in entries if entry.size or entry.kind != "file" or not unwritten)

    def commits(self) -> list[Commit]:
        """Oldest first."""
        with self.failing_to("read"):
            self._refuse_newer_format()
            names = [entry.address for entry in self.listing("commits") if entry.name.endswith(".json")]
            return list(self.files.map(self._commit, names))

    def write(self, path: str, data: bytes | memoryview) -> None:
        with self.failing_to("write to"):
            self.files.write(f"{self.root}/{path}", data)

    def write_commit(self, commit: Commit) -> None:
        self.write(f"commits/{commit.name}.json", msgspec.json.encode(commit))

    def write_table(
        self, table: Table, day: date | None, frame: pl.DataFrame, run: str, span: Window | None = None
    ) -> DataFile:
        """The name is new each time, so a shard that is run twice never overwrites a file that is being read."""
        folder = table if table == "checkpoints" else f"{day_folder(day)}/{table}"
        path = f"{folder}/{run}-{unique_name()[-12:]}.parquet"
        buffer = io.BytesIO()
        rows = max(64, int(ROW_GROUP_BYTES * frame.height / max(1, frame.estimated_size())))
        rows = rows_a_chunk(frame.height) if table == "texts" else rows
        frame.write_parquet(buffer, compression_level=1, row_group_size=rows, statistics=table != "texts")
        self.write(path, buffer.getbuffer())
        return DataFile(table, day, path, frame.height, xxhash.xxh3_64_hexdigest(buffer.getbuffer()), span or Window())

    def discard(self, run: str) -> None:
        """Removes what a failed ingest wrote, which may be what filled the disk."""
        # A bucket may yet take a commit whose upload seemed to fail.
        if is_remote(self.address) or self.files.entry(f"{self.root}/commits/{run}.json"):
            return
        for folder in ("days", "checkpoints"):
            for entry in self.listing(folder, recursive=True):
                if entry.name.startswith(run):
                    self.files.delete(entry.address)

    def read(self, files: Sequence[DataFile], schema: pl.Schema, query: Callable[[pl.LazyFrame], Answer]) -> Answer:
        """Asks again if a file is pruned while the query runs."""
        paths = self.local_paths(files)
        while True:
            try:
                return query(scan(paths, schema))
            except FileNotFoundError:
                paths, before = self.local_paths(files), paths
                if paths == before:
                    raise

    def any_pruned(self, texts: Sequence[DataFile]) -> bool:
        with self.failing_to("read"):
            return not all(self.files.map(self.files.entry, [f"{self.root}/{file.path}" for file in texts]))

    def local_paths(self, files: Sequence[DataFile]) -> list[str]:
        """Pruned text is left out."""
        with self.failing_to("read"):
            return [path for path in self.files.map(self._local_path, files) if path]

    def _local_path(self, file: DataFile) -> str | None:
        address = f"{self.root}/{file.path}"
        try:
            path = self.files.local_path(address)
            status = Path(path).stat()
            if _checksum(path, status.st_size, status.st_mtime_ns) != file.checksum:
                raise self._damaged(address, "is damaged", file)
        except FileNotFoundError:
            if file.table == "texts":
                return None
            raise self._damaged(address, "is missing", file) from None
        return path

    def _commit(self, address: str) -> Commit:
        try:
            return _decode_commit(self.files.read(address))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise CacheleakError(
                f"The store's file {address} is damaged. To rebuild what it listed, delete it and run "
                "`cacheleak ingest` on the same logs: only what is missing is read again."
            ) from error

    def _damaged(self, address: str, state: str, file: DataFile) -> CacheleakError:
        owner = next((commit.name for commit in self.commits() if file in commit.files), "*")
        return CacheleakError(
            f"The store's file {address} {state}. To rebuild it, delete {self.root}/commits/{owner}.json and run "
            "`cacheleak ingest` on the same logs: only what is missing is read again."
        )

    def _refuse_newer_format(self) -> None:
        if (entry := self.files.entry(self.address)) and entry.kind != "folder":
            raise CacheleakError(f"{self.address} is a file. --store takes a folder, which need not exist yet.")
        for entry in self.files.entries(self.address):
            version = VERSION_FOLDER.fullmatch(entry.name)
            if version and int(version[1]) > FORMAT_VERSION:
                raise CacheleakError(
                    f"The store at {self.address} is in format version {version[1]}, and this release reads "
                    f"version {FORMAT_VERSION}. Upgrade cacheleak, or name another --store."
                )


def scan(paths: Sequence[str], schema: pl.Schema, row_index: str | None = None) -> pl.LazyFrame:
    """A column that was added after a file was written reads as null."""
    if not paths:
        return pl.LazyFrame(schema=schema)
    return pl.scan_parquet(
        list(paths),
        schema=schema,
        glob=False,
        hive_partitioning=False,
        missing_columns="insert",
        extra_columns="ignore",
        row_index_name=row_index,
    )


@lru_cache(maxsize=1 << 16)
def _checksum(path: str, size: int, modified_ns: int) -> str:
    """Worked out once in each process, unless the file changes."""
    digest = xxhash.xxh3_64()
    with Path(path).open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
