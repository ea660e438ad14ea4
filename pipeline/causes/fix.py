"""What a detector is shown, and what it proposes."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pipeline.analysis.arrays import Flags, Floats, Ints, numbered
from pipeline.analysis.conversations import Conversations
from pipeline.analysis.reconcile import Baseline
from pipeline.analysis.shard import Shard
from pipeline.analysis.traffic import Traffic
from pipeline.result import Cause, Piece

_ONE_OFF_VALUES = 3
_SLOW_CHANGE_SECONDS = 6 * 3600


@dataclass(frozen=True, eq=False)
class Scene:
    """One group's traffic, with the fixes so far applied."""

    traffic: Traffic
    shard: Shard
    baseline: Baseline
    served: Ints  # each request's row in the baseline
    quote: str

    @cached_property
    def conversations(self) -> Conversations:
        return Conversations(self.traffic)

    def text(self, row: int) -> str:
        return self.traffic.blocks.text(self.traffic.rows.block[row])

    def path(self, row: int) -> str | None:
        return self.shard.logged.path(self.traffic.rows.logged[row])

    def column(self, name: str) -> np.ndarray:
        return self.shard.column(name)[self.traffic.calls.request]

    @cached_property
    def missed(self) -> Flags:
        """Billed as a miss that the replay does not explain."""
        return np.isfinite(self.traffic.calls.ceiling_tokens)

    @cached_property
    def switched(self) -> Flags:
        """The follow-ups that change a setting, the model or the cache that they reach."""
        parent, salt = self.conversations.parent, self.traffic.rule("salts")[:, -1]
        switched: Flags = (parent >= 0) & (salt != salt[parent])
        return switched


@dataclass(frozen=True)
class Fix:
    cause: Cause
    rewrite: Callable[[], Traffic]
    variety: str | None = None
    path: str | None = None
    offset: int | None = None
    subject: Hashable = None  # tells it from other fixes of the same cause
    title: str | None = None  # where the cause's usual words are too vague
    fix: str | None = None
    risk: str | None = None
    template: list[Piece] = field(default_factory=list)
    is_policy: bool = False  # about markers and lifetimes, and chosen among alternatives

    @property
    def key(self) -> Hashable:
        return self.cause, self.variety, self.subject


Detector = Callable[[Scene], Iterator[Fix]]


def changed_once(values: np.ndarray, seconds: Floats) -> bool:
    """Whether the values follow one another rarely and for good, as with a release or midnight. That is no fault."""
    numbers, firsts = numbered(values)
    if len(values) < 2 * len(firsts) and len(firsts) > 2:
        return False
    lasts = np.zeros(len(firsts))
    lasts[numbers] = seconds
    span = seconds[-1] - seconds[0]
    in_turn = (lasts - seconds[firsts]).sum() <= 1.2 * span  # a rollout overlaps a little
    return bool(in_turn and (len(firsts) <= _ONE_OFF_VALUES or span >= _SLOW_CHANGE_SECONDS * (len(firsts) - 2)))
