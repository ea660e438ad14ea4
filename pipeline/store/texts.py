"""The texts table. A large text that is nearly another is kept as its differences from that base.

A row without a `base_hash` holds its whole text. Otherwise `text` holds only the new characters, and `copies` holds
triples: take this many new characters, then copy from the base, starting here, this many.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, islice, repeat

import polars as pl

from pipeline.store.differences import Difference, difference, rebuild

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


class Texts(Mapping[int, str]):
    """The wanted texts and their bases, by rendered hash. A chunk of a file is read when it is first needed."""

    def __init__(self, files: Sequence[tuple[pl.LazyFrame, int]], wanted: pl.Series) -> None:
        """Each file comes with its number of rows."""
        self._files = files
        self._whole: dict[int, tuple[pl.Series, int]] = {}
        self._differences: dict[int, tuple[int, Difference]] = {}
        self._bases: dict[int, str] = {}
        index = pl.concat(
            file.with_row_index("row").select("rendered_hash", "base_hash", "row", file=number)
            for number, (file, _) in enumerate(files or [(TEXTS.to_frame().lazy(), 0)])
        )
        found = rows_with(index, "rendered_hash", wanted)
        bases = found["base_hash"].drop_nulls().unique()
        if len(missing := bases.filter(~bases.is_in(found.filter(_IS_WHOLE)["rendered_hash"].implode()))):
            found = pl.concat([found, rows_with(index.filter(_IS_WHOLE), "rendered_hash", missing)])
        # A text that is in several files is taken whole where it can be, so that no base is itself a difference.
        self._index = found.sort("rendered_hash", "base_hash").filter(pl.col("rendered_hash").is_first_distinct())
        self._hashes: list[int] = self._index["rendered_hash"].to_list()

    def __getitem__(self, rendered_hash: int) -> str:
        if rendered_hash not in self._whole and rendered_hash not in self._differences:
            self._load(rendered_hash)
        if rendered_hash in self._whole:
            texts, row = self._whole[rendered_hash]
            return str(texts.item(row))
        base_hash, found = self._differences[rendered_hash]
        if base_hash not in self._bases:
            self._bases[base_hash] = self[base_hash]
        return rebuild(found, self._bases[base_hash])

    def __iter__(self) -> Iterator[int]:
        return iter(self._hashes)

    def __len__(self) -> int:
        return len(self._hashes)

    def _load(self, rendered_hash: int) -> None:
        at = bisect_left(self._hashes, rendered_hash)
        if self._hashes[at : at + 1] != [rendered_hash]:
            return
        number, row = self._index["file"][at], self._index["row"][at]
        file, size = self._files[number][0], rows_a_chunk(self._files[number][1])
        first = row // size * size
        wanted = self._index.filter(pl.col("file") == number, pl.col("row").is_between(first, first + size - 1))
        with suppress(FileNotFoundError):  # pruned meanwhile
            rows = file.slice(first, size).collect()[wanted["row"] - first]
            whole = rows.filter(_IS_WHOLE)
            texts = whole["text"] + ""  # a copy, which lets go of the rest of the chunk
            self._whole.update(zip(whole["rendered_hash"].to_list(), zip(repeat(texts), count()), strict=False))
            hashes, new, bases, copies = (column.to_list() for column in rows.filter(~_IS_WHOLE))
            self._differences.update(zip(hashes, zip(bases, zip(new, copies, strict=True), strict=True), strict=True))


def rows_with(table: pl.LazyFrame, column: str, hashes: pl.Series) -> pl.DataFrame:
    """A join, since `is_in` builds its set again for each batch of a scan."""
    return table.join(hashes.cast(pl.UInt64).to_frame(column).lazy(), on=column, how="semi").collect()
