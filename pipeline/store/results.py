"""Saved analyses, by window. Each is a JSON file beside a Parquet file with its outcome for every request."""

import io
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import msgspec
import polars as pl

from pipeline.errors import CacheleakError
from pipeline.result import Result
from pipeline.store.commits import unique_name
from pipeline.store.folder import StoreFolder, scan
from pipeline.store.schema import OUTCOMES
from pipeline.window import Window

Kind = TypeVar("Kind")

OPEN = "open"
NAME = re.compile(r"((\d{8}T\d{12}|open)_(\d{8}T\d{12}|open)_((\d{8}T\d{12})-\w+))(?:\.pruned)?\.json")
WHOLE, PRUNED = ".json", ".pruned.json"
# A job beside this one may still be rendering the result that this one replaces.
REPLACED_KEPT_FOR = timedelta(hours=1)


class Saved(msgspec.Struct):
    result: Result
    commits: list[str]  # those with requests for the window that the analysis saw


class _Seen(msgspec.Struct):
    commits: list[str]


class ResultFile(NamedTuple):
    order: str
    saved: datetime
    window: Window
    stem: str


class Results:
    def __init__(self, folder: StoreFolder) -> None:
        self.folder = folder

    def all(self) -> list[ResultFile]:
        """In the order of saving, replaced ones too."""
        names = (NAME.fullmatch(entry.name) for entry in self.folder.listing("results"))
        return sorted(
            ResultFile(order, _time(saved), Window(_bound(start), _bound(end)), f"results/{stem}")
            for stem, start, end, order, saved in {name.groups() for name in names if name}
        )

    def current(self) -> dict[Window, ResultFile]:
        return {file.window: file for file in self.all()}

    def save(self, saved: Saved, outcomes: pl.LazyFrame) -> None:
        window = saved.result.window
        stem = f"results/{_bound_text(window.start)}_{_bound_text(window.end)}_{unique_name()}"
        table = io.BytesIO()
        outcomes.sink_parquet(table)
        self.folder.write(f"{stem}.parquet", table.getbuffer())
        self.folder.write(stem + WHOLE, msgspec.json.encode(saved))
        versions = [file for file in self.all() if file.window == window]
        for file, successor in pairwise(versions):
            if datetime.now(UTC) - successor.saved > REPLACED_KEPT_FOR:
                self._delete(file, WHOLE, PRUNED, ".parquet")

    def save_pruned(self, file: ResultFile, saved: Saved) -> None:
        """Under a new name, since Azure empties a blob before it overwrites it."""
        self.folder.write(file.stem + PRUNED, msgspec.json.encode(saved))
        self._delete(file, WHOLE)

    def load(self, file: ResultFile) -> Saved:
        return self._decoded(file, Saved)

    def commits_seen(self, file: ResultFile) -> set[str]:
        return set(self._decoded(file, _Seen).commits)

    def outcomes(self, file: ResultFile) -> pl.LazyFrame:
        try:
            with self.folder.failing_to("read"):
                path = self.folder.files.local_path(f"{self.folder.root}/{file.stem}.parquet")
            schema = pl.Schema(OUTCOMES | pl.read_parquet_schema(path))
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(f"{file.stem}.parquet") from error
        return scan([path], schema)

    def _decoded(self, file: ResultFile, kind: type[Kind]) -> Kind:
        path = file.stem + WHOLE
        with self.folder.failing_to("read"):
            try:
                data = self.folder.files.read(f"{self.folder.root}/{path}")
            except FileNotFoundError:
                path = file.stem + PRUNED
                data = self.folder.files.read(f"{self.folder.root}/{path}")
        try:
            return msgspec.json.decode(data, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._damaged(path) from error

    def _delete(self, file: ResultFile, *endings: str) -> None:
        with self.folder.failing_to("write to"):
            for ending in endings:
                self.folder.files.delete(f"{self.folder.root}/{file.stem}{ending}")

    def _damaged(self, path: str) -> CacheleakError:
        return CacheleakError(
            f"The store's file {self.folder.root}/{path} is damaged. To rebuild it, delete it and run "
            "`cacheleak analyze` for the window in its name."
        )


class LoadedOnUse(Sequence[Result]):
    """So that going through a month of large results takes the memory of one."""

    def __init__(self, results: Results, files: list[ResultFile]) -> None:
        self._results, self._files = results, files

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LoadedOnUse(self._results, self._files[index])
        return self._results.load(self._files[index]).result


def was_asked_for(window: Window) -> bool:
    """An analysis of all that the store holds ends at a request's time instead, and the next one replaces it."""
    return all(bound and not (bound.second or bound.microsecond) for bound in (window.start, window.end))


def _bound_text(bound: datetime | None) -> str:
    return OPEN if bound is None else re.sub(r"\W", "", bound.astimezone(UTC).isoformat(timespec="microseconds")[:26])


def _bound(text: str) -> datetime | None:
    return None if text == OPEN else _time(text)


def _time(text: str) -> datetime:
    return datetime.fromisoformat(f"{text[:15]}.{text[15:]}Z")
