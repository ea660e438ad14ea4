"""Columns that a warehouse or a spreadsheet has renamed: `REQUEST_ID` or `Request id` for `request_id`."""

from functools import lru_cache

from pipeline.errors import BadRecord
from pipeline.formats.record import Record

# LiteLLM's spend log is the one table with columns in camel case.
_CAMEL_CASE = {name.lower(): name for name in ("startTime", "endTime", "completionStartTime")}


def with_usual_names(record: Record) -> Record | None:
    """The record with each such field under its usual name as well. None if it has none."""
    try:
        fields = record.fields
    except BadRecord:
        return None
    added = {name: value for key, value in fields.items() for name in _usual_names(key) if name not in fields}
    return Record(fields | added) if added else None


@lru_cache(maxsize=1024)
def _usual_names(key: str) -> tuple[str, ...]:
    words = key.lower().split()
    camel_case = _CAMEL_CASE.get("".join(words))
    lower_case = "_".join(words) if len(words) > 1 or key[:1].isupper() else None
    return tuple(filter(None, (lower_case, camel_case)))
