"""The table of spans, through which calls find the labels on their ancestors."""

from collections.abc import Sequence

import polars as pl
from msgspec.structs import astuple

from pipeline.formats.base import Link
from pipeline.store.schema import TIME

LINKS = pl.Schema(
    {
        "timestamp": TIME,
        "span": pl.UInt64(),
        "parent": pl.UInt64(),
        "trace": pl.UInt64(),
        "writer": pl.String(),
        "agent": pl.String(),
        "route": pl.String(),
        "session": pl.String(),
        "release": pl.String(),
        "default_agent": pl.String(),
        "default_route": pl.String(),
        "included": pl.Boolean(),
        "excluded": pl.Boolean(),
    }
)


def links_frame(links: Sequence[Link]) -> pl.DataFrame:
    columns = zip(*map(astuple, links), strict=True)
    return pl.DataFrame(dict(zip(LINKS, map(list, columns), strict=False)) or None, schema=LINKS)
