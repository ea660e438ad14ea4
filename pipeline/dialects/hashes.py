"""The hashes of blocks and messages, as docs/hashes.md defines them. Polars computes them a batch at a time."""

from collections.abc import Sequence

import polars as pl
import polars_hash

from pipeline.dialects.blocks import Part
from pipeline.store.schema import BLOCKS, OPENING_CHARS


def block_table(parts: Sequence[tuple[int, Part]]) -> pl.DataFrame:
    """BLOCKS and a `text` column, for parts with distinct keys. Rows keep the order of the blocks."""
    blocks = [block for _, part in parts for block in part.blocks]
    of_parts = pl.DataFrame(
        {
            "part": pl.Series([key for key, _ in parts], dtype=pl.UInt64),
            "role": pl.Series([part.role for _, part in parts], dtype=BLOCKS["role"]),
            "label": pl.Series([part.label for _, part in parts], dtype=pl.String),
            "blocks": pl.Series([len(part.blocks) for _, part in parts], dtype=pl.UInt32),
        }
    )
    of_blocks = pl.DataFrame(
        {
            "kind": pl.Series([block.kind for block in blocks], dtype=BLOCKS["kind"]),
            "path": pl.Series([block.path for block in blocks], dtype=pl.String),
            "name": pl.Series([block.name for block in blocks], dtype=pl.String),
            "marker": pl.Series([block.marker for block in blocks], dtype=pl.UInt8),
            "text": pl.Series([block.text for block in blocks], dtype=pl.String),
            "sorted_text": pl.Series([block.sorted_text for block in blocks], dtype=pl.String),
            "chars": pl.Series([len(block.text) for block in blocks], dtype=pl.UInt32),
            "media_tokens": pl.Series([block.media_tokens for block in blocks], dtype=pl.UInt32),
        }
    )
    rows = (
        of_parts.filter(pl.col("blocks") > 0)
        .with_columns(position=pl.int_ranges("blocks", dtype=pl.UInt32))
        .explode("position")
        .hstack(of_blocks)
    )
    block_line = pl.format("\n{} {}", "kind", "canonical_hash")
    return (
        rows.lazy()
        .with_columns(
            rendered_hash=_hash(pl.col("text")),
            canonical_hash=_hash(pl.col("sorted_text")),
            opening_hash=_hash(pl.col("text").str.head(OPENING_CHARS)),
        )
        .with_columns(canonical_hash=pl.coalesce("canonical_hash", "rendered_hash"))
        .with_columns(lines=block_line)
        .with_columns(lines=pl.col("lines").str.join("").over("part"))
        .with_columns(part_hash=_hash(pl.concat_str(_heading(), "lines")))
        .select(*BLOCKS, "text")
        .collect()
    )


def message_hashes(parts: Sequence[Part]) -> list[int]:
    """The canonical hash of each part, those without blocks included."""
    headings = pl.DataFrame(
        [(part.role, part.label) for part in parts], {"role": pl.String, "label": pl.String}, orient="row"
    )
    with_blocks = dict(block_table(list(enumerate(parts))).select("part", "part_hash").iter_rows())
    without_blocks = headings.select(_hash(_heading())).to_series()
    return [with_blocks.get(index, otherwise) for index, otherwise in enumerate(without_blocks)]


def _heading() -> pl.Expr:
    return pl.format("{} {}", "role", "label")


def _hash(text: pl.Expr) -> pl.Expr:
    hashed: pl.Expr = polars_hash.NonCryptographicHashingNameSpace(text).xxh3_64()
    return hashed
