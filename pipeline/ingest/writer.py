"""Writing a shard's calls to the store's tables, in batches of bounded size."""

from collections.abc import Iterable
from datetime import date

import polars as pl

from pipeline.call import Call
from pipeline.formats.base import Link
from pipeline.formats.links import links_frame
from pipeline.ingest.tabulate import Tabulator
from pipeline.store.commits import DataFile, Table
from pipeline.store.schema import BLOCKS
from pipeline.store.store import Store, span_of
from pipeline.store.texts import TEXTS
from pipeline.window import Window

TEXT_TABLES: tuple[Table, Table] = ("blocks", "texts")
MOST_LINKS = 200_000
MOST_HELD = 1_000_000  # hashes of a day's blocks that a shard looks up; past that a block may be stored again


class TableWriter:
    def __init__(self, store: Store, run: str) -> None:
        self._store, self._run = store, run
        self._tabulator = Tabulator(self._held)
        self._links: list[Link] = []
        self.files: list[DataFile] = []

    def add_call(self, call: Call, log_format: str, place: int, origin: int) -> None:
        self._tabulator.add(call, log_format, place, origin)
        if self._tabulator.full:
            self.flush()

    def add_link(self, link: Link) -> None:
        self._links.append(link)
        if len(self._links) >= MOST_LINKS:
            self.flush()

    def flush(self) -> None:
        for day, tables in self._tabulator.flush().items():
            span = span_of(tables.requests)
            # In this order, a scan for some of the groups can skip most row groups.
            self._write("requests", day, tables.requests.sort("agent", "route", "timestamp", "sequence"), span)
            self._write("blocks", day, tables.blocks, span)
            self._write("texts", day, tables.texts, span)
        if self._links:
            links = links_frame(self._links).with_columns(day=pl.col("timestamp").dt.date())
            for (day,), frame in links.partition_by("day", as_dict=True, include_key=False).items():
                self._write("links", day, frame)
            self._links.clear()

    def _write(self, table: Table, day: date | None, frame: pl.DataFrame, span: Window | None = None) -> None:
        if frame.height:
            self.files.append(self._store.folder.write_table(table, day, frame, self._run, span))

    def _held(self, day: date | None) -> tuple[Iterable[int], Iterable[int]]:
        folder = self._store.folder
        blocks, texts = ([file for file in self._store.files(table) if file.day == day] for table in TEXT_TABLES)
        if not blocks:
            return (), ()
        hashes = folder.read(texts, TEXTS, lambda table: table.select("rendered_hash").head(MOST_HELD).collect())
        parts = folder.read(blocks, BLOCKS, lambda table: table.select("part").head(MOST_HELD).collect())
        # A part whose text was pruned is new again. Calls with no time share one partition for ever.
        return () if folder.any_pruned(texts) else parts.to_series().to_list(), hashes.to_series().to_list()
