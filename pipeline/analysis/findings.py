"""Turns the fixes that paid into findings, and books each one's saving to the requests that got cheaper."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from statistics import multimode
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from pipeline.analysis.arrays import Flags, Floats, Ints, commonest
from pipeline.analysis.costs import Prices
from pipeline.analysis.search import AFFECTED_SHARE, Gain, reads_more
from pipeline.causes.advice import advice_for
from pipeline.causes.fix import Fix, Scene
from pipeline.causes.layouts import layout_for
from pipeline.causes.places import without_indexes
from pipeline.result import Finding
from pipeline.store.schema import LONG_MARKER

_MOVES = ("timestamp", "random_id", "per_user_value", "dynamic_content")


class Booked(NamedTuple):
    """A finding, and what it saves on each of the group's requests."""

    finding: Finding
    subject: Hashable  # of its fix
    saved_tokens: Floats
    affected: Flags
    read_tokens_gained: Floats


def finding_id(agent: str, route: str, cause: str, path: str | None) -> str:
    return xxh3_64_hexdigest("\0".join([agent, route, cause, without_indexes(path)]).encode())[:12]


def book(gains: list[Gain], prices: Prices, agent: str, route: str) -> Iterator[Booked]:
    step = 0
    for gain in gains:
        before, after = gain.before.trial, gain.steps[-1].trial
        scene, fixes = gain.before.scene, _as_advised(gain)
        counted = scene.column("counted")
        saved = (before.cost_tokens - after.cost_tokens) * counted
        affected = counted & (saved > AFFECTED_SHARE * before.cost_tokens)
        affected = affected if affected.any() else saved > 0
        dollars = saved * prices.usd_per_token[scene.traffic.calls.request]
        # A fix that is ruled for the whole group may help no request of this slice.
        judged = affected if affected.any() else counted
        saving_usd = float(np.nansum(dollars)) / len(fixes) if (~np.isnan(dollars[judged])).any() else None
        first_seen = scene.shard.requests["timestamp"][int(scene.traffic.calls.request[affected.argmax()])]
        worst = int(saved.argmax())
        ids = [finding_id(agent, route, fix.cause, fix.path) for fix in fixes]
        confirmed = scene.baseline.compared[scene.served][judged].mean() >= 0.5
        for fix, own_id in zip(fixes, ids, strict=True):
            advice = advice_for(fix.cause, fix.variety)
            finding = Finding(
                id=own_id,
                cause=fix.cause,
                variety=fix.variety,
                title=_title(fix, scene, affected, after.source),
                path=fix.path,
                offset=fix.offset,
                saving_usd=saving_usd,
                saving_tokens=float(saved.sum()) / len(fixes),
                requests=int(affected.sum()),
                first_seen=first_seen if affected.any() else None,
                release=_release_at_onset(scene, affected),
                confidence="confirmed" if confirmed else "predicted",
                provider_diagnosis=commonest_label(scene, "miss_reason", affected),
                fix=fix.fix or advice.fix,
                layout=_layout(fix, gain.steps[-1].scene, worst),
                risk=fix.risk or advice.risk,
                needs=[other for other in ids if other != own_id],
                step=step,
                template=fix.template,
                example=example(scene, worst, after.source[worst]),
            )
            step += 1
            yield Booked(
                finding,
                fix.subject,
                saved / len(fixes),
                affected,
                (after.bill.read - before.bill.read) * counted / len(fixes),
            )


def example(scene: Scene, request: int, source: int) -> list[str]:
    """Its call key, then that of the request which it continues or else of the shard's request `source`."""
    requests, parent = scene.traffic.calls.request, scene.conversations.parent[request]
    other = requests[parent] if parent >= 0 else source
    return [scene.shard.requests["call_key"][int(row)] for row in (requests[request], other) if row >= 0]


def commonest_label(scene: Scene, column: str, requests: Flags) -> str | None:
    return min(multimode(label for label in scene.column(column)[requests] if label is not None), default=None)


def _as_advised(gain: Gain) -> list[Fix]:
    """One fix for each thing that an engineer would do: a marker that has to move with a slot is part of that fix."""
    fixes = [step.fix for step in gain.steps if step.fix is not None]
    placed = next((fix for fix in fixes if fix.is_policy and fix.cause.endswith("_breakpoint")), None)
    if placed is None:
        return fixes
    words = placed.fix or advice_for(placed.cause).fix
    split = next((fix for fix in fixes if fix.variety == "split"), None)
    moved = next((fix for fix in fixes if fix.cause in _MOVES and fix.variety != "hoisted"), None)
    longer = next((fix for fix in fixes if fix.cause == "expired" and placed.cause == "no_breakpoint"), None)
    if split is not None:
        words = f"Split the block where the changing text starts. {words}"
    if longer is not None:
        words = f"{words} {longer.fix}"
    rest = [fix for fix in fixes if all(fix is not absorbed for absorbed in (placed, split, longer))]
    if placed.cause == "no_breakpoint":
        return [*rest, replace(split or placed, cause=placed.cause, variety=None, fix=words)]
    if moved is not None:
        words = f"{moved.fix or advice_for(moved.cause, moved.variety).fix} {words}"
        return [replace(fix, fix=words) if fix is moved else fix for fix in rest]
    if not rest and not reads_more(gain.before, gain.steps[-1]):
        return [replace(placed, cause="unread_writes", fix=None)]
    return [replace(split or placed, fix=words), *rest]


def _title(fix: Fix, scene: Scene, affected: Flags, source: Ints) -> str:
    """`source` is the shard's request whose entry each one reads after the fix."""
    if fix.cause != "expired" or not (kept := affected & (source >= 0)).any():
        return fix.title or advice_for(fix.cause, fix.variety).title
    pause = np.median(scene.traffic.calls.seconds[kept] - scene.shard.column("seconds")[source[kept]]) / 60
    lifetime = np.median(scene.traffic.rule("short_seconds")[kept]) / 60
    return f"The cache lasts {lifetime:g} minutes, but the same text comes back after about {pause:,.0f}."


def _release_at_onset(scene: Scene, affected: Flags) -> str | None:
    releases = scene.column("release")
    onset = int(affected.argmax())
    release: str | None = releases[onset]
    return release if onset > 0 and releases[0] != release else None


def _layout(fix: Fix, scene: Scene, request: int) -> str | None:
    traffic = scene.traffic
    api = scene.shard.requests["api"][int(traffic.calls.request[request])]
    rule = traffic.contexts.rule(commonest(traffic.calls.context))
    turns = (traffic.sum_rows(traffic.in_messages) > 2).mean() > 0.2 and bool(len(scene.conversations.follow_ups))
    long = fix.cause != "overpaid_lifetime" and bool((traffic.rows.marker == LONG_MARKER).any())
    return layout_for(fix.cause, fix.variety, api, rule, turns=bool(turns), long=long)
