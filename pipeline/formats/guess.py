"""Field paths to try for a log in no known format."""

import re
from collections.abc import Iterator
from typing import Any

from pipeline.dialects.decoding import Json
from pipeline.dialects.response import read_response
from pipeline.dialects.usage import read_usage
from pipeline.errors import BadRecord
from pipeline.formats.calls import any_body
from pipeline.formats.context import USUAL_KEYS
from pipeline.formats.record import parsed, record_of, text
from pipeline.formats.times import to_micros

_DEEPEST, _MOST_FIELDS = 3, 200
_KEY = re.compile(r"[\w@.-]{1,60}")  # anything else may be the log's content, not its schema
_TIME_KEY = re.compile(r"(?i)time|date|_at$|^at$|^ts$|created|started")
_YEAR_2015_US = 1_420_070_400_000_000


def guess_paths(data: Json) -> dict[str, str]:
    """The keys of a `[formats.NAME]` table, from one record. Empty unless it seems to hold a request or its usage."""
    found: dict[str, str] = {}
    try:
        for path, value in _fields(dict(record_of(data).fields), "", 0):
            is_inside = any(path.startswith(f"{found[name]}.") for name in ("request", "response") if name in found)
            if not is_inside and (meaning := _meaning(path.rpartition(".")[2], value)):
                found.setdefault(meaning, path)
    except BadRecord:
        return {}
    return found if found.keys() & {"request", "response", "usage"} else {}


def _fields(holder: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, logged in list(holder.items())[:_MOST_FIELDS]:
        if _KEY.fullmatch(key):
            yield prefix + key, (value := parsed(logged))
            if type(value) is dict and depth < _DEEPEST:
                yield from _fields(value, f"{prefix}{key}.", depth + 1)


def _meaning(key: str, value: Any) -> str | None:
    if type(value) is dict:
        body = any_body(value)
        if isinstance(body.messages or body.contents, list) or (body.has_prompt and body.model_name):
            return "request"
        return (
            "usage"
            if read_usage(value)
            else "response"
            if "request" not in value and read_response(value).usage
            else None
        )
    if type(value) is list:
        return "request" if value and type(value[0]) is dict and "role" in value[0] else None
    if _TIME_KEY.search(key):
        try:
            return "timestamp" if (to_micros(value) or 0) > _YEAR_2015_US else None
        except BadRecord:
            return None
    labels = {"model": ("model",), "provider": ("provider",), **USUAL_KEYS}
    return next((label for label, keys in labels.items() if key in keys and text(value)), None)
