"""Links one group's requests into conversations by shared content, and finds where each request parts from the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.analysis.arrays import Flags, Ints, changed, first_where, last_where, numbered, ranges
from pipeline.analysis.traffic import ASSISTANT, Traffic

_ORPHAN_CANDIDATES, _ORPHAN_TRIES = 200, 8


@dataclass(frozen=True, eq=False)
class Conversations:
    """Requests and rows are numbered as in `traffic`, which is in time order."""

    traffic: Traffic

    @cached_property
    def turn_starts(self) -> Flags:
        """The first row of each assistant turn."""
        role = self.traffic.rows.role
        starts: Flags = (role == ASSISTANT) & (changed(role) | (self.traffic.place == 0))
        return starts

    @cached_property
    def turns(self) -> Ints:
        return self.traffic.sum_rows(self.turn_starts)

    @cached_property
    def latest_turn(self) -> Ints:
        """The row at which the last assistant turn starts, or -1."""
        return last_where(self.turn_starts, self.traffic.starts)

    @cached_property
    def parent(self) -> Ints:
        """The earlier request that each one continues, or -1."""
        if not self.turns.any():
            return np.full(len(self.traffic), -1)
        history = np.flatnonzero(np.arange(len(self.traffic.owner)) < self.traffic.each_row(self.latest_turn))
        history = history[self.traffic.in_messages[history]]
        parent = np.maximum(self._extended(history), self._quoted(history))
        return self._nearest(self._with_orphans_adopted(parent))

    @cached_property
    def follow_ups(self) -> Ints:
        return np.flatnonzero(self.parent >= 0)

    @cached_property
    def root(self) -> Ints:
        """The first request of each one's conversation."""
        return _roots(self.parent)

    @cached_property
    def has_child(self) -> Flags:
        return np.bincount(self.parent[self.follow_ups], minlength=len(self.traffic)) > 0

    @cached_property
    def count(self) -> int:
        return len(self.traffic) - len(self.follow_ups)

    @cached_property
    def kept(self) -> Ints:
        """How many rows a follow-up shares with its parent, and a first request with any earlier request."""
        traffic, parent = self.traffic, self.parent
        numbers, firsts = self.prefixes
        rows = np.arange(len(numbers))
        theirs = np.minimum(traffic.each_row(traffic.starts[parent]) + traffic.place, len(rows) - 1)
        same = np.where(traffic.each_row(parent >= 0), numbers[theirs] == numbers, firsts[numbers] < rows)
        return traffic.sum_rows(same)

    @cached_property
    def broken(self) -> Ints:
        """The follow-ups that do not repeat all of their parent."""
        follow_ups = self.follow_ups
        return follow_ups[self.kept[follow_ups] < self.traffic.lengths[self.parent[follow_ups]]]

    @cached_property
    def parting_row(self) -> Ints:
        """Each request's first row that is not kept; its last, if all are."""
        return (self.traffic.starts[:-1] + self.kept).clip(max=self.traffic.last)

    @cached_property
    def parent_row(self) -> Ints:
        """What a broken follow-up's parent had in that place."""
        return self.traffic.starts[self.parent] + self.kept

    @cached_property
    def prefixes(self) -> tuple[Ints, Ints]:
        return numbered(self.traffic.chain)

    @cached_property
    def prefix_sharers(self) -> Ints:
        """For each row, how many conversations open with the same prefix."""
        return self._sharers(self.prefixes[0])

    @cached_property
    def block_sharers(self) -> Ints:
        """For each row, how many conversations have its block in their first request."""
        return self._sharers(self.blocks[0])

    @cached_property
    def opening_end(self) -> Ints:
        """The row after each request's opening: its tools, system prompt, examples and first question."""
        if not self.turns.any():
            return self.traffic.starts[1:]
        own_turn = self.turn_starts & (self.block_sharers < max(2, 0.02 * self.count))
        return np.maximum(first_where(own_turn, self.traffic.starts), self.traffic.starts[:-1] + 1)

    @cached_property
    def opening_rows(self) -> Ints:
        return ranges(self.traffic.starts[:-1], self.opening_end - self.traffic.starts[:-1])

    @cached_property
    def broken_openings(self) -> Ints:
        """The broken follow-ups that part from their parent within the opening."""
        return self.broken[self.parting_row[self.broken] < self.opening_end[self.broken]]

    @cached_property
    def cold_openings(self) -> Ints:
        """The first requests, after the very first, that have something new within the opening."""
        firsts = np.flatnonzero((self.parent < 0) & (self.kept < self.traffic.lengths))[1:]
        return firsts[self.parting_row[firsts] < self.opening_end[firsts]]

    @cached_property
    def blocks(self) -> tuple[Ints, Ints]:
        return numbered(self.traffic.rows.block)

    def _sharers(self, numbers: Ints) -> Ints:
        return np.bincount(numbers[self.traffic.each_row(self.parent < 0)], minlength=len(numbers))[numbers]

    def _extended(self, history: Ints) -> Ints:
        """The latest request that is, whole, a prefix of each one's history."""
        traffic, numbers = self.traffic, self.prefixes[0]
        endings = np.sort(numbers[traffic.last] << 32 | np.arange(len(traffic)))
        history = history[(np.bincount(numbers[traffic.last], minlength=len(numbers)) > 0)[numbers[history]]]
        wanted = numbers[history] << 32 | traffic.owner[history]
        found = endings[np.searchsorted(endings, wanted) - 1]
        earlier = (found >> 32 == numbers[history]) & (found < wanted)
        return self._greatest(history[earlier], found[earlier] & 0xFFFFFFFF)

    def _quoted(self, history: Ints) -> Ints:
        """The latest request that brought in anything which each one's history holds. It survives edits and windows."""
        traffic, (numbers, firsts) = self.traffic, self.blocks
        origin = traffic.owner[firsts[numbers[history]]]
        earlier = origin < traffic.owner[history]
        parent = self._greatest(history[earlier], origin[earlier])
        # Sharing examples is not continuing: the last assistant turn must be newer than the parent.
        turns = np.flatnonzero(self.turn_starts)
        exchange, first_exchange = numbered(numbers[turns] << 32 | numbers[turns - 1])
        latest = np.minimum(np.searchsorted(turns, self.latest_turn), len(turns) - 1)
        newer = traffic.owner[turns[first_exchange[exchange[latest]]]] > parent
        own_words = traffic.owner[firsts[numbers[turns[latest]]]] == np.arange(len(traffic))
        return np.where(newer & (own_words | (self.turns > self.turns[parent])), parent, -1)

    def _greatest(self, rows: Ints, values: Ints) -> Ints:
        greatest = np.full(len(self.traffic), -1)
        np.maximum.at(greatest, self.traffic.owner[rows], values)
        return greatest

    def _with_orphans_adopted(self, parent: Ints) -> Ints:
        """A second request shares no block with a first whose only message carried temporary text."""
        traffic, parent = self.traffic, parent.copy()
        childless = np.setdiff1d(np.flatnonzero(self.turns == 0), parent)
        failures = 0
        for orphan in np.flatnonzero((parent < 0) & (self.turns == 1)) if len(childless) else ():
            question = traffic.blocks.text(traffic.rows.block[self.latest_turn[orphan] - 1])
            candidates = childless[: np.searchsorted(childless, orphan)][::-1][:_ORPHAN_CANDIDATES]
            asked = (traffic.blocks.text(block) for block in traffic.rows.block[traffic.last[candidates]])
            found = next((at for at, text in enumerate(asked) if question and question in text), None)
            failures = failures + 1 if found is None else 0
            if found is not None:
                parent[orphan] = candidates[found]
            elif failures == _ORPHAN_TRIES:
                break
        return parent

    def _nearest(self, parent: Ints) -> Ints:
        """Where all recent turns were rewritten, content points too far back; the count of turns does not."""
        late = np.flatnonzero((parent >= 0) & (self.turns[parent] < self.turns - 1))
        if not len(late):
            return parent
        stage, _ = numbered(np.append((keys := _roots(parent) << 32 | self.turns), keys[late] - 1))
        ordered = np.sort(stage[: len(parent)] << 32 | np.arange(len(parent)))
        wanted = stage[len(parent) :] << 32 | late
        found = ordered[np.searchsorted(ordered, wanted) - 1]
        better = (found >> 32 == wanted >> 32) & (found < wanted)
        parent[late[better]] = np.maximum(found[better] & 0xFFFFFFFF, parent[late[better]])
        return parent


def _roots(parent: Ints) -> Ints:
    root = np.where(parent >= 0, parent, np.arange(len(parent)))
    while ((above := root[root]) != root).any():
        root = above
    return root
