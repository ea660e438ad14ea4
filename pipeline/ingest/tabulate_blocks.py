"""New parts into rows of the blocks table. Polars hashes a whole batch at once."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import polars_hash

from pipeline.dialects.blocks import Block, Part
from pipeline.dialects.hashes import canonical_form
from pipeline.store.schema import BLOCKS, OPENING_CHARS


def _hash(text: pl.Expr) -> pl.Expr:
    hashed: pl.Expr = polars_hash.NonCryptographicHashingNameSpace(text).xxh3_64()
    return hashed


_TEXT_HASHES = (
    _hash(pl.col("text")).alias("rendered_hash"),
    _hash(pl.col("sorted_text")).alias("canonical_hash"),
    _hash(pl.col("text").str.head(OPENING_CHARS)).alias("opening_hash"),
    pl.col("text").str.len_bytes().alias("utf8_bytes"),
)
_FORM_HASH = _hash(pl.col("form"))


def block_table(keys: Sequence[int], parts: Sequence[Part], blocks: Sequence[Block]) -> pl.DataFrame:
    """One row for each of `blocks`, which are those of all the parts, in order."""
    texts = [block.text for block in blocks]
    rendered, resorted, opening, utf8_bytes = (
        pl.DataFrame(
            [pl.Series("text", texts, pl.String), pl.Series("sorted_text", [b.sorted_text for b in blocks], pl.String)]
        )
        .select(_TEXT_HASHES)
        .get_columns()
    )
    canonical = resorted.zip_with(resorted.is_not_null(), rendered)
    block_hashes = iter(canonical.to_list())
    forms = pl.Series("form", [canonical_form(part, block_hashes) for part in parts], pl.String)
    owners = pl.Series([owner for owner, part in enumerate(parts) for _ in part.blocks], dtype=pl.UInt32)
    columns: dict[str, Any] = {
        "part": pl.Series(keys, dtype=pl.UInt64).gather(owners),
        "position": [position for part in parts for position in range(len(part.blocks))],
        "part_hash": forms.to_frame().select(_FORM_HASH).to_series().gather(owners),
        "role": pl.Series([part.role for part in parts], dtype=BLOCKS["role"]).gather(owners),
        "kind": [block.kind for block in blocks],
        "path": [block.path for block in blocks],
        "name": [block.name for block in blocks],
        "marker": [block.marker for block in blocks],
        "rendered_hash": rendered,
        "canonical_hash": canonical,
        "opening_hash": opening,
        "chars": list(map(len, texts)),
        "utf8_bytes": utf8_bytes,
        "media_tokens": [block.media_tokens for block in blocks],
    }
    return pl.DataFrame([pl.Series(name, columns[name], dtype) for name, dtype in BLOCKS.items()])
