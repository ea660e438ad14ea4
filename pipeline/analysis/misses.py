"""Why each request read less than it could have, whether or not that adds up to a finding."""

import numpy as np

from pipeline.analysis.arrays import Flags, last_where
from pipeline.analysis.blocks import MEDIA, TOOL_RESULT
from pipeline.analysis.findings import commonest_label
from pipeline.analysis.traffic import TOOLS_LEVEL, USER
from pipeline.analysis.trials import Trial
from pipeline.causes.breaks import Breaks
from pipeline.causes.families import STUB_CHARS
from pipeline.causes.fix import Scene
from pipeline.causes.naming import name_difference
from pipeline.causes.settings import cause_of, differences

_LOST_SHARE, _LOST_TOKENS = 0.02, 64
_ALIKE_SHARE = 0.15
_MOST_COMPARED = 100  # beyond this, a cause would have been a finding


def direct_causes(scene: Scene, trial: Trial, wanted: Flags) -> dict[int, str]:
    """For those of the wanted requests that lost something which an earlier request had cached."""
    traffic, conversations, replayed = scene.traffic, scene.conversations, scene.baseline.replayed
    slack = _LOST_SHARE * trial.bill.total + _LOST_TOKENS + traffic.rule("step_tokens")
    cacheable = np.where(traffic.rule("automatic"), traffic.reach[traffic.last], replayed.marked_tokens[scene.served])
    cacheable *= cacheable >= traffic.rule("minimum_tokens")
    left_by_parent = np.where(conversations.parent >= 0, cacheable[conversations.parent], 0)
    lost = np.minimum(left_by_parent, trial.bill.total) - trial.bill.read > slack
    expired = trial.lapsed_tokens > slack
    early = replayed.early_tokens[scene.served] - trial.bill.read > slack

    hit_place = replayed.hit_row[scene.served] - scene.baseline.traffic.starts[scene.served]
    marked_place = last_where(traffic.rows.marker > 0, traffic.starts) - traffic.starts[:-1]

    causes: dict[int, str] = {}
    broken, breaks = set(conversations.broken.tolist()), Breaks(scene)
    for request in np.flatnonzero(wanted & (lost | expired | early | traffic.calls.markers_lost)).tolist():
        parent, context = conversations.parent[request], traffic.calls.context
        changed = differences(traffic.contexts, context[parent], context[request]) if parent >= 0 else []
        if traffic.calls.markers_lost[request]:
            causes[request] = "marker_dropped"
        elif expired[request] or early[request]:
            causes[request] = "expired" if expired[request] else "fan_out"
        elif request in broken and not (changed and traffic.in_messages[conversations.parting_row[request]]):
            causes[request] = breaks.of(request).cause
        elif changed:
            causes[request] = cause_of(changed[0])
        elif traffic.rule("breakpoint")[request] and hit_place[request] < marked_place[parent]:
            causes[request] = "misplaced_breakpoint"
    return _between_conversations(scene, trial, wanted & (cacheable - trial.bill.read > slack), breaks) | causes


def _between_conversations(scene: Scene, trial: Trial, cold: Flags, breaks: Breaks) -> dict[int, str]:
    """For first requests that are nearly the first request before them, and still could not read it."""
    traffic, conversations = scene.traffic, scene.conversations
    firsts = np.flatnonzero((conversations.parent < 0) & (traffic.total_tokens >= traffic.rule("minimum_tokens")))
    later, earlier = firsts[1:], firsts[:-1]
    alike = cold[later] & (trial.bill.read[later] < 0.5 * trial.bill.total[later])
    alike &= traffic.rule("salts")[later, -1] == traffic.rule("salts")[earlier, -1]
    alike &= np.diff(traffic.calls.seconds[firsts]) <= traffic.rule("short_seconds")[later]
    alike &= np.abs(np.diff(traffic.total_tokens[firsts])) < _ALIKE_SHARE * traffic.total_tokens[later]
    causes: dict[int, str] = {}
    for request, other in zip(later[alike][:_MOST_COMPARED].tolist(), earlier[alike].tolist(), strict=False):
        own, theirs = (np.arange(traffic.starts[at], traffic.starts[at + 1]) for at in (request, other))
        differs = traffic.chain[own[: len(theirs)]] != traffic.chain[theirs[: len(own)]]
        new, old = own[differs.argmax()], theirs[differs.argmax()]
        repeated = np.isin(traffic.rows.block[own], traffic.rows.block[theirs])
        if not differs.any():
            continue
        if TOOLS_LEVEL in traffic.rows.level[[new, old]]:
            if traffic.rows.tokens[own[repeated]].sum() > (1 - _ALIKE_SHARE) * traffic.total_tokens[request]:
                causes[request] = breaks.in_tools(other, request)
        elif len(text := scene.text(new)) > STUB_CHARS and scene.text(old).endswith(text[-STUB_CHARS:]):
            causes[request] = name_difference([scene.text(old), text])
    return causes


def unexplained_pattern(scene: Scene, missed: Flags, expected: Flags) -> str:
    """What the misses have in common, among the requests that were `expected` to read something."""
    traffic, parent = scene.traffic, scene.conversations.parent
    expected = expected & scene.column("counted")
    missed = missed & expected
    has_media = traffic.sum_rows(traffic.kind == MEDIA) > 0
    gap = np.where(parent >= 0, traffic.calls.seconds - traffic.calls.seconds[parent], 0)
    manages = np.array([bool(context.value("context_management")) for context in traffic.contexts.all])
    suspects = {
        "that follow a user's turn": (traffic.rows.role[traffic.last] == USER)
        & (traffic.kind[traffic.last] != TOOL_RESULT),
        "that open a conversation": parent < 0,
        "that add a first image or file": has_media & (parent >= 0) & ~has_media[parent],
        "with an image or file": has_media,
        "that let the server clear old context": manages[traffic.calls.context],
        "after a pause of over a minute": gap > 60,
        "of under 2,048 tokens": traffic.total_tokens < 2048,
    }

    def contrast(name: str) -> float:
        inside, outside = missed[expected & suspects[name]], missed[expected & ~suspects[name]]
        return float(inside.mean() - outside.mean()) if inside.sum() >= 3 and len(outside) >= 3 else 0.0

    name = max(suspects, key=lambda name: contrast(name) * missed[suspects[name]].sum())
    inside, outside = missed[expected & suspects[name]], missed[expected & ~suspects[name]]
    sentences = []
    if contrast(name) > 0.1 and inside.mean() > 3 * outside.mean():
        among, others = (f"{flags.sum():,} of {len(flags):,}" for flags in (inside, outside))
        sentences.append(f"Misses fall on {among} requests {name}, and {others} others.")
    if reason := commonest_label(scene, "miss_reason", missed):
        sentences.append(f"The provider's own diagnosis is {reason}, so the logged body is not what it received.")
    elif not scene.shard.exact[traffic.calls.request[missed]].all():
        sentences.append("The part of the prompt that the log lacks may be changing.")
    elif sentences:
        sentences.append("Look for something that changes at those moments between this log and the provider.")
    elif missed.sum() > 0.9 * expected.sum():
        sentences.append("Something between this log and the provider may change the prompt or its destination.")
    else:
        sentences.append("The misses follow no pattern, as with early eviction.")
        sentences.append("Check that these requests all reach one account and one region.")
    return " ".join(sentences)
