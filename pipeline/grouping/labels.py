"""Every request's agent and route."""

from typing import TYPE_CHECKING

import polars as pl

from pipeline.window import Window

if TYPE_CHECKING:
    from pipeline.settings import Settings
    from pipeline.store.store import Store

UNLABELLED = "unlabelled"


def label_groups(requests: pl.LazyFrame, store: "Store", window: Window, settings: "Settings") -> pl.LazyFrame:
    """The requests with an agent and a route each."""
    return requests.with_columns(pl.col("agent", "route").fill_null(UNLABELLED))
