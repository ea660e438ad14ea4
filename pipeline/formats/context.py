"""What the user asked of every format: which fields are the labels, and which records to leave out."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pipeline.call import Call
from pipeline.errors import CacheleakError
from pipeline.formats.base import EXCLUDED, Link, Skipped
from pipeline.formats.filters import Filter, log_filters
from pipeline.formats.record import Record, mapping, text

if TYPE_CHECKING:
    from pipeline.settings import Settings

Attachment = Callable[[str], bytes | None]

# What people call each label in their own metadata, tags and headers.
USUAL_KEYS = {
    "agent": ("agent", "agent_name", "agentName", "agent_id", "app", "app_name", "application", "service"),
    "route": ("route", "endpoint", "feature", "use_case"),
    "session": ("session", "session_id", "sessionId", "conversation_id", "thread_id"),
    "release": ("release", "app_version", "revision_id"),
}
_LABEL_OF = {
    spelling: (rank, label)
    for label, keys in USUAL_KEYS.items()
    for rank, key in enumerate(keys)
    for dashed in [key.replace("_", "-")]
    for spelling in (key, key.title(), f"x-{dashed}", f"X-{dashed.title()}")
}
_CREDENTIAL = re.compile(r"(?i)(^|\.)((proxy-)?authorization|(x-(goog-)?)?api-key|cookie)$")


class Labels(NamedTuple):
    """Where a format keeps its labels. The usual keys of the `holders` come first, then each label's own paths."""

    holders: Sequence[str] = ()
    agent: Sequence[str] = ()
    route: Sequence[str] = ()
    session: Sequence[str] = ()
    release: Sequence[str] = ()


class Context:
    def __init__(self, settings: "Settings") -> None:
        self.attachment: Attachment | None = None
        self.fields_used: Counter[tuple[str, str]] | None = None  # (label, path), counted only when set
        self._chosen = {
            label: _paths(label, paths) for label in ("agent", "route") if (paths := getattr(settings, label))
        }
        self._include, self._exclude = log_filters(settings.include), log_filters(settings.exclude)
        self.is_plain = not (self._chosen or self._include or self._exclude)

    def label(self, item: Call | Link, record: Record, labels: Labels) -> None:
        """Fill in the labels that are unset. Those that the user chose a field for come from that field alone."""
        for holder in labels.holders:
            held = mapping(record.at(holder))
            for key in sorted(held.keys() & _LABEL_OF.keys(), key=lambda key: (_LABEL_OF[key], key)):
                label = _LABEL_OF[key][1]
                if label not in self._chosen and getattr(item, label) is None:
                    self.set(item, label, held[key], f"{holder}.{key}")
        for label in USUAL_KEYS:
            if label in self._chosen:
                setattr(item, label, None)
            if getattr(item, label) is None:
                self.set_first(item, label, record, self._chosen.get(label) or getattr(labels, label))

    def finish(self, call: Call, record: Record, labels: Labels) -> tuple[Call | Skipped]:
        if not self.keeps(record):
            return (EXCLUDED,)
        self.label(call, record, labels)
        return (call,)

    def keeps(self, record: Record) -> bool:
        return self.is_plain or (
            all(_matches(record, wanted) for wanted in self._include)
            and not any(_matches(record, unwanted) for unwanted in self._exclude)
        )

    def default(self, item: Call | Link, label: str, value: object, path: str) -> None:
        """Give a label that is still unset a value of last resort, unless the user chose its field."""
        if getattr(item, label) is None and label.removeprefix("default_") not in self._chosen:
            self.set(item, label, value, path)

    def set_first(self, item: Call | Link, label: str, record: Record, paths: Sequence[str]) -> None:
        for path in paths:
            if self.set(item, label, record.at(path), path):
                return

    def set(self, item: Call | Link, label: str, value: object, path: str) -> bool:
        if (name := text(value)) is None:
            return False
        setattr(item, label, name)
        if self.fields_used is not None:
            self.fields_used[label, path] += 1
        return True


def _paths(label: str, chosen: str) -> list[str]:
    paths = [path.strip().removeprefix("$.") for path in chosen.split(",") if path.strip()]
    if any(map(_CREDENTIAL.search, paths)):
        raise CacheleakError(f"--{label} names a field that holds a credential, which the report would then show.")
    return paths


def _matches(record: Record, wanted: Filter) -> bool:
    return any(re.match(wanted.regex, value) for value in _spellings(record.at(wanted.field)))


def _spellings(value: Any) -> Iterator[str]:
    """A list, such as of tags, matches if any of its entries does."""
    for entry in value if type(value) is list else [value]:
        yield str(entry).lower() if type(entry) is bool else text(entry) or ""
