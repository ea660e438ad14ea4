"""The loss that the counters alone show, for requests with no body to replay."""

import polars as pl

PATTERN = (
    "The log lacks the prompts, so this comes from the counters alone: requests read less than the ones just before "
    "them had cached, or paid for writes that were not read."
)
_SAME_SIZE = 0.02


def counter_losses(requests: pl.DataFrame) -> pl.DataFrame:
    """For each request, in time order: `expected` tokens to read, those `short` of it, and `wasted` write premium.

    Needs each request's `breakpoint`, `lifetime`, `minimum`, `step` and `write_multiple`.
    """
    prompt, session = ("group", "model", "deployment"), ("group", "model", "deployment", "session")
    read, total = pl.col("read_tokens"), pl.col("input_tokens")
    written = pl.col("write_tokens").fill_null(0)
    stored = pl.when("breakpoint").then(read + written).otherwise(total)
    rows = requests.with_row_index().filter(~pl.col("replayable") & read.is_not_null() & ~pl.col("server_tools"))
    rows = rows.with_columns(stored=pl.when(stored >= pl.col("minimum")).then(stored).otherwise(0))

    # The shared head is the size at which writes keep ending, or else what the requests that do hit usually read.
    smallest = pl.col("stored").quantile(0.1, "lower")
    steady = ((pl.col("stored") - smallest).abs() <= _SAME_SIZE * smallest).mean() > 0.5
    usual_read = pl.min_horizontal(smallest, read.filter(read > 0).quantile(0.25, "lower").fill_null(0))
    head = pl.when(steady & pl.col("breakpoint").all()).then(smallest).otherwise(usual_read)
    alive = pl.col("seconds").diff() <= pl.col("lifetime")
    previous = pl.col("stored").shift()
    continues = pl.col("session").is_not_null() & alive & total.is_between(total.shift(), 2 * total.shift() + 2000)
    expected = pl.max_horizontal(
        pl.when(alive.over(prompt)).then(head.over(prompt)), pl.when(continues).then(previous).over(session), 0
    )
    rows = rows.with_columns(expected=pl.min_horizontal(expected, total))
    short = pl.col("expected") - read
    rows = rows.with_columns(short=pl.when(short > 0.1 * pl.col("expected") + pl.col("step")).then(short).otherwise(0))
    never_read = ((read.sum() < 0.05 * written.sum()) & (pl.len() >= 5) & (pl.col("short").sum() == 0)).over(prompt)
    losses = rows.select("index", "expected", "short", wasted=never_read * written * (pl.col("write_multiple") - 1))
    everyone = requests.with_row_index().select("index").join(losses, on="index", how="left", maintain_order="left")
    return everyone.drop("index").cast(pl.Float64).fill_null(0)
