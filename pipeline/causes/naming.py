"""Names a slot by the values that it takes, and by when they change."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Literal

from pipeline.causes import patterns
from pipeline.causes.templates import Template, learn, same_items, shared_length, spread
from pipeline.result import Cause

Changes = Literal["request", "conversation", "unknown"]

REORDERED: tuple[Cause, ...] = ("list_order", "key_order", "whitespace")
SHORT_VALUE_CHARS = 320
_LABEL_CHARS, _LONGEST_TIME_CHARS = 48, 90
_JOINING_CHARS = 200  # less stable text than this between two slots of one kind makes them one
_OPAQUE = re.compile(r"(?=.{0,80}\d)[\w.:+/=#-]+|[A-Za-z]{16,}")
_KEY_AHEAD = re.compile(r"[^\"'\n]{0,80}\\{0,3}[\"']\s?:")
_OTHER_SPACES = ("\\n", "\\r", "\\t", "\u200b", "\ufeff")
_TIME_LABEL = re.compile(r"(?i)\b(?:now|time|date|today|timestamp|clock)\b")
_REQUEST_LABEL = re.compile(r"(?i)(?<![a-z])(?:request|req|trace|span|nonce|correlation|message|run|call)(?![a-z])")
_CALENDAR_WORDS = re.compile(
    r"(?i)(?:\W|\d|(?:mon|tues|wednes|thurs|fri|satur|sun)day|[ap]m|utc|morning|afternoon|evening)+"
)


@dataclass(frozen=True)
class NamedTemplate:
    template: Template
    causes: tuple[Cause, ...]  # of each slot


def name_difference(texts: Sequence[str]) -> Cause:
    """Why these versions of one block differ: the cause of the first slot."""
    versions = spread(list(dict.fromkeys(texts)), 24)
    if len(versions) < 2:
        return "dynamic_content"
    return respelling(versions) or name_slots(learn(versions), versions).causes[0]


def respelling(versions: Sequence[str]) -> Cause | None:
    """The cause, if the versions say the same thing and differ only in how it is written."""
    if all(same_but_for_space(versions[0], other) for other in versions[1:]):
        return "whitespace"
    try:
        first, *rest = (_parsed(json.loads(version)) for version in versions)
    except (ValueError, RecursionError):
        return None
    return "key_order" if all(other == first for other in rest) else None


def without_space(text: str) -> str:
    for space in _OTHER_SPACES:
        text = text.replace(space, "")
    return "".join(text.split())


def same_but_for_space(a: str, b: str) -> bool:
    # Nearly always the few characters at which they part settle it.
    start = max(shared_length(a, b) - 1, 0)
    near_a, near_b = (without_space(text[start : start + _LABEL_CHARS]).strip("\\") for text in (a, b))
    return (near_a.startswith(near_b) or near_b.startswith(near_a)) and without_space(a) == without_space(b)


def name_slots(template: Template, texts: Sequence[str]) -> NamedTemplate:
    """Names each slot, and joins neighbours that are parts of one value or one region."""
    while True:
        rows = [values for text in texts if (values := template.values(text)) is not None]
        if len(rows) < 2:
            return NamedTemplate(template, tuple("dynamic_content" for _ in template.stable[1:]))
        columns = list(zip(*rows, strict=True))
        causes = [name_slot(column, *around) for column, around in zip(columns, pairwise(template.stable), strict=True)]
        joins = [
            slot
            for slot, between in enumerate(template.stable[1:-1])
            if _belong_together(causes[slot], between, causes[slot + 1], columns[slot + 1])
            or any(causes[side] == "dynamic_content" and _repeats(between, columns[side]) for side in (slot, slot + 1))
        ]
        if not joins:
            return NamedTemplate(template, tuple(causes))
        for slot in reversed(joins):
            template = template.joined(slot)


def name_slot(values: Sequence[str], before: str = "", after: str = "", changes: Changes = "unknown") -> Cause:
    distinct = list(dict.fromkeys(values))
    # Where some requests lack the slot, its label is part of it; the value is what varies in the others.
    if "" in distinct and len(present := [value for value in distinct if value]) > 1:
        inner = learn(present)
        head, tail = inner.stable[0], inner.stable[-1]
        distinct = [value[len(head) : len(value) - len(tail)] for value in present]
        before, after = before + head, tail + after
    label = before[-_LABEL_CHARS:].rpartition("\n")[2] or before[-_LABEL_CHARS:]

    def mostly(test: Callable[[str], object]) -> bool:
        filled = [value for value in distinct if value] or distinct
        return sum(bool(test(value)) for value in filled) >= 0.75 * len(filled)

    if len(distinct) > 1 and respelling(distinct) == "whitespace":
        return "whitespace"
    if not mostly(lambda value: len(value) <= SHORT_VALUE_CHARS) or not mostly(lambda v: _is_time(v, label, after)):
        if len(distinct) > 1 and same_items(distinct):
            return "key_order" if mostly(lambda value: _KEY_AHEAD.match(value + after[:90])) else "list_order"
    else:
        return "timestamp"
    if not mostly(lambda value: len(value) <= SHORT_VALUE_CHARS):
        return "dynamic_content"

    opaque = mostly(lambda value: patterns.UUID.search(value) or _OPAQUE.fullmatch(value.strip()))
    if changes == "request":
        return "random_id" if opaque else "dynamic_content"
    personal = patterns.PERSONAL_LABEL.search(label) and not _REQUEST_LABEL.search(label[-20:])
    if changes == "conversation" or personal:
        return "per_user_value" if opaque or mostly(lambda value: len(value.split()) <= 24) else "dynamic_content"
    if opaque:
        return "random_id"
    return "per_user_value" if mostly(lambda value: len(value.split()) <= 5 and len(value) < 60) else "dynamic_content"


def checked_against_the_clock(cause: Cause, values: Sequence[str], moments: Sequence[datetime]) -> Cause:
    """`moments` are when each of these distinct values was first sent, in order."""
    if len(moments) != len(values):
        return cause
    if _tells_the_time(values, moments):
        return "timestamp"
    # More dates than the log has days are not today's: they are birthdays, or the like.
    dates = {found.group() for value in values if (found := patterns.DATE.search(value))}
    return (
        "per_user_value"
        if cause == "timestamp"
        and len(dates) > (moments[-1] - moments[0]).days + 3
        and not any(map(_has_clock, values))
        else cause
    )


def _has_clock(value: str) -> bool:
    return bool(patterns.CLOCK.search(value) or re.search(r"\d{8}", value))


def _tells_the_time(values: Sequence[str], moments: Sequence[datetime]) -> bool:
    """Whether each value holds the minute at which it was first sent. That finds a clock in any script or spelling."""

    def holds_minute(value: str, moment: datetime) -> bool:
        numbers = {
            int(pair) for run in re.findall(r"\d+", value) for pair in re.findall(r"\d\d?", run[len(run) % 2 :] or run)
        }
        return (
            len(value) <= _LONGEST_TIME_CHARS
            and len(numbers) <= 8
            and not numbers.isdisjoint({moment.minute, (moment.minute - 1) % 60})
        )

    return len({moment.minute for moment in moments}) >= 5 and all(map(holds_minute, values, moments))


def _is_time(value: str, label: str, after: str) -> bool:
    """Whether the value is, or is part of, a date or a clock; not merely prose that mentions one."""
    if _TIME_LABEL.search(label[-24:]) and _CALENDAR_WORDS.fullmatch(value):
        return True
    if len(value) > _LONGEST_TIME_CHARS or patterns.UUID.search(value):
        return False
    lead = label[-24:]
    context, start, end = lead + value + after[:24], len(lead), len(lead) + len(value)
    spellings = (patterns.ISO_TIMESTAMP, patterns.CLOCK, patterns.DATE, patterns.EPOCH)
    return any(
        match.start() < end and match.end() > start for pattern in spellings for match in pattern.finditer(context)
    )


def _belong_together(left: Cause, between: str, right: Cause, right_values: Sequence[str]) -> bool:
    if "dynamic_content" in (left, right) and len(between.strip()) < 8:
        return True
    if left == right:
        return len(between) < (_JOINING_CHARS if left != "timestamp" else _LABEL_CHARS) and left != "whitespace"
    # The words of a date change too, in any language.
    wordy = {left, right} == {"timestamp", "per_user_value"} and len(between) < 16 and "\n" not in between
    return wordy and not patterns.PERSONAL_LABEL.search(between) and max(map(len, right_values)) < _LABEL_CHARS


def _repeats(between: str, values: Sequence[str]) -> bool:
    """Whether the text beside a region also occurs inside it, as the keys of a list of records do."""
    return len(between) < _JOINING_CHARS and sum(between in value for value in values) > len(values) / 2


def _parsed(value: object) -> object:
    """With JSON that is held in strings parsed too, as a tool call's arguments are."""
    if isinstance(value, dict):
        return {key: _parsed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_parsed(item) for item in value]
    if isinstance(value, str) and value[:1] in ("{", "["):
        try:
            return _parsed(json.loads(value))
        except ValueError:
            return value
    return value
