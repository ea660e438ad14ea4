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
from pipeline.grouping.routes import without_secrets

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
    for spelling in (key.lower(), f"x-{dashed}", f"helicone-property-{dashed}")
    if spelling != "x-app"  # Claude Code's, which says only "cli"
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
        self.fields_used: Counter[tuple[str, str, str]] | None = None  # label, path and value, if wanted
        self._chosen = {
            label: _paths(label, paths) for label in ("agent", "route") if (paths := getattr(settings, label))
        }
        self._include, self._exclude = log_filters(settings.include), log_filters(settings.exclude)
        self.is_plain = not (self._chosen or self._include or self._exclude)

    def label(self, item: Call | Link, record: Record, labels: Labels) -> None:
        """Fill in the labels that are unset. Those that the user chose a field for come from that field alone."""
        for holder in labels.holders:
            if held := mapping(record.at(holder)):
                found = [(*_LABEL_OF[lowered], key) for key in held if (lowered := key.lower()) in _LABEL_OF]
                for _, label, key in sorted(found):
                    if label not in self._chosen and getattr(item, label) is None:
                        self._set(item, label, held[key], f"{holder}.{key}")
        for label in USUAL_KEYS:
            for path in self._chosen.get(label) or getattr(labels, label):
                if getattr(item, label) is None:
                    self._set(item, label, record.at(path), path)

    def finish(self, call: Call, record: Record, labels: Labels) -> tuple[Call | Skipped]:
        if self.excludes(record) or not self.includes(record):
            return (EXCLUDED,)
        self.label(call, record, labels)
        return (call,)

    def includes(self, record: Record) -> bool:
        return not self._include or all(_matches(record, wanted) for wanted in self._include)

    def excludes(self, record: Record) -> bool:
        return bool(self._exclude) and any(_matches(record, unwanted) for unwanted in self._exclude)

    def default(self, item: Call | Link, label: str, value: object, path: str) -> None:
        """Give a label that is still unset a value of last resort, unless the user chose its field."""
        if getattr(item, label) is None and label.removeprefix("default_") not in self._chosen:
            self._set(item, label, value, path)

    def _set(self, item: Call | Link, label: str, value: object, path: str) -> None:
        if value is not None and (name := text(value)):
            name = without_secrets(name) if label.endswith("route") else name
            setattr(item, label, name)
            if self.fields_used is not None:
                self.fields_used[label.removeprefix("default_"), path, name] += 1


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
