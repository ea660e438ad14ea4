"""Finding rows by their hash without reading every file of the day."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from pipeline.store.commits import DataFile, overlap
from pipeline.window import Window


def likeliest_first(files: Sequence[DataFile], window: Window) -> Iterator[Sequence[DataFile]]:
    """In batches. A block is stored beside the first request to use it: one of the window's, or else an early one."""
    yield [file for file in files if overlap(file.span, window)]
    others = [file for file in files if not overlap(file.span, window)]
    for power in range(len(others).bit_length()):
        yield others[2**power - 1 : 2 ** (power + 1) - 1]


def search(
    tables: Iterable[pl.LazyFrame], column: str, hashes: pl.Series
) -> Iterator[tuple[pl.LazyFrame, pl.DataFrame]]:
    """Each table with its rows for the hashes that are still missing, until none is."""
    missing = hashes.cast(pl.UInt64)
    for table in tables:
        yield table, (rows := rows_with(table, column, missing))
        if (missing := missing.filter(~missing.is_in(rows[column].implode()))).is_empty():
            return


def rows_with(table: pl.LazyFrame, column: str, hashes: pl.Series) -> pl.DataFrame:
    """A join, since `is_in` builds its set again for each batch of a scan."""
    return table.join(hashes.to_frame(column).lazy(), on=column, how="semi").collect()
