"""Records that only hold other records: OTLP exports, HAR files, CloudWatch's wrappings, pages of results."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw

from pipeline.dialects.decoding import decode, dump
from pipeline.errors import BadRecord
from pipeline.formats.base import Rejected, Skipped
from pipeline.formats.otlp import EXPORT_FIELDS, unwrap_export, unwrap_row
from pipeline.formats.record import Record, mapping, record_of, unquoted

_LIST = msgspec.json.Decoder(list[Raw])
LIST_FIELDS = ("logEvents", "events", "results", "data", "runs", "requests", "records", "logs")
_AFTER_TIME = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+Z (?=\S)")  # a line of a CloudWatch export task
_PERMISSION_CHECK = b"Permissions are correctly set for Amazon Bedrock logs"
_HOUSEKEEPING = [Skipped("a delivery check, not a call")]
_EMPTY = [Skipped("an empty page of results")]


def unwrap(record: Record) -> Sequence[Record | Rejected | Skipped] | None:
    """The records inside, or None if this is no wrapping."""
    try:
        fields = record.fields
    except BadRecord:
        data = record.data
        return _unwrap_other(data.encode(errors="replace") if isinstance(data, str) else bytes(data))
    if not fields.keys().isdisjoint(EXPORT_FIELDS):
        return list(unwrap_export(record)) or _EMPTY
    if "context.span_id" in fields or ("context" in fields and record.at("context.span_id")):
        return [unwrap_row(record)]
    if "log" in fields and (har := record.inner("log")).fields.get("entries"):
        return unwrap(Record({"records": har.fields["entries"]}))
    if record.get("messageType") == "CONTROL_MESSAGE":
        return _HOUSEKEEPING
    for key in LIST_FIELDS:
        if key in fields and (entries := entries_of(fields[key])) is not None:
            return _records(entries) or _EMPTY
    message = unquoted(fields.get("@message") or (fields.get("message") if "timestamp" in fields else None))
    return [Record(message)] if isinstance(message, Raw | str | dict) else None


def entries_of(value: object) -> list[Any] | None:
    """The entries of a list, left encoded if it was. None for anything but a list."""
    value = unquoted(value)
    if isinstance(value, Raw | str | bytes):
        try:
            return decode(_LIST, value)
        except BadRecord:
            return None
    return value if isinstance(value, list) else None


def _records(entries: list[Any]) -> list[Record]:
    return [Record(entry if isinstance(entry, Raw | dict) else dump(entry)) for entry in entries]


def _unwrap_other(data: bytes) -> Sequence[Record | Rejected | Skipped] | None:
    if time := _AFTER_TIME.match(data):
        return [Record(data[time.end() :])]
    if data.startswith(_PERMISSION_CHECK):
        return _HOUSEKEEPING
    if isinstance(inner := unquoted(Raw(data)) if data[:2] == b'"{' else None, str):
        return [Record(inner)]
    entries = entries_of(data)
    if not entries:
        return None
    first = record_of(entries[0]).fields
    if "role" in first:
        return [Record({"messages": entries})]
    if "field" in first:  # a row of CloudWatch Insights
        return [Record(mapping(Raw(data)))]
    return _records(entries) if first or entries_of(entries[0]) else None
