"""The texts table. A large text that is nearly another is kept as its differences from that base.

A row without a `base_hash` holds its whole text. Otherwise `text` holds only the new characters, and `copies` holds
triples: take this many new characters, then copy from the base, starting here, this many.
"""

from collections.abc import Iterator, Mapping
from itertools import islice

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


class TextWriter:
    """Collects the rows of one file, so that every difference has its base beside it."""

    def __init__(self) -> None:
        self.chars = 0
        self._hashes: list[int] = []
        self._texts: list[str] = []
        self._base_hashes: list[int | None] = []
        self._copies: list[str | None] = []
        self._by_end: dict[str, int] = {}
        self._bases: dict[int, str] = {}  # the one used last is last

    def add(self, rendered_hash: int, text: str) -> None:
        base_hash = copies = None
        if len(text) >= _LARGE_CHARS:
            if found := self._nearest(text):
                base_hash, (text, triples) = found
                copies = ",".join(map(str, triples))
            else:
                self._bases[rendered_hash] = text
                self._by_end[text[:_END_CHARS]] = self._by_end[text[-_END_CHARS:]] = rendered_hash
        self._hashes.append(rendered_hash)
        self._texts.append(text)
        self._base_hashes.append(base_hash)
        self._copies.append(copies)
        self.chars += len(text)

    def frame(self) -> pl.DataFrame:
        # Polars builds a list column from strings many times faster than from Python lists.
        copies = pl.Series(self._copies, dtype=pl.String).str.split(",").cast(TEXTS["copies"])
        return pl.DataFrame(
            dict(zip(TEXTS, (self._hashes, self._texts, self._base_hashes, copies), strict=True)), TEXTS
        )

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


class Texts(Mapping[int, str]):
    """Text by rendered hash, rebuilt when it is asked for. A difference whose base is absent is absent too."""

    def __init__(self, frame: pl.DataFrame) -> None:
        is_whole = pl.col("base_hash").is_null()
        whole = frame.filter(is_whole)
        differences = frame.filter(pl.col("base_hash").is_in(whole["rendered_hash"].implode()))
        self._whole = whole["text"].rechunk()
        self._rows = {rendered_hash: row for row, rendered_hash in enumerate(whole["rendered_hash"].to_list())}
        self._differences = {
            rendered_hash: (base_hash, (text, copies))
            for rendered_hash, text, base_hash, copies in differences.select(*TEXTS).iter_rows()
            if rendered_hash not in self._rows
        }
        self._bases: dict[int, str] = {}

    def __getitem__(self, rendered_hash: int) -> str:
        if rendered_hash in self._rows:
            text: str = self._whole[self._rows[rendered_hash]]
            return text
        base_hash, found = self._differences[rendered_hash]
        if base_hash not in self._bases:
            self._bases[base_hash] = self[base_hash]
        return rebuild(found, self._bases[base_hash])

    def __contains__(self, rendered_hash: object) -> bool:
        return rendered_hash in self._rows or rendered_hash in self._differences

    def __iter__(self) -> Iterator[int]:
        return iter(sorted([*self._rows, *self._differences]))

    def __len__(self) -> int:
        return len(self._rows) + len(self._differences)


def select_texts(scan: pl.LazyFrame, rendered_hashes: pl.Series) -> Texts:
    """The wanted texts of any number of files, with the bases that they need."""
    is_wanted = pl.col("rendered_hash").is_in(rendered_hashes.implode())
    bases = scan.filter(is_wanted).select(pl.col("base_hash").drop_nulls().unique()).collect().to_series()
    is_base = pl.col("rendered_hash").is_in(bases.implode()) & pl.col("base_hash").is_null()
    return Texts(scan.filter(is_wanted | is_base).collect())
