"""Other placements of the cache markers, and other lifetimes, for the replay to choose between."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline.analysis.arrays import Flags, Ints, commonest, last_where
from pipeline.analysis.edits import replaced
from pipeline.analysis.rendering import has_setting
from pipeline.analysis.replay import positions
from pipeline.analysis.traffic import Traffic
from pipeline.causes.advice import fix_for
from pipeline.causes.excerpts import outline
from pipeline.causes.fix import Fix, Scene
from pipeline.result import Cause
from pipeline.store.schema import LONG_MARKER, NO_MARKER, SHORT_MARKER

_NEAR_MINIMUM = 0.75
_ROLLING = " Put another on the last block of the newest message, moving it forward on each turn."
_SPARE = " Keep one where the previous request ended: a marker looks only a short way back."

_Policy = partial(Fix, is_policy=True)


def alternatives(scene: Scene) -> Iterator[Fix]:
    yield from (*placements(scene), without_markers(scene))
    yield from (*longer_lifetimes(scene.traffic), *shorter_lifetimes(scene.traffic))


def placements(scene: Scene) -> Iterator[Fix]:
    traffic, conversations = scene.traffic, scene.conversations
    movable = _movable(scene)
    if not movable.any():
        return
    logged, shared = traffic.rows.marker, _shared_ends(scene)
    head_lifetime = max(SHORT_MARKER, logged[~traffic.in_messages].max(initial=0))
    tail_lifetime = max(SHORT_MARKER, commonest(logged[traffic.last]))
    at_shared = replaced(np.zeros_like(logged), shared, max(head_lifetime, tail_lifetime))
    unmarked = (traffic.sum_rows(logged > 0) == 0)[movable].mean() > 0.5
    cause: Cause = "no_breakpoint" if unmarked else "misplaced_breakpoint"

    def proposal(name: str, marker: Ints, more: str = "") -> Iterator[Fix]:
        marker = np.where(traffic.each_row(movable), marker, logged)
        effective = traffic.reach >= traffic.each_row(traffic.rule("minimum_tokens"))
        if ((marker != logged) & effective).any():
            rows = shared if len(shared) else traffic.last
            row = rows[traffic.place[rows] == commonest(traffic.place[rows])][0]
            template = outline(
                traffic.reach[row], "marker goes here", traffic.total_tokens[traffic.owner[row]] - traffic.reach[row]
            )
            fix = "Put a cache marker at the end of the shared text." + more if more else None
            rewrite = partial(traffic.with_rows, marker=marker)
            yield _Policy(cause, rewrite, None, scene.path(row), subject=name, fix=fix, template=template)

    if conversations.has_child.mean() < 0.5:
        yield from proposal("shared", at_shared)
    if len(children := conversations.follow_ups):
        rolling = np.maximum(at_shared, replaced(np.zeros_like(logged), traffic.last, tail_lifetime))
        # Temporary text that the next request drops is left after the marker.
        dropped = conversations.broken[
            conversations.parent_row[conversations.broken] == traffic.last[conversations.parent[conversations.broken]]
        ]
        if len(dropped) > len(children) / 2:
            rolling = np.maximum(
                at_shared, replaced(np.zeros_like(logged), np.maximum(traffic.last - 1, 0), tail_lifetime)
            )
        previous_end = np.maximum(conversations.parting_row[children] - 1, traffic.starts[children])
        position = positions(traffic)
        far = position[traffic.last[children]] - position[previous_end] >= traffic.rule("lookback")[children]
        rolling[previous_end[far]] = np.maximum(rolling[previous_end[far]], tail_lifetime)
        yield from proposal("rolling", rolling, _ROLLING + (_SPARE if far.any() else ""))


def without_markers(scene: Scene) -> Fix:
    traffic = scene.traffic
    marker = np.where(traffic.each_row(_movable(scene)), NO_MARKER, traffic.rows.marker).astype(np.uint8)
    return _Policy("unread_writes", partial(traffic.with_rows, marker=marker), subject="none")


def longer_lifetimes(traffic: Traffic) -> Iterator[Fix]:
    offered = traffic.rule("long_seconds") > traffic.rule("short_seconds")
    if not offered.any():
        return
    duration = _spelled(traffic.rule("long_seconds")[offered][0])
    short = (traffic.rows.marker == SHORT_MARKER) & traffic.each_row(offered & traffic.rule("breakpoint"))
    on_head = short & ~traffic.in_messages
    if on_head.any() and (on_head != short).any():
        fix = f"Ask for the {duration} lifetime on the markers of the tools and system prompt, and leave the others."
        yield replace(_lifetime(traffic, on_head, LONG_MARKER, fix), variety="head")
    if short.any():
        yield _lifetime(traffic, short, LONG_MARKER, f"Ask for the {duration} lifetime on every cache marker.")
    on_azure = np.array([context.provider == "azure" for context in traffic.contexts.all])[traffic.calls.context]
    in_memory = offered & traffic.rule("automatic") & (has_setting(traffic, "cache_retention", "in_memory") | on_azure)
    if (in_memory & ~traffic.calls.long_lived).any():
        rewrite = partial(traffic.with_calls, long_lived=traffic.calls.long_lived | in_memory)
        fix = 'Set `prompt_cache_retention` to `"24h"`. It costs nothing extra.'
        risk = "The provider then stores cached prefixes for longer, which zero-retention terms may forbid."
        yield _Policy("expired", rewrite, "retention", "prompt_cache_retention", subject=fix, fix=fix, risk=risk)


def shorter_lifetimes(traffic: Traffic) -> Iterator[Fix]:
    long = (traffic.rows.marker == LONG_MARKER) & traffic.each_row(traffic.rule("breakpoint"))
    in_messages = long & traffic.in_messages
    if long.any():
        yield _lifetime(traffic, long, SHORT_MARKER, fix_for("overpaid_lifetime"))
    if in_messages.any() and (in_messages != long).any():
        fix = "Use the default lifetime on the markers in the messages, and keep the long one ahead of them."
        yield _lifetime(traffic, in_messages, SHORT_MARKER, fix)


def lengthened(scene: Scene) -> Iterator[Fix]:
    traffic, rows = scene.traffic, _shared_ends(scene)
    rows = rows[np.append(traffic.owner[rows][1:] != traffic.owner[rows][:-1], True)[: len(rows)]]
    owner = traffic.owner[rows]
    minimum = traffic.rule("minimum_tokens")[owner]
    near = (traffic.reach[rows] >= _NEAR_MINIMUM * minimum) & (traffic.reach[rows] < minimum)
    near &= (traffic.calls.floor_tokens[owner] == 0) & traffic.rule("documented")[owner]
    if near.sum() <= len(traffic) / 2:
        return
    rows, short_by = rows[near], (minimum - traffic.reach[rows])[near]
    tokens = replaced(traffic.rows.tokens, rows, traffic.rows.tokens[rows] + short_by + 0.02 * minimum[near])
    marker = replaced(traffic.rows.marker, rows, np.maximum(traffic.rows.marker[rows], SHORT_MARKER))
    fix = (
        f"Add about {np.median(short_by):,.0f} tokens of something useful, such as examples, to the shared text, "
        f"so that it passes this model's minimum of {minimum[near][0]:,.0f}."
    )
    rewrite = partial(traffic.with_rows, tokens=tokens, marker=marker)
    yield _Policy("below_minimum", rewrite, path=scene.path(rows[0]), fix=fix)


def _movable(scene: Scene) -> Flags:
    """A format that does not record markers can yield no advice on them."""
    request = scene.traffic.calls.request
    movable: Flags = scene.traffic.rule("breakpoint") & scene.shard.exact[request] & ~scene.column("prewarm")
    return movable


def _shared_ends(scene: Scene) -> Ints:
    """The rows at which text that conversations share ends: by its place in the prompt, never by hindsight."""
    traffic, conversations = scene.traffic, scene.conversations
    in_opening = replaced(np.zeros(len(traffic.owner), bool), conversations.opening_rows, True)
    sharers = conversations.prefix_sharers * in_opening
    question = conversations.opening_end - 1
    if (sharers[question] >= 2).mean() < 0.8:  # a question that happens to repeat is not the template's
        sharers[question] = 0
    widely = last_where(sharers >= max(2, 0.05 * conversations.count), traffic.starts)
    at_all = last_where(sharers >= 2, traffic.starts)
    usual = traffic.starts[:-1] + int(np.median(np.maximum(at_all - traffic.starts[:-1], -1)))
    usual = usual[(usual >= traffic.starts[:-1]) & (usual < question) & (usual > widely)]
    return np.union1d(widely[widely >= 0], usual)


def _lifetime(traffic: Traffic, rows: Flags, marker: int, fix: str) -> Fix:
    rewrite = partial(traffic.with_rows, marker=replaced(traffic.rows.marker, rows, marker))
    return _Policy("expired" if marker == LONG_MARKER else "overpaid_lifetime", rewrite, subject=fix, fix=fix)


def _spelled(seconds: float) -> str:
    return f"{seconds / 3600:g}-hour" if seconds >= 3600 else f"{seconds / 60:g}-minute"
