"""A shard's diagnosis as tables: a row for each request, and sums that add up across shards."""

import io
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.analysis.diagnosis import Diagnosis, GroupDiagnosis
from pipeline.analysis.search import EVIDENCE_REQUESTS, EVIDENCE_USD
from pipeline.store.schema import OUTCOMES

_AGREES_WITHIN = 0.02  # of the prompt, besides one of the cache's steps
_HIT_SHARE = 0.5


class ShardResult(NamedTuple):
    sums: pl.DataFrame  # by group, provider and model
    periods: pl.DataFrame  # by group and period
    first_tokens: pl.DataFrame  # by group
    poor_logs: pl.DataFrame  # the formats and fidelities seen
    groups: dict[int, GroupDiagnosis]


def known_sum(name: str) -> pl.Expr:
    """Null, not zero, where nothing is known."""
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).alias(name)


def tabulate_shard(diagnosis: Diagnosis, period: timedelta) -> tuple[ShardResult, bytes]:
    """The sums, and the row of each request as Parquet."""
    rows = _requests(diagnosis)
    outcomes = io.BytesIO()
    rows.select(*OUTCOMES).cast(OUTCOMES).write_parquet(outcomes, compression="lz4")

    gap = pl.col("cached_tokens") - pl.col("replayed_cached_tokens")
    slack = _AGREES_WITHIN * pl.col("input_tokens") + pl.col("step")
    compared = pl.col("compared")
    sums = rows.group_by("group", "provider", "model").agg(
        *map(known_sum, ("input_tokens", "cached_tokens", "written_tokens", "output_tokens")),
        *map(known_sum, ("input_cost_usd", "output_cost_usd", "leak_usd", "unexplained_usd")),
        pl.col("unexplained_tokens", "gained_tokens", "short_tokens", "impossible_usage").sum(),
        requests=pl.len(),
        measured_tokens=pl.col("input_tokens").filter(pl.col("cached_tokens").is_not_null()).sum(),
        estimated_requests=pl.col("estimated").sum(),
        unpriced_requests=(~pl.col("priced")).sum(),
        unbilled_requests=pl.col("read_tokens").is_null().sum(),
        unreplayed_requests=(~pl.col("replayable")).sum(),
        threaded_requests=pl.col("history_unknown").sum(),
        untimed_requests=pl.col("timestamp").is_null().sum(),
        unreported_writes=(
            pl.col("breakpoint") & pl.col("read_tokens").is_not_null() & pl.col("write_tokens").is_null()
        ).sum(),
        unexplained_requests=(pl.col("unexplained_tokens") > 0).sum(),
        compared=compared.sum(),
        billed_more=(compared & (gap > slack)).sum(),
        billed_less=(compared & (gap < -slack)).sum(),
    )
    measured = rows.filter(pl.col("cached_tokens").is_not_null())
    periods = (
        measured.drop_nulls("timestamp")
        .group_by("group", start=pl.col("timestamp").dt.truncate(period))
        .agg(pl.col("input_tokens", "cached_tokens").sum(), requests=pl.len())
    )
    hit = pl.col("cached_tokens") > _HIT_SHARE * pl.col("input_tokens")
    first_tokens = (
        measured.filter(pl.col("ttft_ms").is_finite())
        .group_by("group")
        .agg(
            hit_ms=pl.col("ttft_ms").filter(hit).median(),
            miss_ms=pl.col("ttft_ms").filter(~hit).median(),
            evidence=pl.min_horizontal(hit.sum(), (~hit).sum()),
        )
    )
    poor_logs = rows.select("group", "log_format", "fidelity").unique()
    return ShardResult(sums, periods, first_tokens, poor_logs, diagnosis.groups), outcomes.getvalue()


def _requests(diagnosis: Diagnosis) -> pl.DataFrame:
    shard, baseline, ledger, verdicts, _ = diagnosis
    price, context = ledger.prices.usd_per_token, shard.column("context")
    compared = np.zeros(len(price), bool)
    if baseline is not None:
        compared[baseline.traffic.calls.request] = baseline.compared
    figures = {
        "input_tokens": ledger.bill.total,
        "cached_tokens": ledger.bill.read,
        "written_tokens": ledger.bill.write,
        "replayed_cached_tokens": ledger.replayed_tokens,
        "price": price,
        "input_cost_usd": ledger.cost_tokens * price,
        "output_cost_usd": shard.column("output_tokens") * ledger.output_usd_per_token,
        "leak_usd": verdicts.leak_tokens * price + 0 * ledger.cost_tokens,
        "gained_tokens": verdicts.gained_tokens,
        "missed_cost": verdicts.missed_cost_tokens,
        "short_tokens": ledger.short_tokens * (verdicts.missed_cost_tokens > 0),
        "usual_tokens": ledger.expected_tokens * shard.contexts.of(context, "usual_miss_share"),
        "step": shard.contexts.of(context, "step_tokens"),
    }
    causes = pl.Series([None], dtype=pl.String).new_from_index(0, len(price))
    causes = causes.scatter(*zip(*sorted(verdicts.causes.items()), strict=True)) if verdicts.causes else causes
    earlier = pl.Series(verdicts.compared_with)
    rows = shard.requests.with_columns(
        *(pl.Series(name, values, nan_to_null=True) for name, values in figures.items()),
        estimated=ledger.estimated,
        priced=~np.isnan(price),
        compared=compared,
        breakpoint=shard.contexts.of(context, "breakpoint"),
        cause=causes,
        compared_with=shard.requests["call_key"].gather(earlier.set(earlier < 0, None)),
    ).filter("counted")

    # A best-effort cache always misses a little; only what goes beyond that is a loss.
    short, usual = (pl.col(name).sum().over("group") for name in ("short_tokens", "usual_tokens"))
    misses, missed_usd = (pl.col("missed_cost") > 0).sum(), (pl.col("missed_cost") * pl.col("price")).sum()
    chance = (usual > 0) & ((misses < EVIDENCE_REQUESTS) & (missed_usd < EVIDENCE_USD)).over("group")
    beyond_usual = pl.when(chance).then(0).when(short > 0).then((1 - usual / short).clip(lower_bound=0)).otherwise(1)
    return rows.with_columns(
        pl.col("input_tokens", "cached_tokens", "written_tokens").round().cast(pl.Int64),
        unexplained_tokens=pl.col("missed_cost") * beyond_usual,
        unexplained_usd=pl.col("missed_cost") * beyond_usual * pl.col("price") + 0 * pl.col("input_cost_usd"),
        short_tokens=pl.col("short_tokens") * beyond_usual,
        cause=pl.when(pl.col("missed_cost") > 0).then(pl.lit("unexplained")).otherwise("cause"),
    )
