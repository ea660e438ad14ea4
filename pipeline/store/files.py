"""Files by address, on the local disk or in a bucket. Logs and the store both go through here."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, TypeVar

from pipeline.executors import map_ahead

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

UNFINISHED = ".unfinished"


class Entry(NamedTuple):
    address: str
    kind: Literal["file", "folder", "pipe"]
    size: int = 0
    modified_ns: int = 0

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]


class Files(ABC):
    """Every method raises OSError for a failure, and FileNotFoundError for a file that is not there."""

    concurrency = 1
    lists_one_level = True  # for less than a listing of the whole tree costs
    shows_unfinished_as_empty = False

    @abstractmethod
    def entry(self, address: str) -> Entry | None: ...

    @abstractmethod
    def entries(self, folder: str, recursive: bool = False) -> list[Entry]:
        """In no order. Empty for a folder that is not there."""

    @abstractmethod
    def open(self, address: str) -> BinaryIO:
        """Unbuffered."""

    @abstractmethod
    def write(self, address: str, data: bytes | memoryview) -> None:
        """The file appears whole or not at all, but see `shows_unfinished_as_empty`."""

    @abstractmethod
    def delete(self, address: str) -> None:
        """A file that is already gone is no failure."""

    @abstractmethod
    def local_path(self, address: str) -> str:
        """Where Polars can read a file that never changes, for as long as this process lives."""

    def read(self, address: str) -> bytes:
        with self.open(address) as file:
            return file.read()

    def map(self, function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        """In order, with as many calls at once as these files gain from."""
        if self.concurrency == 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(self.concurrency) as threads:
            yield from map_ahead(threads, function, items, ahead=2 * self.concurrency)


class LocalFiles(Files):
    def entry(self, address: str) -> Entry | None:
        try:
            status = os.stat(address)  # noqa: PTH116 (a Path costs more than the call)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISREG(status.st_mode):
            return Entry(address, "file", status.st_size, status.st_mtime_ns)
        return Entry(address, "folder" if stat.S_ISDIR(status.st_mode) else "pipe")

    def entries(self, folder: str, recursive: bool = False) -> list[Entry]:
        try:
            with os.scandir(folder or "/") as listing:
                found = [entry for item in listing if not _links_upward(item) and (entry := self._listed(item.path))]
        except (FileNotFoundError, NotADirectoryError):
            return []
        below = [entry.address for entry in found if recursive and entry.kind == "folder"]
        return found + [entry for address in below for entry in self.entries(address, recursive)]

    def _listed(self, address: str) -> Entry | None:
        try:
            return self.entry(address)
        except OSError:
            # Whoever opens it meets the same failure, and reports it for this file alone.
            return Entry(address, "file")

    def open(self, address: str) -> BinaryIO:
        return open(address, "rb", buffering=0)  # noqa: PTH123

    def write(self, address: str, data: bytes | memoryview) -> None:
        path = Path(address)
        _make_private_folder(path.parent)
        unfinished = path.with_name(f"{path.name}.{os.urandom(4).hex()}{UNFINISHED}")
        try:
            with os.fdopen(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        _sync_folder(path.parent)

    def delete(self, address: str) -> None:
        Path(address).unlink(missing_ok=True)

    def local_path(self, address: str) -> str:
        return address


LOCAL = LocalFiles()


def files_at(address: str) -> Files:
    if not is_remote(address):
        return LOCAL
    from pipeline.store.buckets import bucket_at

    return bucket_at(address)


def is_remote(address: str) -> bool:
    return "://" in address and address.partition("://")[0].isalnum()


def full_address(address: str | os.PathLike[str]) -> str:
    """One spelling for each place, whatever the working folder."""
    text = os.fspath(address)
    return text.rstrip("/") if is_remote(text) else os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111


def reason(error: OSError) -> str:
    return (error.strerror or str(error)).strip().rstrip(".")


def _links_upward(item: os.DirEntry[str]) -> bool:
    """A link to a folder that the walk has come through would never let it end."""
    if not item.is_symlink():
        return False
    target = os.path.realpath(item.path)
    return any(os.path.realpath(above) == target for above in Path(item.path).parents)


def _make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    """So that a commit cannot outlast, through a power cut, the files that it names."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
