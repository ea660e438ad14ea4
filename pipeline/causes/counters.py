"""Faults that leave the prompt's text alone, and show in the bill or the clock."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline.analysis.arrays import Flags
from pipeline.analysis.traffic import DEVELOPER, Traffic
from pipeline.causes.fix import Fix, Scene

_ANSWER_SECONDS = 10  # where no time to first token is logged, a miss this soon after the write was a race
_PATTERN_SHARE = 0.8


def find_lost_markers(scene: Scene) -> Iterator[Fix]:
    traffic = scene.traffic
    if traffic.calls.markers_lost.any():
        yield Fix("marker_dropped", partial(traffic.with_calls, markers_lost=np.zeros(len(traffic), bool)))


def find_fan_out(scene: Scene) -> Iterator[Fix]:
    traffic, replayed = scene.traffic, scene.baseline.replayed
    if not (scene.missed.any() or traffic.calls.wait_seconds.any()):
        return
    first = scene.conversations.parent < 0
    young = first & (replayed.entry_age_seconds[scene.served] < _ANSWER_SECONDS) & ~np.isnat(scene.column("timestamp"))
    raced = scene.missed & young if _goes_with(scene, young, 0.5) else np.zeros(len(traffic), bool)
    close = np.diff(traffic.calls.seconds) < traffic.calls.wait_seconds[:-1]
    if raced.any() or close.any():
        yield Fix("fan_out", lambda: explained(traffic, raced).with_calls(wait_seconds=np.zeros(len(traffic))))


def find_lifted_system_messages(scene: Scene) -> Iterator[Fix]:
    """Logged ahead of a gateway, the history only grows; but the bill collapses at each new system message."""
    if not scene.missed.any():
        return
    traffic, parent = scene.traffic, scene.conversations.parent
    late_system = traffic.in_messages & (traffic.rows.role <= DEVELOPER)
    count = traffic.sum_rows(late_system)
    gained = (parent >= 0) & (count > count[parent])
    if _goes_with(scene, gained, _PATTERN_SHARE):
        path = scene.path(np.flatnonzero(late_system)[0])
        yield Fix("dynamic_content", partial(explained, traffic, gained), "hoisted", path, subject="billed")


def find_wide_turns(scene: Scene) -> Iterator[Fix]:
    """The bill shows that a run of tool calls was not counted as one position, so the marker looked too short a way."""
    if not scene.missed.any():
        return
    traffic, conversations = scene.traffic, scene.conversations
    wide = (conversations.parent >= 0) & (traffic.lengths - conversations.kept >= traffic.rule("lookback"))
    wide &= traffic.rule("by_tool_runs")
    if _goes_with(scene, wide, _PATTERN_SHARE):
        path = scene.path(conversations.parting_row[wide.argmax()] - 1)
        yield Fix("misplaced_breakpoint", partial(explained, traffic, wide), "too_far", path)


def explained(traffic: Traffic, requests: Flags) -> Traffic:
    """With these requests' misses put down to a fault that is now fixed."""
    return traffic.with_calls(ceiling_tokens=np.where(requests, np.inf, traffic.calls.ceiling_tokens))


def _goes_with(scene: Scene, suspects: Flags, share: float) -> bool:
    """Whether the suspects mostly miss, and far more often than the other requests do."""
    others = scene.missed[~suspects].mean() if not suspects.all() else 0
    return bool(suspects.sum() >= 2 and scene.missed[suspects].mean() >= max(share, 2.5 * others))
