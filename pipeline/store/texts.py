"""The texts table. A large text that is nearly another is kept as its differences from that base.

A row without a `base_hash` holds its whole text. Otherwise `text` holds only the new characters, and `copies` holds
triples: take this many new characters, then copy from the base, starting here, this many.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from pipeline.store.differences import Difference, difference, rebuild
from pipeline.store.lookup import rows_with, search

TEXTS = pl.Schema(
    {"rendered_hash": pl.UInt64(), "text": pl.String(), "base_hash": pl.UInt64(), "copies": pl.List(pl.UInt32())}
)

_LARGE_CHARS = 4096  # below this, Parquet's own compression does as well
_END_CHARS = 64
_RECENT_BASES = 12
_PROBE_CHARS = 48
_PROBE_SLACK = 256
_CHUNKS_A_FILE, _FEWEST_ROWS_A_CHUNK = 32, 128
_IS_WHOLE = pl.col("base_hash").is_null()


class TextWriter:
    """Collects the rows of one file, so that every difference has its base beside it."""

    def __init__(self) -> None:
        self.chars = 0
        self._owners: list[int] = []
        self._hashes: list[int] = []
        self._texts: list[str] = []
        self._base_hashes: list[int | None] = []
        self._copies: list[str | None] = []
        self._by_end: dict[str, int] = {}
        self._bases: dict[int, str] = {}  # the one used last is last

    def add(self, rendered_hash: int, text: str, owner: int = 0) -> None:
        """An owner's texts are kept together, so that the analysis of one group reads few chunks."""
        base_hash = copies = None
        if len(text) >= _LARGE_CHARS:
            if found := self._nearest(text):
                base_hash, (text, triples) = found
                copies = ",".join(map(str, triples))
            else:
                self._bases[rendered_hash] = text
                self._by_end[text[:_END_CHARS]] = self._by_end[text[-_END_CHARS:]] = rendered_hash
        self._owners.append(owner)
        self._hashes.append(rendered_hash)
        self._texts.append(text)
        self._base_hashes.append(base_hash)
        self._copies.append(copies)
        self.chars += len(text)

    def frame(self) -> pl.DataFrame:
        # Polars builds a list column from strings many times faster than from Python lists.
        copies = pl.Series(self._copies, dtype=pl.String).str.split(",").cast(TEXTS["copies"])
        columns = dict(zip(TEXTS, (self._hashes, self._texts, self._base_hashes, copies), strict=True))
        return pl.DataFrame(columns, TEXTS).sort(pl.Series(self._owners, dtype=pl.UInt32), maintain_order=True)

    def _nearest(self, text: str) -> tuple[int, Difference] | None:
        tried = set()
        for base_hash in self._candidates(text):
            if base_hash not in tried:
                tried.add(base_hash)
                if found := difference(text, self._bases[base_hash]):
                    self._bases[base_hash] = self._bases.pop(base_hash)
                    return base_hash, found
                if len(tried) == 3:
                    break
        return None

    def _candidates(self, text: str) -> Iterator[int]:
        """Bases that start or end as the text does, then recent ones that share its middle."""
        for end in (text[-_END_CHARS:], text[:_END_CHARS]):
            if end in self._by_end:
                yield self._by_end[end]
        middle = len(text) // 2
        probe = text[middle : middle + _PROBE_CHARS]
        for base_hash, base in list(islice(reversed(self._bases.items()), _RECENT_BASES)):
            # What varies at either end moves the middle by about as much as it changes the length.
            reach = abs(len(base) - len(text)) + _PROBE_SLACK
            if reach < middle // 4 and base.find(probe, middle - reach, middle + reach) >= 0:
                yield base_hash


def rows_a_chunk(rows: int) -> int:
    """A file of so many rows is written, and read, in row groups of this many."""
    return max(-(-rows // _CHUNKS_A_FILE), _FEWEST_ROWS_A_CHUNK)


class _Chunk(NamedTuple):
    """The wanted rows of one row group."""

    texts: pl.Series
    base_hashes: list[int | None]
    copies: list[list[int]]


class Texts(Mapping[int, str]):
    """The wanted texts and their bases, by rendered hash. A chunk of a file is read when it is first needed."""

    def __init__(self, batches: Iterable[Sequence[tuple[pl.LazyFrame, int]]], wanted: pl.Series) -> None:
        """Batches of files, each with its number of rows, are opened until every text is found."""
        self._files: list[tuple[pl.LazyFrame, int]] = []
        self._chunks: dict[int, _Chunk] = {}
        self._bases: dict[int, str] = {}
        pieces = []
        for index, rows in search(map(self._index_of, batches), "rendered_hash", wanted):
            pieces.append(rows)
            bases = rows["base_hash"].drop_nulls().unique()
            if len(missing := bases.filter(~bases.is_in(rows.filter(_IS_WHOLE)["rendered_hash"].implode()))):
                pieces.append(rows_with(index.filter(_IS_WHOLE), "rendered_hash", missing))
        # A text that is in several files is taken whole where it can be, so that no base is itself a difference.
        found = pl.concat(pieces).sort("rendered_hash", "base_hash").filter(pl.col("rendered_hash").is_first_distinct())
        self._hashes: list[int] = found["rendered_hash"].to_list()
        self._chunk_numbers: list[int] = found["chunk"].to_list()
        self._places: list[int] = found.select(pl.int_range(pl.len()).over("chunk")).to_series().to_list()
        self._wanted_rows = found.select("chunk", "row").partition_by("chunk", as_dict=True)

    def __getitem__(self, rendered_hash: int) -> str:
        at = bisect_left(self._hashes, rendered_hash)
        if self._hashes[at : at + 1] != [rendered_hash]:
            raise KeyError(rendered_hash)
        number, place = self._chunk_numbers[at], self._places[at]
        chunk = self._chunks.get(number) or self._load(number)
        text: str = chunk.texts.item(place)
        if (base_hash := chunk.base_hashes[place]) is None:
            return text
        if base_hash not in self._bases:
            self._bases[base_hash] = self[base_hash]
        return rebuild((text, chunk.copies[place]), self._bases[base_hash])

    def __iter__(self) -> Iterator[int]:
        return iter(self._hashes)

    def __len__(self) -> int:
        return len(self._hashes)

    def _index_of(self, files: Sequence[tuple[pl.LazyFrame, int]]) -> pl.LazyFrame:
        indexes = []
        for file, rows in files or [(TEXTS.to_frame().lazy(), 0)]:
            chunk = pl.col("row") // rows_a_chunk(rows) + len(self._files) * _CHUNKS_A_FILE
            indexes.append(file.with_row_index("row").select("rendered_hash", "base_hash", "row", chunk=chunk))
            self._files.append((file, rows))
        return pl.concat(indexes)

    def _load(self, number: int) -> _Chunk:
        file, rows = self._files[number // _CHUNKS_A_FILE]
        first = number % _CHUNKS_A_FILE * rows_a_chunk(rows)
        try:
            _, texts, base_hashes, copies = file.slice(first, rows_a_chunk(rows)).collect()
        except FileNotFoundError:  # pruned meanwhile
            raise KeyError(number) from None
        wanted = self._wanted_rows[(number,)]["row"] - first
        kept = texts.gather(wanted)
        if 2 * len(kept) < len(texts):
            kept += ""  # a copy, which lets go of the rest of the chunk
        self._chunks[number] = _Chunk(kept, base_hashes.gather(wanted).to_list(), copies.gather(wanted).to_list())
        return self._chunks[number]
