"""The analysis of one shard: a plain function of its requests, run in this process, another, or on a cluster."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.analysis import bodiless
from pipeline.analysis.arrays import Floats, Ints, changed
from pipeline.analysis.findings import Booked, book, example
from pipeline.analysis.ledger import Ledger, open_ledger, with_omitted_zeros
from pipeline.analysis.misses import direct_causes, unexplained_pattern
from pipeline.analysis.prefix import Shared, common_prefixes
from pipeline.analysis.reconcile import Baseline, reconcile
from pipeline.analysis.rendering import as_the_cache_saw_it
from pipeline.analysis.search import EVIDENCE_REQUESTS, EVIDENCE_USD, WAGERS, Gain, Searcher, State
from pipeline.analysis.shard import Shard, load_shard
from pipeline.analysis.trials import run_searches, trial_of
from pipeline.causes.fix import Scene
from pipeline.result import Finding
from pipeline.settings import Settings
from pipeline.store.store import Store, span_of

_SAMPLED_SHARE = 0.25


@dataclass
class GroupDiagnosis:
    """What one shard shows of one group."""

    findings: list[Finding] = field(default_factory=list)
    read_tokens_gained: list[float] = field(default_factory=list)  # by each finding
    wagers: dict[Hashable, float] = field(default_factory=dict)  # the tokens saved, by the subject of the fix
    prefixes: list[Shared] = field(default_factory=list)
    markers: list[float] = field(default_factory=list)
    pattern: str = bodiless.PATTERN
    unexplained_example: list[str] = field(default_factory=list)
    sampled: bool = False
    undersized: bool = False
    documented: bool = True


class Verdicts(NamedTuple):
    """For each request of a shard; filled in group by group."""

    leak_tokens: Floats
    gained_tokens: Floats
    missed_cost_tokens: Floats
    compared_with: Ints
    causes: dict[int, str]


class Diagnosis(NamedTuple):
    shard: Shard
    baseline: Baseline | None
    ledger: Ledger
    verdicts: Verdicts
    groups: dict[int, GroupDiagnosis]


def load(requests: pl.DataFrame, store: Store, settings: Settings) -> tuple[Shard, Baseline | None]:
    """`requests` are served calls with `group` and `counted`."""
    window = span_of(requests)
    shard = load_shard(
        with_omitted_zeros(requests),
        lambda parts: store.blocks(window, parts),
        lambda hashes: store.texts(window, hashes),
        settings.rules,
    )
    return shard, None if shard.traffic is None else reconcile(as_the_cache_saw_it(shard.traffic, shard), shard)


def diagnose(
    shard: Shard, baseline: Baseline | None, settings: Settings, log_seconds: float, ruling: Hashable = None
) -> Diagnosis:
    ledger = open_ledger(shard, baseline, settings)
    count = shard.requests.height
    verdicts = Verdicts(np.zeros(count), np.zeros(count), ledger.missed_cost_tokens.copy(), np.full(count, -1), {})
    groups = {group: GroupDiagnosis() for group in shard.requests["group"].unique()}
    if baseline is None or shard.traffic is None:
        return Diagnosis(shard, baseline, ledger, verdicts, groups)

    calibrated = shard.traffic.rows.tokens.copy()
    logged = baseline.traffic.rows.logged >= 0
    calibrated[baseline.traffic.rows.logged[logged]] = baseline.traffic.rows.tokens[logged]
    for group, prefixes in common_prefixes(shard.traffic, calibrated, shard).items():
        groups[group].prefixes = prefixes

    states = _states_by_group(shard, baseline, ledger, settings)
    searches = {}
    for group, state in states.items():
        groups[group].undersized = bool(baseline.undersized[state.scene.served].mean() > 0.5)
        groups[group].documented = shard.contexts.rule(state.scene.traffic.calls.context[0]).documented
        if ruling or _worth_searching(state):
            groups[group].sampled = _is_sampled(state)
            searcher = Searcher(
                state.trial.value.sum(), log_seconds, groups[group].sampled, not groups[group].undersized, ruling
            )
            searches[group] = searcher.search(state)
    found = run_searches(searches, {group: state.scene.traffic for group, state in states.items()}, ledger.prices)
    for group in list(states):
        _record(states.pop(group), found.pop(group, []), ledger, verdicts, groups[group])
    return Diagnosis(shard, baseline, ledger, verdicts, groups)


def _states_by_group(shard: Shard, baseline: Baseline, ledger: Ledger, settings: Settings) -> dict[int, State]:
    trial = trial_of(baseline.traffic, baseline.replayed, ledger.prices)
    group = shard.column("group")[baseline.traffic.calls.request]
    order = np.argsort(group, kind="stable")
    return {
        int(group[served[0]]): State(
            Scene(baseline.traffic.subset(served), shard, baseline, served, settings.quote), trial.part(served)
        )
        for served in np.split(order, np.flatnonzero(changed(group[order]))[1:])
    }


def _worth_searching(state: State) -> bool:
    traffic, value = state.scene.traffic, state.trial.value
    has_evidence = (value > 0).sum() >= EVIDENCE_REQUESTS or value.sum() >= EVIDENCE_USD
    cacheable = (traffic.total_tokens >= 0.75 * traffic.rule("minimum_tokens")) & (
        traffic.rule("breakpoint") | traffic.rule("automatic")
    )
    return bool(has_evidence and cacheable.any())


def _is_sampled(state: State) -> bool:
    """The bill shows entries alive that the log says had expired or never existed, or conversations skip turns."""
    scene, conversations = state.scene, state.scene.conversations
    baseline, served = scene.baseline, scene.served
    counted = scene.column("counted")  # what came before a lead-in is missing by design
    exact_cache = (scene.traffic.rule("usual_miss_share") == 0) & counted
    better = (baseline.billed_more[served] & exact_cache)[1:]
    lapsed = (baseline.replayed.lapsed_tokens > baseline.replayed.matched_tokens)[served][1:] & exact_cache[1:]
    if better.sum() >= 3 and (
        better.mean() > _SAMPLED_SHARE or better[lapsed].sum() > max(2, _SAMPLED_SHARE * lapsed.sum())
    ):
        return True
    children = conversations.follow_ups[counted[conversations.follow_ups]]
    skipping = (conversations.turns[children] > conversations.turns[conversations.parent[children]] + 1).sum()
    return bool(skipping >= 3 and skipping > _SAMPLED_SHARE * len(children))


def _record(state: State, gains: list[Gain], ledger: Ledger, verdicts: Verdicts, group: GroupDiagnosis) -> None:
    scene, traffic = state.scene, state.scene.traffic
    request = traffic.calls.request
    verdicts.compared_with[request] = state.trial.source
    if len(traffic) == 1 and not scene.missed[0]:
        return
    agent, route = (scene.shard.requests[name][int(request[0])] for name in ("agent", "route"))
    booked: list[Booked] = list(book(gains, ledger.prices, agent, route))
    final = gains[-1].steps[-1] if gains else state
    parent = scene.conversations.parent
    source = np.where(final.trial.source >= 0, final.trial.source, state.trial.source)
    verdicts.compared_with[request] = np.where(parent >= 0, request[parent], source)

    # A miss that a finding explains is no longer unexplained, and one at a deliberate switch is its price.
    missed = final.scene.missed & ~scene.switched & (ledger.short_tokens[request] > 0)
    verdicts.missed_cost_tokens[request] *= missed
    unnamed = ~missed
    for entry in sorted(booked, key=lambda entry: entry.finding.saving_tokens):
        group.findings.append(entry.finding)
        if entry.finding.cause in WAGERS:
            group.wagers[entry.subject] = group.wagers.get(entry.subject, 0) + entry.finding.saving_tokens
        group.read_tokens_gained.append(float(entry.read_tokens_gained.sum()))
        verdicts.leak_tokens[request] += entry.saved_tokens
        verdicts.gained_tokens[request] += entry.read_tokens_gained
        verdicts.causes.update(dict.fromkeys(request[entry.affected & ~missed].tolist(), entry.finding.cause))
        unnamed &= ~entry.affected
    verdicts.causes.update(
        {int(request[at]): cause for at, cause in direct_causes(scene, state.trial, unnamed).items()}
    )

    if missed.any():
        worst = int(verdicts.missed_cost_tokens[request].argmax())
        group.pattern = unexplained_pattern(scene, missed, ledger.expected_tokens[request] > 0)
        group.unexplained_example = example(scene, worst, state.trial.source[worst])
    typical = int(np.argsort(traffic.total_tokens)[len(traffic) // 2])
    rows = np.arange(traffic.starts[typical], traffic.starts[typical + 1])
    marked = rows[(traffic.rows.marker[rows] > 0) & scene.shard.exact[request[typical]]]
    group.markers = (traffic.reach[marked] / traffic.total_tokens[typical]).round(3).tolist()
