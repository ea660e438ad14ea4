"""Learns a template, stable text with varying slots, from a few versions of one block."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

_PROBES, _PROBE_CHARS = 24, 32
_SHORT_CHARS = 300  # a stretch this short is aligned word by word
_MOST_DEPTH = 6
_LABEL_LINE_CHARS = 80
_LONGEST_VALUE = 48  # how far a slot's edge moves to take in a whole word, number or clock
_VALUE_HEAD = re.compile(r"[A-Za-z0-9_\u00c0-\u024f\u0370-\u06ff]*(?:(?<!\D)[-:/.+,]\d\w*)*")
_VALUE_TAIL = re.compile(r"[A-Za-z0-9_\u00c0-\u024f\u0370-\u06ff]*(?:[-:/.+]\d[A-Za-z0-9]*)*")
_WORD = re.compile(r"\s?[^\s\d]{3,}\s?")


@dataclass(frozen=True)
class Template:
    stable: tuple[str, ...]  # a slot lies between each two

    def values(self, text: str) -> list[str] | None:
        """What `text` has in each slot, or None if it does not fit."""
        head, *anchors, tail = self.stable
        at, end, found = len(head), len(text) - len(tail), []
        if at > end or not text.startswith(head) or not text.endswith(tail):
            return None
        for anchor in anchors:
            start = _find(text, anchor, at, end)
            if start < 0:
                return None
            found.append(text[at:start])
            at = start + len(anchor)
        return [*found, text[at:end]]

    def fill(self, values: Sequence[str]) -> str:
        return "".join(piece for pair in zip(self.stable, [*values, ""], strict=True) for piece in pair)

    def offset(self, values: Sequence[str], slot: int) -> int:
        return sum(map(len, self.stable[: slot + 1])) + sum(map(len, values[:slot]))

    def without_labels(self, slots: Sequence[int]) -> "Template":
        """Without the rest of each short sentence that holds one of these slots, since it moves with the value."""
        stable = list(self.stable)
        for slot in slots:
            start = max(stable[slot].rfind("\n"), stable[slot].rfind(". ")) + 1
            end = stable[slot + 1].find("\n") + 1
            if end and (start or not slot) and len(stable[slot]) - start + end <= _LABEL_LINE_CHARS:
                stable[slot], stable[slot + 1] = stable[slot][:start], stable[slot + 1][end:]
        return Template(tuple(stable))

    def joined(self, slot: int) -> "Template":
        """With `slot`, the next one and the text between them as one slot."""
        return Template(self.stable[: slot + 1] + self.stable[slot + 2 :])


def shared_length(a: str, b: str) -> int:
    """How many leading characters two texts share."""
    low, high = 0, min(len(a), len(b))
    step = 64
    while low < high:
        reach = min(low + step, (low + high + 1) // 2)
        if a.startswith(b[low:reach], low):
            low, step = reach, step * 4
        else:
            high = reach - 1
    return low


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of the items, evenly spaced, the first and last among them."""
    if len(items) <= count:
        return list(items)
    return [items[number * (len(items) - 1) // max(count - 1, 1)] for number in range(count)]


def relatives(seed: str, others: Sequence[str]) -> list[str]:
    """The texts among `others` that were made from the same template as `seed`."""
    probes = _probes(seed)
    masks = [sum(1 << bit for bit, probe in enumerate(probes) if probe in other) for other in others]
    counts = Counter(masks)

    def merit(wanted: int) -> int:
        # Squared, so that two templates with a common preamble stay apart.
        return wanted.bit_count() ** 2 * sum(count for mask, count in counts.items() if mask & wanted == wanted)

    best = max({a & b for a in counts for b in counts}, key=lambda wanted: (merit(wanted), wanted), default=0)
    return [other for other, mask in zip(others, masks, strict=True) if best and mask & best == best]


def learn(texts: Sequence[str]) -> Template:
    """The template of two or more different texts."""
    return Template(tuple(_align(list(texts), _MOST_DEPTH)))


def same_items(texts: Sequence[str]) -> bool:
    """Whether the texts hold the same several words, in whatever order."""
    lists = max(1, len(set(texts)) // 5)  # a release may have changed the items once or twice
    if len({len(text) for text in texts}) > lists:
        return False
    contents = {tuple(sorted(re.findall(r"\w+", text))) for text in texts}
    return len(contents) <= lists and min(map(len, contents)) > 1


def _align(texts: list[str], depth: int) -> list[str]:
    first = texts[0]
    if len(set(texts)) == 1:
        return [first]
    start = shared_length(min(texts), max(texts))
    start -= _open_value(first[max(start - _LONGEST_VALUE, 0) : start][::-1], _VALUE_TAIL)
    length = _shared_ending(texts, start)
    length -= _open_value(first[len(first) - length :][:_LONGEST_VALUE], _VALUE_HEAD)
    head, tail = first[:start], first[len(first) - length :]
    middles = [text[start : len(text) - length] for text in texts]

    anchor = None if depth == 0 or same_items(middles) else _anchor(middles) or _line_before_list(middles)
    if anchor is None:
        return [head, tail]
    halves = [middle.partition(anchor) for middle in middles]
    left = _align([half[0] for half in halves], depth - 1)
    right = _align([half[2] for half in halves], depth - 1)
    stable = [*left[:-1], left[-1] + anchor + right[0], *right[1:]]
    stable[0] = head + stable[0]
    stable[-1] += tail
    return stable


def _open_value(edge: str, pattern: re.Pattern[str]) -> int:
    """How much of the stable text beside a slot is really the value's, such as the date of a clock."""
    match = pattern.match(edge)
    return match.end() if match and match.end() < _LONGEST_VALUE else 0


def _shared_ending(texts: Sequence[str], start: int) -> int:
    first = texts[0]
    length = min(map(len, texts)) - start
    for text in texts[1:]:
        if not text.endswith(first[len(first) - length :]):
            length = shared_length(text[len(text) - length :][::-1], first[len(first) - length :][::-1])
    return length


def _anchor(texts: Sequence[str]) -> str | None:
    """A stretch that all the texts have, with the same stretches before it; an item of a shuffled list is none."""
    probes = [probe for probe in _probes(min(texts, key=len)) if all(probe in text for text in texts)]
    orders = [sorted(probes, key=text.find) for text in texts]
    before: list[set[str]] = [set() for _ in texts]
    steady = []
    for column in zip(*orders, strict=True):
        if len(set(column)) == 1 and all(seen == before[0] for seen in before):
            steady.append(column[0])
        for seen, probe in zip(before, column, strict=True):
            seen.add(probe)
    return steady[len(steady) // 2] if steady else None


def _line_before_list(texts: Sequence[str]) -> str | None:
    return "\n" if same_items([text.partition("\n")[2] for text in texts]) else None


def _probes(text: str) -> list[str]:
    if len(text) <= _SHORT_CHARS:
        found = [match.group() for match in islice(_WORD.finditer(text), _PROBES)]
    else:
        found = [text[at : at + _PROBE_CHARS] for at in spread(range(len(text) - _PROBE_CHARS + 1), _PROBES)]
        # A label between two slots is often a short line near an edge.
        lines = text[:_SHORT_CHARS].split("\n")[:4] + text[-_SHORT_CHARS:].split("\n")[-4:]
        found += [line[:_PROBE_CHARS] for line in lines if len(line) >= 6]
    return list(dict.fromkeys(found))


def _find(text: str, anchor: str, start: int, end: int) -> int:
    # Searching for a long needle is slow to set up, and its opening nearly always finds it.
    guess = text.find(anchor[:_PROBE_CHARS], start, end)
    return guess if guess < 0 or text.startswith(anchor, guess, end) else text.find(anchor, guess, end)
