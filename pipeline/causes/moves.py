"""Where changing text goes once it is taken out of the shared prefix."""

import numpy as np

from pipeline.analysis.arrays import Flags, Floats, Ints, numbered
from pipeline.analysis.conversations import Conversations
from pipeline.analysis.edits import with_rows_before, with_tail, without_rows
from pipeline.analysis.traffic import MESSAGES_LEVEL, USER, Rows, Traffic
from pipeline.causes.naming import Changes

_STRAY_CHANGE_SHARE = 0.04  # of follow-ups; a few links are wrong
_REPEATED_SHARE = 0.7


def when_it_changes(conversations: Conversations, requests: Ints, values: np.ndarray) -> Changes:
    """`values` holds one for each of `requests`."""
    value_of = np.full(len(conversations.traffic) + 1, -1)
    value_of[requests], firsts = numbered(values)
    own, parents = value_of[requests], value_of[conversations.parent[requests]]
    continued = parents >= 0
    if (own != parents)[continued].sum() > max(1, _STRAY_CHANGE_SHARE * continued.sum()):
        return "request"
    # The commonest value is left out, since it may be the slot's absence.
    recurring = len(firsts) - 1 <= _REPEATED_SHARE * (len(requests) - np.bincount(own).max())
    if continued.sum() >= max(2, 0.05 * len(requests)) or recurring:
        return "conversation"
    return "unknown"


def variety_of(conversations: Conversations, changes: Changes) -> str | None:
    """Which wording of the fix suits."""
    if changes == "conversation":
        return "conversation"
    return None if conversations.turns.any() else "one_shot"


def moved(
    conversations: Conversations,
    emptied: Traffic,
    rows: Ints,
    blocks: Ints,
    tokens: Floats,
    gone: Flags,
    changes: Changes,
) -> Traffic:
    """Takes `blocks` of so many `tokens` from `rows`, which `emptied` has without them; the rows in `gone` go too.

    What holds for a conversation joins its first user message. Anything else goes after the last marker.
    """
    traffic = conversations.traffic
    owners = traffic.owner[rows]
    if changes != "conversation":
        return with_tail(without_rows(emptied, gone), owners, tokens)
    ends = conversations.opening_end[owners]
    marker = np.where(
        traffic.in_messages[ends - 1] & (len(conversations.follow_ups) > 0), traffic.rows.marker[ends - 1], 0
    )
    same = np.ones(len(rows), np.uint8)
    marker = (marker * np.append(owners[1:] != owners[:-1], True)).astype(np.uint8)
    new = Rows(blocks, same * USER, same * MESSAGES_LEVEL, marker, tokens, traffic.rows.logged[rows])
    return without_rows(with_rows_before(emptied, ends, owners, new), np.insert(gone, ends, False))
