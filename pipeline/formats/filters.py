"""--include and --exclude: `GLOB` for an agent or route, `FIELD=GLOB` for any other label or field."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.errors import CacheleakError

# The store keeps these, so they are filtered when it is analysed. Any other field is filtered as the log is read.
STORED_FIELDS = ("agent", "route", "session", "release", "provider", "model", "deployment")
ANY_LABEL = ""

_FIELD = re.compile(r"([\w@][\w@.\[\]-]*)=(.*)", re.DOTALL)


class Filter(NamedTuple):
    field: str
    regex: str  # matches a whole value, in the syntax that Python and Polars share


def parse_filters(patterns: Sequence[str]) -> list[Filter]:
    """One filter for each field named, which matches if any of that field's patterns does."""
    globs: dict[str, list[str]] = {}
    for pattern in patterns:
        named = _FIELD.fullmatch(pattern)
        field, glob = named.groups() if named else (ANY_LABEL, pattern)
        globs.setdefault(field, []).append("".join(map(_regex_for, glob)))
    return [Filter(field, f"(?is)^(?:{'|'.join(choices)})$") for field, choices in globs.items()]


def log_filters(patterns: Sequence[str]) -> list[Filter]:
    return [found for found in parse_filters(patterns) if found.field not in (ANY_LABEL, *STORED_FIELDS)]


def require_stored_fields(patterns: Sequence[str]) -> None:
    """For a job that reads no log, and so could only ignore a filter on one of its fields."""
    if found := log_filters(patterns):
        raise CacheleakError(
            f"The store does not keep the field {found[0].field!r}. Filter on it when you ingest the logs, "
            f"or use one of: {', '.join(STORED_FIELDS)}."
        )


def _regex_for(character: str) -> str:
    if character in "*?":
        return ".*" if character == "*" else "."
    return f"\\{character}" if character in r"\.+()|[]{}^$" else character
