"""History that is not sent again as it was: slid, pruned, annotated, stripped or serialised anew."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline.analysis.arrays import Ints, first_where
from pipeline.analysis.edits import layouts_of, rebuilt, with_tail
from pipeline.analysis.traffic import ASSISTANT, Traffic
from pipeline.causes import breaks
from pipeline.causes.breaks import Break, Breaks
from pipeline.causes.excerpts import outline
from pipeline.causes.fix import Fix, Scene

_LONGEST_WINDOW, _SHORTEST_WINDOW = 1.4, 0.65  # of the logged one, so that the mean stays about the same
_RECURRING_WITHIN_TURNS = 3
_REWRITE_IN_READS = 10  # what writing a token again costs, in reads of it
_SHAPES = {
    breaks.SLID: "oldest turns dropped",
    breaks.PRUNED: "old result replaced",
    breaks.ANNOTATED: "temporary text",
    breaks.EDITED: "earlier message edited",
    breaks.RESUMED: "text that leaves the first message",
    breaks.RELABELLED: "the same text under another role",
    breaks.STRIPPED: "reasoning removed",
    breaks.RESERIALISED: "serialised differently",
    breaks.RESPACED: "changed white space",
    breaks.HOISTED: "lifted system message",
}


def find_history_rewrites(scene: Scene) -> Iterator[Fix]:
    traffic, conversations, classify = scene.traffic, scene.conversations, Breaks(scene)
    children: dict[Break | None, list[int]] = defaultdict(list)
    for child in conversations.broken.tolist():
        children[classify.in_history(child)].append(child)
    for found, listed in sorted(children.items(), key=lambda item: -len(item[1])):
        affected = np.array(listed)
        if found not in _SHAPES or (
            found in (breaks.SLID, breaks.PRUNED, breaks.EDITED) and not _recurs(scene, affected)
        ):
            continue
        row = (conversations.parting_row if found == breaks.HOISTED else conversations.parent_row)[listed[0]]
        behind = traffic.total_tokens[traffic.owner[row]] - traffic.reach[row]
        path = scene.path(row)
        yield Fix(
            found.cause,
            partial(_notes_last if found == breaks.ANNOTATED else _appended, scene, affected, found),
            found.variety,
            path and (path.partition(".")[0] if found == breaks.SLID else path),
            template=outline(traffic.reach_before(row), _SHAPES[found], behind),
        )


def _recurs(scene: Scene, affected: Ints) -> bool:
    """An occasional cut buys a smaller prompt. It is a fault when it comes on turn after turn."""
    parent = np.append(scene.conversations.parent, -1)
    ancestor, again = affected, np.zeros(len(affected), bool)
    for _ in range(_RECURRING_WITHIN_TURNS):
        ancestor = parent[ancestor]
        again |= np.isin(ancestor, affected)
    return bool(again.mean() >= 0.3)


def _appended(scene: Scene, affected: Ints, found: Break) -> Traffic:
    """Each follow-up is its parent and its new turn, apart from the batches in which trimming still happens."""
    traffic, conversations = scene.traffic, scene.conversations
    tokens, starts = traffic.rows.tokens, traffic.starts.tolist()
    first_message = first_where(traffic.in_messages, traffic.starts).tolist()
    layouts = layouts_of(traffic)
    head_rows = [first - start for first, start in zip(first_message, starts, strict=False)]
    carried = np.zeros(len(traffic))
    faulty, otherwise_broken = set(affected.tolist()), set(np.setdiff1d(conversations.broken, affected).tolist())
    rewritten: set[int] = set()
    for child, parent in zip(
        conversations.follow_ups.tolist(), conversations.parent[conversations.follow_ups].tolist(), strict=True
    ):
        if child in otherwise_broken or not (child in faulty or parent in rewritten):
            continue
        own, parting = layouts[child], conversations.parting_row[child]
        new_turn = own[_new_turn(scene, child, parent) - starts[child] :]
        if found == breaks.HOISTED:
            head_rows[child] = head_rows[parent]
            layout = np.concatenate([layouts[parent], np.arange(parting, max(first_message[child], parting)), new_turn])
        else:
            layout = np.concatenate([own[: head_rows[child]], layouts[parent][head_rows[parent] :], new_turn])
        if found == breaks.SLID and child in faulty:
            layout = _trimmed(traffic, layout, parting - starts[child], tokens[parting : starts[child + 1]].sum())
        elif found == breaks.PRUNED:
            # Prune once carrying the old results has cost what one rewrite does; that needs no hindsight.
            carried[child] = carried[parent] + tokens[layout].sum() - tokens[own].sum()
            shared = (traffic.rows.block[layout[: len(own)]] == traffic.rows.block[own[: len(layout)]]).argmin()
            if carried[child] > _REWRITE_IN_READS * tokens[own[shared : -len(new_turn)]].sum():
                carried[child] = 0
                continue
        layouts[child] = layout
        rewritten.add(child)
    return rebuilt(traffic, layouts)


def _new_turn(scene: Scene, child: int, parent: int) -> int:
    """The child's first row that its parent had no version of."""
    traffic, latest = scene.traffic, int(scene.conversations.latest_turn[child])
    wanted = traffic.rows.block[traffic.last[parent]]
    if traffic.rows.block[latest - 1] == wanted:
        return latest
    found = np.flatnonzero(traffic.rows.block[traffic.starts[child] : latest] == wanted)
    return int(traffic.starts[child] + found[-1] + 1) if len(found) else latest


def _trimmed(traffic: Traffic, layout: Ints, pinned: int, logged_tokens: float) -> Ints:
    window = layout[pinned:]
    tokens = traffic.rows.tokens[window]
    if tokens.sum() <= _LONGEST_WINDOW * logged_tokens:
        return layout
    remaining = tokens[::-1].cumsum()[::-1]
    cuts = np.flatnonzero(traffic.rows.role[window] == traffic.rows.role[window[0]])
    cut = cuts[np.abs(remaining[cuts] - _SHORTEST_WINDOW * logged_tokens).argmin()]
    return np.append(layout[:pinned], window[cut:])


def _notes_last(scene: Scene, affected: Ints, _: Break) -> Traffic:
    """Each parent ends as its child remembers it, and the temporary text follows its last marker."""
    traffic, conversations = scene.traffic, scene.conversations
    layouts = layouts_of(traffic)
    for child in affected.tolist():
        parent, parting = conversations.parent[child], conversations.parting_row[child]
        replies = np.flatnonzero(traffic.rows.role[parting : traffic.starts[child + 1]] == ASSISTANT)
        kept = np.arange(traffic.starts[parent], conversations.parent_row[child])
        layout = np.append(kept, np.arange(parting, parting + replies[:1].sum()))
        layouts[parent] = layout if len(layout) else layouts[parent]
    fixed = rebuilt(traffic, layouts)
    # A marker that was ahead of the temporary text stays where it was.
    parents = np.unique(conversations.parent[affected])
    ahead = traffic.rows.marker[traffic.last[parents]] == 0
    unmoved = np.isin(fixed.owner, parents[ahead])
    fixed = fixed.with_rows(marker=np.where(unmoved, traffic.rows.marker[np.concatenate(layouts)], fixed.rows.marker))
    return with_tail(fixed, np.arange(len(traffic)), np.maximum(traffic.total_tokens - fixed.total_tokens, 0))
