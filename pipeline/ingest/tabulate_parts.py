"""One day's parts, blocks and texts, each kept once."""

from collections.abc import Iterable

import polars as pl
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from pipeline.dialects.blocks import Part, PartReader, Section
from pipeline.ingest.tabulate_blocks import block_table
from pipeline.store.schema import BLOCKS
from pipeline.store.texts import TextWriter

_BATCH_BYTES = 8 << 20
_BLOCK_OBJECT_BYTES = 400  # beside its text
_BLOCK_ROW_BYTES = 200


class DayParts:
    def __init__(self, held_parts: Iterable[int] = (), held_texts: Iterable[int] = ()) -> None:
        self.citing: set[int] = set()  # parts that turn citations on
        self.pending_bytes = 0
        self.owner = 0  # stands for the group of the request being read
        self._held_parts = frozenset(held_parts)
        self._held_texts = frozenset(held_texts)
        self._parts: set[int] = set()
        self._blank: set[int] = set()
        self._texts: set[int] = set()
        self._batch: dict[int, Part] = {}
        self._batch_owners: list[int] = []
        self._batch_bytes = 0
        self._blocks: list[pl.DataFrame] = []
        self._writer = TextWriter()

    @property
    def remembered(self) -> int:
        return len(self._parts) + len(self._texts)

    def keys(self, sections: Iterable[Section]) -> list[int]:
        """The key of each part. Only a part that is new today is parsed."""
        keys = []
        seen = self._parts
        for reader, raws in sections:
            seed = reader.seed
            for raw in raws:
                key = xxh3_64_intdigest(raw, seed)
                if key not in seen:
                    self._learn(key, reader, raw)
                keys.append(key)
            if raws and keys[-1] in self._blank:
                keys.pop()
        return keys

    def flush(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The blocks and texts that are new since the last flush."""
        self._hash_batch()
        blocks = pl.concat([BLOCKS.to_frame(), *self._blocks], rechunk=True)
        texts = self._writer.frame()
        self._blocks, self._writer, self.pending_bytes = [], TextWriter(), 0
        return blocks, texts

    def _learn(self, key: int, reader: PartReader, raw: Raw) -> None:
        part = reader.read(raw)
        self._parts.add(key)
        if not part.blocks:
            # A message keeps its place, so that the later ones keep their logged indexes.
            if not reader.is_message:
                self._blank.add(key)
            return
        for block in part.blocks:
            if block.cites:
                self.citing.add(key)
        if key not in self._held_parts:
            self._batch[key] = part
            self._batch_owners += [self.owner] * len(part.blocks)
            size = len(raw) + _BLOCK_OBJECT_BYTES * len(part.blocks)
            self._batch_bytes += size
            self.pending_bytes += size
            if self._batch_bytes > _BATCH_BYTES:
                self._hash_batch()

    def _hash_batch(self) -> None:
        if not self._batch:
            return
        parts = list(self._batch.values())
        blocks = [block for part in parts for block in part.blocks]
        table = block_table(list(self._batch), parts, blocks)
        seen, held, writer, owners = self._texts, self._held_texts, self._writer, self._batch_owners
        chars_before = writer.chars
        for rendered_hash, block, owner in zip(table["rendered_hash"].to_list(), blocks, owners, strict=True):
            if rendered_hash not in seen and rendered_hash not in held:
                seen.add(rendered_hash)
                writer.add(rendered_hash, block.text, owner)
        self._blocks.append(table)
        self.pending_bytes += writer.chars - chars_before + table.height * _BLOCK_ROW_BYTES - self._batch_bytes
        self._batch, self._batch_owners, self._batch_bytes = {}, [], 0
