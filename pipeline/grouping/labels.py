"""Every request's agent and route."""

from typing import TYPE_CHECKING
from unicodedata import normalize

import polars as pl

from pipeline.formats.filters import ANY_LABEL, STORED_FIELDS, Filter, parse_filters
from pipeline.grouping.inference import with_inferred_routes
from pipeline.grouping.routes import collapse_ids
from pipeline.grouping.spans import with_spans_joined
from pipeline.window import Window

if TYPE_CHECKING:
    from pipeline.settings import Settings
    from pipeline.store.store import Store

UNLABELLED = "unlabelled"


def label_groups(requests: pl.LazyFrame, store: "Store", window: Window, settings: "Settings") -> pl.LazyFrame:
    """The wanted requests, each once and with an agent and a route. Inferred routes depend on all that are given."""

    labels = _distinct_labels(requests)
    if labels["traced"].any():
        requests = with_spans_joined(requests, store.links(window))
        labels = _distinct_labels(requests)
    for column in ("agent", "route"):
        respelt = {logged: name for logged in labels[column].drop_nulls() if (name := spelt(column, logged)) != logged}
        # A column that is left alone can still be filtered as the files are scanned.
        if respelt:
            requests = requests.with_columns(pl.col(column).replace(respelt))
    if labels["agent"].has_nulls():
        requests = requests.with_columns(pl.col("agent").fill_null(UNLABELLED))
    if labels["route"].has_nulls():
        requests = with_inferred_routes(requests, store, window)
    wanted = [_matches(found) for found in _stored_filters(settings.include)]
    wanted += [~_matches(found) for found in _stored_filters(settings.exclude)]
    return requests.filter(wanted) if wanted else requests


def spelt(column: str, logged: str) -> str:
    """One spelling for labels that look the same, and for routes that differ only by an id."""
    name = normalize("NFC", logged).strip() or logged
    return collapse_ids(name) if column == "route" else name


def _distinct_labels(requests: pl.LazyFrame) -> pl.DataFrame:
    return requests.select("agent", "route", traced=pl.col("span").is_not_null()).unique().collect(engine="streaming")


def _stored_filters(patterns: list[str]) -> list[Filter]:
    return [found for found in parse_filters(patterns) if found.field in (ANY_LABEL, *STORED_FIELDS)]


def _matches(wanted: Filter) -> pl.Expr:
    if wanted.field != ANY_LABEL:
        return pl.col(wanted.field).fill_null("").str.contains(wanted.regex)
    names = pl.col("agent"), pl.col("route"), pl.concat_str("agent", "route", separator=" ")
    return pl.any_horizontal(name.str.contains(wanted.regex) for name in names)
