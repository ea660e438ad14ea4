"""A side call, such as a summary, that sends a warm conversation again under another prefix."""

import re
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from pipeline.analysis.arrays import joined, ranges, take
from pipeline.analysis.edits import replaced
from pipeline.analysis.traffic import SYSTEM_LEVEL, Traffic
from pipeline.causes.excerpts import outline
from pipeline.causes.fix import Fix, Scene
from pipeline.causes.templates import spread

_WORDS = re.compile(r"(?<=[ \"])\w[\w ,.]{23,63}")
_MOST_CANDIDATES = 300
_INSTRUCTION_TOKENS = 40


def find_side_calls(scene: Scene) -> Iterator[Fix]:
    pairs = _under_another_system_prompt(scene) | _from_elsewhere(scene)
    if pairs:
        request = next(iter(pairs))
        template = outline(0, "another system prompt, then the whole conversation again", 0)
        path = scene.path(scene.conversations.parting_row[request])
        yield Fix("side_call", partial(_under_own_prefix, scene, pairs), path=path, template=template)


def _under_another_system_prompt(scene: Scene) -> dict[int, int]:
    """Follow-ups that go nowhere, under a system prompt that no continuing request uses."""
    traffic, conversations = scene.traffic, scene.conversations
    leaves = conversations.broken_openings[~conversations.has_child[conversations.broken_openings]]
    if not len(leaves):
        return {}
    system = traffic.sum_rows(traffic.blocks.rendered[traffic.rows.block] * (traffic.rows.level == SYSTEM_LEVEL))
    parents = conversations.parent[leaves]
    settled = (conversations.parent[parents] >= 0) & (system[parents] == system[conversations.parent[parents]])
    leaves = leaves[settled & ~np.isin(system[leaves], system[conversations.has_child])]
    return dict(zip(leaves.tolist(), scene.served[conversations.parent[leaves]].tolist(), strict=True))


def _from_elsewhere(scene: Scene) -> dict[int, int]:
    """Cold first requests that hold the latest turn of a live conversation, of any route, as blocks or as one text."""
    traffic, conversations = scene.traffic, scene.conversations
    lone = np.flatnonzero((conversations.parent < 0) & ~conversations.has_child)
    own_rows = traffic.in_messages & (conversations.block_sharers < 2)
    novel = traffic.sum_rows(traffic.rows.tokens * own_rows)
    lone = lone[novel[lone] > np.maximum(traffic.rule("minimum_tokens"), 0.5 * traffic.total_tokens)[lone]]
    if not len(lone):
        return {}
    served = scene.baseline.traffic
    talking = scene.baseline.continuing
    sizes, seconds = served.reach[served.last[talking]], served.calls.seconds[talking]
    models = served.contexts.of(served.calls.context[talking], "model")

    @cache
    def words_of(candidate: int) -> str | None:
        text = served.blocks.text(served.rows.block[served.last[candidate]])
        found = _WORDS.search(text, len(text) // 2) or _WORDS.search(text)
        return found.group() if found else None

    def source_of(request: int) -> int | None:
        now, rule = traffic.calls.seconds[request], traffic.contexts.rule(traffic.calls.context[request])
        recent = np.arange(*np.searchsorted(seconds, [now - rule.short_seconds, now]))[::-1]
        same_model = models[recent] == traffic.contexts.of(traffic.calls.context[request], "model")
        rows = slice(traffic.starts[request], traffic.starts[request + 1])
        text = "\n".join(map(traffic.blocks.text, traffic.rows.block[rows][own_rows[rows]].tolist()))
        for candidate in talking[
            recent[same_model & (sizes[recent] > 0.6 * novel[request])][:_MOST_CANDIDATES]
        ].tolist():
            if (words := words_of(candidate)) and words in text and _holds_most_of(text, served, candidate):
                return int(candidate)
        return None

    largest = lone[np.argsort(novel[lone])[-2:]].tolist()
    if all(source_of(request) is None for request in {*largest, *spread(lone.tolist(), 3)}):
        return {}
    return {request: source for request in lone.tolist() if (source := source_of(request)) is not None}


def _holds_most_of(text: str, served: Traffic, request: int) -> bool:
    rows = np.arange(served.starts[request], served.starts[request + 1])
    blocks = spread(served.rows.block[rows[served.in_messages[rows]]].tolist(), 8)
    probes = [found.group() for block in blocks if (found := _WORDS.search(served.blocks.text(block)))]
    return len(probes) >= 3 and sum(probe in text for probe in probes) >= 0.6 * len(probes)


def _under_own_prefix(scene: Scene, pairs: dict[int, int]) -> Traffic:
    traffic, served = scene.traffic, scene.baseline.traffic
    requests, sources = np.array(list(pairs)), np.array(list(pairs.values()))
    borrowed = served.subset(sources)
    firsts = replaced(traffic.starts[:-1], requests, len(traffic.owner) + borrowed.starts[:-1])
    lengths = replaced(traffic.lengths, requests, borrowed.lengths)
    fixed = traffic.with_layout(take(joined([traffic.rows, borrowed.rows]), ranges(firsts, lengths)), lengths)
    # Whatever the side call had beyond the conversation, its instruction included, is sent last.
    beyond = traffic.sum_rows(traffic.rows.tokens * (traffic.rows.level >= SYSTEM_LEVEL))[requests]
    beyond -= borrowed.sum_rows(borrowed.rows.tokens * borrowed.in_messages)
    return fixed.with_calls(
        context=replaced(traffic.calls.context, requests, borrowed.calls.context),
        tail_tokens=replaced(traffic.calls.tail_tokens, requests, np.maximum(beyond, _INSTRUCTION_TOKENS)),
    )
