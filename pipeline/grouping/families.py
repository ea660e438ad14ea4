"""Texts that come from one template, told by the sentences that they share, wherever those stand."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from xxhash import xxh3_64_intdigest

# A sentence is known by its ending, which a value put ahead of it leaves alone, and weighs its length.
Sentences = dict[str, int]

_ENDING_CHARS = 48
_LONG_SENTENCE = 300
_WINDOWS, _WINDOW_CHARS = 8, 400
_SAME_SHARE = 0.7
_RELATED_SHARE, _RELATED_CHARS = 0.3, 200
_SAMPLES = 8
_MOST_SENTENCES = 1_000_000  # about 200 MB; past it, texts are matched but start no new family
# The last three are for prompts that hold JSON.
_BREAKS = ((". ", ".\n"), ("。", "。\n"), ("\\n", "\n"), ('", "', "\n"), ('","', "\n"), ('"}', "\n"))
_DIGIT = re.compile(r"\d")


@dataclass(eq=False)
class Family:
    samples: list[Sentences]  # the first is the founder's
    relative: "Family | None"  # the earlier family that it shares most with
    openings: int = 0
    requests: int = 0
    merged_into: "Family | None" = field(default=None, repr=False)

    @property
    def root(self) -> "Family":
        family = self
        while family.merged_into:
            family = family.merged_into
        return family

    def absorb(self, other: "Family") -> None:
        other.merged_into = self
        self.openings += other.openings
        self.requests += other.requests
        self.samples += other.samples[: max(_SAMPLES - len(self.samples), 0)]

    def fingerprints(self) -> list[int]:
        """Hashes of its stable sentences, in an order that an edit elsewhere in the text does not change."""
        seen = Counter(sentence for sample in self.samples for sentence in sample)
        enough = max(seen.values(), default=0) * 0.75
        stable = [sentence for sentence, samples in seen.items() if samples >= enough]
        # A date is the same all day, and would give the family another name every night.
        ranked = sorted(
            (bool(_DIGIT.search(sentence)), len(sentence) < _ENDING_CHARS, xxh3_64_intdigest(sentence.encode()))
            for sentence in stable
        )
        return [fingerprint for *_, fingerprint in ranked]


class Families:
    """The same texts in the same order give the same families."""

    def __init__(self) -> None:
        self._families: list[Family] = []
        self._first_with: dict[str, Family] = {}
        self._sentences = 0

    def add(self, text: str, openings: int, requests: int) -> Family | None:
        family, share = self._nearest(_probed(text))
        if family is None or share < _SAME_SHARE:
            family = self._found(text) if self._sentences < _MOST_SENTENCES else family
        elif len(family.samples) < _SAMPLES and self._sentences < _MOST_SENTENCES:
            family.samples.append(_sentences(text))
            self._sentences += len(family.samples[-1])
        if family:
            family.openings += openings
            family.requests += requests
        return family

    def merge_small(self, fewest_openings: int) -> None:
        """Where most of a text varies, each one founds a family. Those join the one whose sentences they share."""
        for family in reversed(self._families):
            if family.relative and family.openings < fewest_openings:
                family.merged_into = family.relative
        for family in self._families:
            if family.merged_into:
                family.root.absorb(family)

    def merge_pooled(self) -> None:
        """Texts that are each drawn from one pool, as tools picked for the question are, can found several families."""
        holders: dict[str, Family] = {}
        for family in sorted((f for f in self._families if not f.merged_into), key=lambda f: -f.openings):
            sentences = {sentence: weight for sample in family.samples for sentence, weight in sample.items()}
            shared: Counter[Family] = Counter()
            for sentence, weight in sentences.items():
                if holder := holders.get(sentence):
                    shared[holder] += weight
            for holder, weight in shared.most_common(1):
                if weight >= _SAME_SHARE * sum(sentences.values()):
                    holder.absorb(family)
            for sentence in sentences:
                holders.setdefault(sentence, family.root)

    def _found(self, text: str) -> Family:
        sentences = _sentences(text)
        relative, share = self._nearest(sentences)
        is_related = share >= _RELATED_SHARE or share * sum(sentences.values()) >= _RELATED_CHARS
        family = Family([sentences], relative if is_related else None)
        self._families.append(family)
        self._sentences += len(sentences)
        for sentence in sentences:
            self._first_with.setdefault(sentence, family)
        return family

    def _nearest(self, sentences: Sentences) -> tuple[Family | None, float]:
        """The family whose founder has most of these sentences, and the share of their weight that it has."""
        votes = Counter(map(self._first_with.get, sentences))
        best, most = None, 0
        for family, _ in votes.most_common(4):
            if family:
                shared = sum(map(sentences.__getitem__, sentences.keys() & family.samples[0].keys()))
                if shared > most:
                    best, most = family, shared
        return best, most and most / sum(sentences.values())


def _split(text: str) -> list[str]:
    for ending, broken in _BREAKS:
        text = text.replace(ending, broken)
    return text.split("\n")


def _weighed(pieces: Iterable[str]) -> Sentences:
    return {piece[-_ENDING_CHARS:]: len(piece) for piece in map(str.strip, pieces) if len(piece) > 2}


def _sentences(text: str) -> Sentences:
    pieces = _split(text)
    # A very long sentence is known by its opening as well, in case it ends in what varies.
    openings = {piece[:_ENDING_CHARS]: _LONG_SENTENCE for piece in pieces if len(piece) > _LONG_SENTENCE}
    return openings | _weighed(pieces)


def _probed(text: str) -> Sentences:
    """The sentences at a few places in a long text, which are enough to tell that it was seen before."""
    step = len(text) // _WINDOWS
    if step > _WINDOW_CHARS:
        windows = (_split(text[start : start + _WINDOW_CHARS])[1:-1] for start in range(step // 2, len(text), step))
        if len(found := _weighed(piece for pieces in windows for piece in pieces)) >= _WINDOWS:
            return found
    return _sentences(text)
