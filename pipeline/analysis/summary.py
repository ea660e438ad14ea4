"""Adds the shards' results up into the groups of a report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from msgspec.structs import replace

from pipeline.analysis.diagnosis import GroupDiagnosis
from pipeline.analysis.outcomes import ShardResult, known_sum
from pipeline.analysis.prefix import shared_by_all
from pipeline.result import Agreement, CommonPrefix, Finding, FirstToken, Group, Period, Spend, Strip, total

_FIRST_TOKEN_EVIDENCE = 5
_MOST_CHARTED = 500  # far more than get a card, even in a report cut down to one agent


def added(sums: pl.DataFrame, *keys: str) -> pl.DataFrame:
    figures = [name for name in sums.columns if name not in ("group", "provider", "model")]
    return sums.group_by(keys).agg(*map(known_sum, figures), models=pl.col("model").unique().sort()).sort(keys)


def summarise_groups(results: Sequence[ShardResult], sums: pl.DataFrame, labels: pl.DataFrame) -> list[Group]:
    """Ranked by loss: in dollars, and where those are equal or unknown, in tokens."""
    parts: dict[int, list[GroupDiagnosis]] = defaultdict(list)
    for result in results:
        for number, part in result.groups.items():
            parts[number].append(part)
    rows = added(sums, "group").join(labels, on="group")
    groups = {row["group"]: _group(row, parts[row["group"]]) for row in rows.iter_rows(named=True)}

    ranked = sorted(groups, key=lambda number: _rank(groups[number]))
    losing = [number for number in ranked[:_MOST_CHARTED] if groups[number].loss_tokens > 0]
    periods = pl.concat(result.periods for result in results).filter(pl.col("group").is_in(losing))
    periods = periods.group_by("group", "start").sum().sort("group", "start")
    for number, start, tokens, cached, requests in periods.iter_rows():
        groups[number].timeline.append(
            Period(start=start, requests=requests, hit_rate=cached / tokens if tokens else None)
        )
    first_tokens = pl.concat(result.first_tokens for result in results).filter(pl.col("group").is_in(losing))
    for number, hit_ms, miss_ms, evidence in first_tokens.sort("evidence", "hit_ms").iter_rows():
        if evidence >= _FIRST_TOKEN_EVIDENCE:
            groups[number].first_token = FirstToken(hit_ms=hit_ms, miss_ms=miss_ms)
    return [groups[number] for number in ranked]


def _rank(group: Group) -> tuple[float, float, float, str, str]:
    return -(group.loss_usd or 0), -group.loss_tokens, -(group.input_cost_usd or 0), group.agent, group.route


def spend_by_model(sums: pl.DataFrame) -> list[Spend]:
    rows = added(sums, "provider", "model").sort(
        "input_cost_usd", descending=True, nulls_last=True, maintain_order=True
    )
    return [Spend(**row) for row in rows.select(Spend.__struct_fields__).iter_rows(named=True)]


def agreement_by_provider(sums: pl.DataFrame) -> list[Agreement]:
    rows = (
        added(sums, "provider")
        .filter(pl.col("compared") > 0)
        .select("provider", "compared", "billed_more", "billed_less")
    )
    return [
        Agreement(
            provider=provider, requests=compared, matched=compared - more - less, billed_more=more, billed_less=less
        )
        for provider, compared, more, less in rows.iter_rows()
    ]


def _group(row: dict[str, Any], parts: list[GroupDiagnosis]) -> Group:
    measured, cached = row["measured_tokens"], row["cached_tokens"]
    findings = _merged(parts, cached or 0, measured)
    priced = row["input_cost_usd"] is not None
    prefixes = [
        shared_by_all(slices) for slices in zip(*(part.prefixes for part in parts if part.prefixes), strict=True)
    ]
    everyone, nearly_everyone = prefixes or (CommonPrefix(), CommonPrefix())
    group = Group(
        **{name: row[name] for name in ("agent", "route", "models", "requests", "input_tokens", "cached_tokens")},
        **{name: row[name] for name in ("input_cost_usd", "unexplained_usd", "unexplained_tokens")},
        **{name: row[name] for name in ("estimated_requests", "unpriced_requests", "unexplained_requests")},
        hit_rate=cached / measured if measured else None,
        leak_usd=sum(finding.saving_usd or 0.0 for finding in findings) if priced else None,
        leak_tokens=sum(finding.saving_tokens for finding in findings),
        common_prefix=everyone,
        common_prefix_95=nearly_everyone,
        findings=findings,
        sampled=any(part.sampled for part in parts),
        notes=list(_notes(row, parts)),
    )
    if group.unexplained_tokens:
        telling = max(parts, key=lambda part: len(part.unexplained_example))
        group.unexplained_pattern, group.unexplained_example = telling.pattern, telling.unexplained_example
    if group.loss_tokens > 0 and measured:
        leaked = min(max(row["gained_tokens"], 0), measured - cached)
        unexplained = min(row["short_tokens"], measured - cached - leaked)
        cached, leaked, unexplained, new = (
            tokens / group.requests
            for tokens in (cached, leaked, unexplained, measured - cached - leaked - unexplained)
        )
        group.strip = Strip(cached=cached, leaked=leaked, unexplained=unexplained, new=new, markers=parts[0].markers)
    return group


def _merged(parts: list[GroupDiagnosis], cached: float, measured: float) -> list[Finding]:
    """One finding an id, from several slices of the group or several rounds of its search."""
    by_id: dict[str, list[tuple[Finding, float]]] = defaultdict(list)
    for part in parts:
        for finding, gained in zip(part.findings, part.read_tokens_gained, strict=True):
            by_id[finding.id].append((finding, gained))
    merged = []
    for step, entries in enumerate(sorted(by_id.values(), key=lambda entries: min(f.step for f, _ in entries))):
        same = [finding for finding, _ in entries]
        cached += sum(gained for _, gained in entries)
        finding = replace(
            max(same, key=lambda finding: finding.saving_tokens),
            saving_usd=total(finding.saving_usd for finding in same),
            saving_tokens=sum(finding.saving_tokens for finding in same),
            requests=sum(max((f.requests for f in part.findings if f.id == same[0].id), default=0) for part in parts),
            first_seen=min((finding.first_seen for finding in same if finding.first_seen), default=None),
            release=same[0].release,
            step=step,
            hit_rate_after=min(max(cached / measured, 0), 1) if measured else None,
        )
        if finding.saving_usd is None or finding.saving_usd > 0:
            merged.append(finding)
    return sorted(merged, key=lambda finding: (-(finding.saving_usd or 0), -finding.saving_tokens, finding.step))


def _notes(row: dict[str, Any], parts: list[GroupDiagnosis]) -> Iterator[str]:
    def some(count: int) -> str:
        return "These requests" if count == row["requests"] else "Some of these requests"

    if threaded := row["threaded_requests"]:
        yield f"{some(threaded)} continue a history that only the provider holds, so they cannot be replayed."
    if bodiless := row["unreplayed_requests"] - threaded:
        yield f"{some(bodiless)} lack a whole body or its markers in the log, so only their counters are analysed."
    if unmeasured := row["unbilled_requests"] - row["estimated_requests"]:
        yield f"{some(unmeasured)} have no cache counts and cannot be replayed: their hit rate and cost are unknown."
    if unreported := row["unreported_writes"]:
        yield f"{some(unreported)} report no cache writes, so any write premium is missing from the cost."
    if any(part.undersized for part in parts):
        yield "The logged bodies are far smaller than what was billed, so nothing is blamed on their text."
    if any(part.sampled for part in parts):
        yield "The log seems to be a sample of the traffic, so no advice depends on the gaps between requests."
    if not all(part.documented for part in parts):
        yield "This model's cache is not known. A usual automatic cache is assumed; set [[rules]] to describe it."
