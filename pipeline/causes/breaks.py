"""Says how a follow-up differs from the request that it continues."""

import re
from typing import NamedTuple

from pipeline.analysis.blocks import MEDIA, TEXT, THINKING, TOOL_RESULT, TOOL_USE
from pipeline.analysis.traffic import ASSISTANT, SYSTEM_LEVEL, TOOLS_LEVEL
from pipeline.causes.fix import Scene
from pipeline.causes.naming import name_difference, respelling
from pipeline.result import Cause

_CALL_ID = re.compile(r'"(?:id|call_id|tool_use_id|tool_call_id|toolUseId)":"[^"]{0,512}"')
_SUMMARY_ROWS = 3  # a window may put this many rows of its own where the dropped turns were


class Break(NamedTuple):
    cause: Cause
    variety: str | None = None


SLID, PRUNED, ANNOTATED, EDITED, STRIPPED, DROPPED_BY_SERVER = (
    Break("history_rewrite", variety) for variety in ("slid", "pruned", "annotated", "edited", "stripped", "server")
)
RESERIALISED, RESPACED, RELABELLED = (
    Break("key_order", "history"),
    Break("whitespace", "history"),
    Break("role_mismatch", "history"),
)
RESUMED = Break("history_rewrite", "resumed")
HOISTED = Break("dynamic_content", "hoisted")


class Breaks:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._traffic, self._conversations = scene, scene.traffic, scene.conversations
        self._edits: dict[tuple[int, int], Break | None] = {}

    def of(self, child: int) -> Break:
        """`child` is one of the broken follow-ups."""
        level = self._traffic.rows.level
        old, new = self._conversations.parent_row[child], self._conversations.parting_row[child]
        if TOOLS_LEVEL in (level[old], level[new]):
            return Break(self.in_tools(self._conversations.parent[child], child))
        if (found := self.in_history(child)) is not None:
            return found
        if self._traffic.rows.block[old] == self._traffic.rows.block[new]:
            return RELABELLED
        return Break(name_difference([self._scene.text(old), self._scene.text(new)]))

    def in_history(self, child: int) -> Break | None:
        """None where the break is in the tools or the system prompt."""
        traffic, conversations = self._traffic, self._conversations
        old, new, parent = (
            conversations.parent_row[child],
            conversations.parting_row[child],
            conversations.parent[child],
        )
        if not traffic.in_messages[old]:
            return None
        theirs = traffic.rows.block[old : traffic.starts[parent + 1]].tolist()
        ours = traffic.rows.block[new : traffic.starts[child + 1]].tolist()
        if not traffic.in_messages[new]:
            return HOISTED if traffic.rows.level[new] == SYSTEM_LEVEL and theirs[-1] in ours else None
        if theirs[0] == ours[0]:
            return RELABELLED
        if THINKING in (traffic.kind[old], traffic.kind[new]) and traffic.kind[old] != traffic.kind[new]:
            return DROPPED_BY_SERVER if traffic.contexts.rule(traffic.calls.context[child]).drops_thinking else STRIPPED

        roles = traffic.rows.role[old : traffic.starts[parent + 1]].tolist()
        first_reply = roles.index(ASSISTANT) if ASSISTANT in roles else None
        if first_reply is not None and theirs[-1] in ours and ours.index(theirs[-1]) < len(theirs) - 1:
            later = theirs[first_reply + 1 :]
            if any(block in later for block in ours[:_SUMMARY_ROWS]) and theirs[first_reply] not in ours:
                return SLID
        if (same := self._respelt(old, new)) is not None:
            return same
        if first_reply is not None and traffic.kind[old] == TEXT and self._lost_a_piece(child, theirs, ours):
            return RESUMED
        shrunk = traffic.rows.tokens[new] < traffic.rows.tokens[old] / 2
        if traffic.kind[old] == MEDIA or (shrunk and (traffic.kind[old] == TOOL_RESULT or first_reply is not None)):
            return PRUNED
        return ANNOTATED if first_reply is None else EDITED

    def _lost_a_piece(self, child: int, theirs: list[int], ours: list[int]) -> bool:
        """Whether a block, or one end of it, left or joined the first message while every turn stayed."""
        conversations = self._conversations
        if conversations.parting_row[child] > conversations.opening_end[child]:
            return False
        if theirs[1:] == ours[: len(theirs) - 1] or theirs == ours[1 : len(theirs) + 1]:
            return True
        shorter, longer = sorted(map(self._traffic.blocks.text, (theirs[0], ours[0])), key=len)
        return theirs[1:] == ours[1 : len(theirs)] and bool(shorter) and shorter in longer

    def _respelt(self, old: int, new: int) -> Break | None:
        pair = (int(self._traffic.rows.block[old]), int(self._traffic.rows.block[new]))
        if pair not in self._edits:
            texts = [self._scene.text(old), self._scene.text(new)]
            if self._traffic.kind[old] in (TOOL_USE, TOOL_RESULT):
                texts = [_CALL_ID.sub('"id":""', text) for text in texts]
            cause = None if not all(texts) else "key_order" if texts[0] == texts[1] else respelling(texts)
            if cause == "whitespace" and self._traffic.kind[old] == TOOL_USE:
                cause = "key_order"
            self._edits[pair] = cause and (RESERIALISED if cause == "key_order" else RESPACED)
        return self._edits[pair]

    def in_tools(self, earlier: int, later: int) -> Cause:
        traffic, blocks = self._traffic, self._traffic.blocks
        lists = []
        for request in (earlier, later):
            rows = slice(traffic.starts[request], traffic.starts[request + 1])
            lists.append(blocks.canonical[traffic.rows.block[rows][traffic.rows.level[rows] == TOOLS_LEVEL]])
        before, after = (tools.tolist() for tools in lists)
        return "key_order" if before == after else "tool_order" if sorted(before) == sorted(after) else "tool_set"
