"""From what the log holds to what the provider's cache saw."""

from functools import partial

import numpy as np
import polars as pl

from pipeline.analysis.arrays import Flags, last_where, take
from pipeline.analysis.blocks import THINKING, TOOL_RESULT
from pipeline.analysis.edits import replaced, with_rows_before, without_rows
from pipeline.analysis.shard import Shard
from pipeline.analysis.traffic import ASSISTANT, TOOLS_LEVEL, USER, Rows, Traffic
from pipeline.store.schema import LONG_MARKER, NO_MARKER, SHORT_MARKER


def as_the_cache_saw_it(traffic: Traffic, shard: Shard) -> Traffic:
    traffic = _without_dropped_thinking(_in_rendered_order(traffic))
    traffic = _with_unlogged_head(traffic, shard)
    traffic = _with_automatic_markers(traffic)
    return _with_unlogged_markers(traffic, shard)


def has_setting(traffic: Traffic, name: str, value: str) -> Flags:
    found = np.array([context.value(name) == f'"{value}"' for context in traffic.contexts.all])
    return found[traffic.calls.context]


def _in_rendered_order(traffic: Traffic) -> Traffic:
    swapped = traffic.rule("tools_after_system")
    if not swapped.any():
        return traffic
    rank = np.where(traffic.in_messages, 2, traffic.each_row(swapped) & (traffic.rows.level == TOOLS_LEVEL))
    return traffic.with_layout(take(traffic.rows, np.argsort(traffic.owner * 3 + rank, kind="stable")), traffic.lengths)


def _without_dropped_thinking(traffic: Traffic) -> Traffic:
    thinking = (traffic.kind == THINKING) & traffic.each_row(traffic.rule("drops_thinking"))
    if not thinking.any():
        return traffic
    latest_turn = last_where((traffic.rows.role == USER) & (traffic.kind != TOOL_RESULT), traffic.starts)
    return without_rows(traffic, thinking & (np.arange(len(thinking)) < traffic.each_row(latest_turn)))


def _with_unlogged_head(traffic: Traffic, shard: Shard) -> Traffic:
    """What a logger dropped is taken to be stable, so that the misses which it hides show as unexplained."""
    request = traffic.calls.request
    partial_body = (shard.requests["fidelity"] == "partial").to_numpy()[request]
    missing = np.nan_to_num(shard.column("input_tokens")[request] - traffic.total_tokens)
    owners = np.flatnonzero(partial_body)
    if not len(owners):
        return traffic
    groups, index = np.unique(shard.column("group")[request[owners]], return_inverse=True)
    made = traffic.blocks.add([partial(str, f"unlogged {group}") for group in groups], [0] * len(groups))
    zeros = np.zeros(len(owners), np.uint8)
    head = Rows(
        made[index], zeros, zeros + TOOLS_LEVEL, zeros, np.maximum(missing[owners], 1), np.full(len(owners), -1)
    )
    return with_rows_before(traffic, traffic.starts[owners], owners, head)


def _with_automatic_markers(traffic: Traffic) -> Traffic:
    long = has_setting(traffic, "cache_control", "long") | has_setting(traffic, "cache_ttl", "12h")
    implicit = traffic.rule("implicit_marker")
    wanted = implicit | has_setting(traffic, "cache_control", "short") | has_setting(traffic, "cache_control", "long")
    traffic = traffic.with_calls(long_lived=has_setting(traffic, "cache_retention", "24h"))
    marker = np.where((traffic.rows.marker > 0) & traffic.each_row(long & implicit), LONG_MARKER, traffic.rows.marker)
    if wanted.any():
        eligible = (traffic.kind != THINKING) & ~((traffic.rows.role == ASSISTANT) & traffic.each_row(implicit))
        rows = last_where(eligible, traffic.starts)
        wanted &= rows >= 0
        marker[rows[wanted]] = np.maximum(marker[rows], np.where(long, LONG_MARKER, SHORT_MARKER))[wanted]
    return traffic.with_rows(marker=marker.astype(np.uint8))


def _with_unlogged_markers(traffic: Traffic, shard: Shard) -> Traffic:
    """Where the format drops markers, the group's bill as a whole says where they must have been."""
    unknown = ~shard.exact[traffic.calls.request] & traffic.rule("breakpoint")
    if not unknown.any():
        return traffic
    cached = pl.col("read_tokens") + pl.col("write_tokens").fill_null(0)
    to_the_end = ((pl.col("input_tokens") - cached) < 32).filter(cached > 0).mean() > 0.25
    long = pl.col("long_write_tokens").sum() > pl.col("write_tokens").sum() / 2
    lifetime = pl.when(cached.max() > 0).then(SHORT_MARKER + long.cast(pl.UInt8)).otherwise(NO_MARKER)
    billed = shard.requests.select(
        head=lifetime.over("group", "model"), tail=(lifetime * to_the_end.fill_null(False)).over("group", "model")
    )[traffic.calls.request]
    head_rows = last_where(~traffic.in_messages, traffic.starts)
    marker = traffic.rows.marker
    for rows, wanted in ((head_rows, billed["head"]), (traffic.last, billed["tail"])):
        chosen = unknown & (rows >= 0)
        marker = replaced(marker, rows[chosen], np.maximum(marker[rows], wanted.to_numpy())[chosen])
    return traffic.with_rows(marker=marker)
