"""Calls from tracing formats: one row for the several spans of a call, with the labels of the spans above it."""

import polars as pl

from pipeline.formats.otel_genai import GENAI_EVENTS
from pipeline.store.duplicates import FIDELITY_RANK, INPUT_COUNTS

_DEEPEST = 64
LABELS = ("agent", "route", "session", "release")
_INHERITED = (*LABELS, "default_agent", "default_route")
_COUNTS = (*INPUT_COUNTS, "output_tokens")
_DETAILS = ("request_id", "provider", "model", "deployment", "service_tier", "latency_ms", "ttft_ms")
_IS_EVENTS = pl.col("log_format") == GENAI_EVENTS.name


def with_spans_joined(requests: pl.LazyFrame, links: pl.LazyFrame) -> pl.LazyFrame:
    spans = links.drop("timestamp").unique("span", keep="last").collect()
    traced = requests.filter(pl.col("span").is_not_null())
    rows = traced.select(
        "call_key", "span", "timestamp", "sequence", "failed", "log_format", "fidelity", *_COUNTS, *_DETAILS
    ).collect()
    rows = rows.join(_inherited(rows.select("span").unique(), spans), on="span")
    rows = rows.join(_calls(rows, spans), on="span")  # a span that only sums up others drops out here
    changes = _merged(rows).filter(pl.col("included"), ~pl.col("excluded")).drop("included", "excluded")

    names = requests.collect_schema().names()
    changed = traced.drop(name for name in changes.columns if name != "call_key").join(changes.lazy(), on="call_key")
    if not (prompts := _whole_prompts(traced, rows)).is_empty():
        changed = changed.join(prompts.lazy(), on="span", how="left").with_columns(parts=pl.coalesce("whole", "parts"))
    return pl.concat([requests.filter(pl.col("span").is_null()), changed.select(names)])


def _inherited(calls: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """For each of these spans, the nearest value of each label on the way up to its trace."""
    above = spans.select(pl.all().name.suffix("_above"))
    climbing = calls.join(spans, on="span", how="left").with_columns(pl.col("excluded").fill_null(False))
    arrived = []
    for _ in range(_DEEPEST):
        is_top = pl.col("parent").is_null()
        arrived.append(climbing.filter(is_top))
        if (climbing := climbing.filter(~is_top)).is_empty():
            break
        climbing = _step(climbing, above, "parent")
    # The trace's own record counts even where the spans between were not exported.
    found = _step(pl.concat([*arrived, climbing]), above, "trace")
    return found.select("span", *_INHERITED, "excluded", pl.col("included").fill_null(True))


def _step(climbing: pl.DataFrame, above: pl.DataFrame, by: str) -> pl.DataFrame:
    return (
        climbing.join(above, left_on=by, right_on="span_above", how="left")
        .with_columns(
            *(pl.coalesce(name, f"{name}_above") for name in _INHERITED),
            *(pl.col(name) | pl.col(f"{name}_above").fill_null(False) for name in ("included", "excluded")),
            parent="parent_above",
        )
        .select(climbing.columns)
    )


def _calls(rows: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """Each span's call, named by the outermost span that logged it."""
    calls = (
        rows.sort(_IS_EVENTS, "call_key")
        .unique("span", keep="first")
        .join(spans.select("span", "parent", "trace", "writer"), on="span", how="left")
        .sort("timestamp", -pl.col("latency_ms"), "span")
    )
    outer = calls.select(parent="span", outer_failed="failed", outer_output="output_tokens")
    beneath = (
        calls.join(outer, on="parent")
        # A failed attempt beneath a call that was served in the end is a call of its own.
        .filter(~pl.col("failed") | pl.col("outer_failed"))
        # So is a call that was only made while the span above was open, which the counts then show.
        .filter(
            _may_equal("outer_output", "output_tokens")
            | (pl.col("outer_output") == pl.sum("output_tokens").over("parent"))
        )
        .with_columns(alone=pl.len().over("parent") == 1)
    )
    nested = beneath.filter("alone").select("span", outer="parent")
    sums = beneath.filter(~pl.col("alone")).select(span="parent")
    calls = calls.join(sums, on="span", how="anti")

    outer_of = pl.concat([nested, _twins(calls, ["trace", "request_id"]), _twins(calls, ["parent", "failed"])])
    outer_of = outer_of.unique("span", keep="first")
    owners = calls.select("span", call="span")
    for _ in range(_DEEPEST):
        stepped = owners.join(outer_of, left_on="call", right_on="span", how="left")
        if stepped["outer"].is_null().all():
            break
        owners = stepped.select("span", call=pl.coalesce("outer", "call"))
    return owners


def _twins(calls: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Spans that a second library wrote within the time of the one before, and that nothing tells apart from it."""
    calls = calls.drop_nulls(by).with_columns(
        end=pl.col("timestamp").dt.epoch("us") / 1000 + pl.col("latency_ms").fill_null(0)
    )
    before = pl.col("span", "writer", "end", "request_id", "output_tokens").shift().over(by).name.suffix("_before")
    return (
        calls.with_columns(before)
        .filter(
            pl.col("writer") != pl.col("writer_before"),
            pl.col("end") <= pl.col("end_before") + 1,
            *(_may_equal(name, f"{name}_before") for name in ("request_id", "output_tokens")),
        )
        .select("span", outer="span_before")
    )


def _may_equal(one: str, other: str) -> pl.Expr:
    return (pl.col(one) == pl.col(other)).fill_null(True)


def _merged(rows: pl.DataFrame) -> pl.DataFrame:
    """A row a call, under the key of the span with the most faithful body, with the fullest usage of any."""
    known_counts = pl.sum_horizontal(pl.col(_COUNTS).is_not_null().cast(pl.Int8))
    return (
        rows.with_columns(pl.col("provider", "model").replace("unknown", None), known_counts=known_counts)
        .sort(FIDELITY_RANK, "timestamp", "sequence", "call_key")
        .group_by("call")
        .agg(
            pl.col("call_key").first(),
            pl.col("timestamp").min(),
            pl.col("failed", "included", "excluded").any(),
            pl.col(_COUNTS).get(pl.col("known_counts").arg_max()),
            pl.col(*_DETAILS, *_INHERITED).drop_nulls().first(),
        )
        .with_columns(
            pl.col("provider", "model").fill_null("unknown"),
            pl.coalesce("agent", "default_agent"),
            pl.coalesce("route", "default_route"),
        )
        .drop("call", "default_agent", "default_route")
    )


def _whole_prompts(traced: pl.LazyFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The prompts whose log events were exported in several batches, put together again."""
    split = rows.filter(_IS_EVENTS).filter(pl.len().over("span") > 1)["span"]
    if split.is_empty():
        return pl.DataFrame()
    pieces = traced.filter(_IS_EVENTS, pl.col("span").is_in(split.implode())).sort("timestamp", "sequence")
    return pieces.group_by("span").agg(whole=pl.col("parts").explode().drop_nulls()).collect()
