"""How a file's prompts are put together, and how much text lies behind each of their parts.

Values share their parts instead of copying them, and a part is always older than the value that holds it. So one pass
from the newest value to the oldest places every part, however often the code doubles a string.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from pipeline.lint.rules import RuleName

_MOST_CHARS = 10**9
_MOST_HOLES = 32
_CLOSING_CHARS = 12  # a full stop, a time zone, a closing tag
_TAIL_CHARS = 160  # a few labels, such as "Question:" and "Answer:"


@dataclass(slots=True, eq=False)
class Value:
    chars: int = 0  # of the text that the source spells out
    parts: list[tuple["Value", "Place"]] = field(default_factory=list)
    holes: dict[str, tuple["Value", "Place"]] = field(default_factory=dict)  # by the name that can fill each
    fields: dict[str, "Value"] | None = None  # of an object whose keys the source spells out
    rule: RuleName | None = None
    span: tuple[int, int] = (0, 0)  # where the source breaks the rule
    varies: bool = False  # it, or a part of it, is different from one request to the next
    constant: bool = False
    keys_spelled_out: bool = False  # is a list of objects whose keys the source spells out
    unordered: bool = False  # is a set
    in_set_order: bool = False  # holds what a loop over a set gave
    open_ended: bool = False  # holds reusable text of unknown length
    history: bool = False  # holds the earlier turns, so whatever follows is new anyway
    speaks_to_model: bool = False  # holds a chat message, or text that opens as a system prompt does
    excused: bool = False  # is no prompt after all, or is reported where its value is made

    @property
    def keys_in_order(self) -> bool:
        return self.fields is not None or self.keys_spelled_out

    @property
    def known(self) -> bool:
        """Whether the source shows anything of it."""
        return bool(self.parts or self.constant or self.varies or self.unordered or self.rule or self.keys_in_order)


class Place(NamedTuple):
    """Where a part lies in a value."""

    ahead: int = 0
    behind: int = 0
    open_ended: bool = False  # more text than `behind` follows
    after_history: bool = False

    def within(self, outer: "Place") -> "Place":
        if outer == WHOLE:
            return self
        return Place(
            min(self.ahead + outer.ahead, _MOST_CHARS),
            min(self.behind + outer.behind, _MOST_CHARS),
            self.open_ended or outer.open_ended,
            self.after_history or outer.after_history,
        )

    def worse(self, other: "Place") -> "Place":
        # A part that is a prompt by its name and also follows the history is in the newest message.
        worst = max(self, other, key=lambda place: (place.behind, place.open_ended))
        return worst._replace(after_history=self.after_history or other.after_history)

    @property
    def harmless(self) -> bool:
        at_end = self.behind < _CLOSING_CHARS or self.behind < min(_TAIL_CHARS, self.ahead / 3)
        return self.after_history or (at_end and not self.open_ended)


WHOLE = Place()


class Graph:
    def __init__(self) -> None:
        self._values: list[Value] = []
        self._prompts: set[Value] = set()

    def add(self, value: Value) -> Value:
        self._values.append(value)
        return value

    def fault(self, rule: RuleName, span: tuple[int, int]) -> Value:
        return self.add(Value(rule=rule, span=span, varies=True, in_set_order=rule == "set_order"))

    def join(self, parts: Sequence[Value]) -> Value:
        """The parts one after another."""
        total = sum(part.chars for part in parts)
        last_open = max((index for index, part in enumerate(parts) if part.open_ended), default=-1)
        placed, ahead, after_history = [], 0, False
        for index, part in enumerate(parts):
            placed.append((part, Place(ahead, total - ahead - part.chars, index < last_open, after_history)))
            ahead += part.chars
            after_history = after_history or part.history
        return self.compose(total, placed)

    def either(self, options: Sequence[Value]) -> Value:
        value = self.compose(max((option.chars for option in options), default=0), [(o, WHOLE) for o in options])
        value.unordered = any(option.unordered for option in options)
        return value

    def fill(self, template: Value, arguments: dict[str, Value]) -> Value:
        """A template or a function's result, with these values in its holes."""
        placed, chars = [(template, WHOLE)], template.chars
        for name, (hole, place) in template.holes.items():
            if (argument := arguments.get(name)) is not None:
                placed.append((argument, place))
                chars += argument.chars
                hole.excused = hole.excused or argument.varies or argument.constant or argument.rule is not None
        value = self.compose(chars, placed)
        value.unordered, value.fields = template.unordered, template.fields
        if template in self._prompts:
            self.mark_prompt(value)
        return value

    def compose(self, chars: int, placed: list[tuple[Value, Place]]) -> Value:
        value = Value(chars=min(chars, _MOST_CHARS), parts=placed, constant=True)
        for part, place in placed:
            value.varies |= part.varies
            value.in_set_order |= part.in_set_order
            value.constant &= part.constant
            value.open_ended |= part.open_ended
            value.history |= part.history
            value.speaks_to_model |= part.speaks_to_model
            for name, (hole, inner) in islice(part.holes.items(), _MOST_HOLES - len(value.holes)):
                value.holes.setdefault(name, (hole, inner.within(place)))
        return self.add(value)

    @property
    def has_prompts(self) -> bool:
        return bool(self._prompts)

    def mark_prompt(self, value: Value) -> None:
        self._prompts.add(value)

    def faults(self) -> Iterator[tuple[Value, Place]]:
        """Each value that breaks a rule in a prompt, at its costliest place."""
        places = dict.fromkeys(self._prompts, WHOLE)
        for value in reversed(self._values):
            place = places.get(value)
            if place is None or value.excused:
                continue
            # JSON with no more than a label behind it is the message's own data.
            data = value.rule == "unsorted_json" and place.behind < _TAIL_CHARS and not place.open_ended
            if value.rule and not (place.harmless or data):
                yield value, place
            for part, inner in value.parts:
                found = inner.within(place)
                places[part] = found.worse(places[part]) if part in places else found
