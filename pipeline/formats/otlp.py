"""Spans and log records, in OTLP JSON or one to a row, as flat records: their attributes beside a few fixed keys."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from pipeline.dialects.decoding import as_object, decode
from pipeline.formats.base import Rejected, Skipped, each
from pipeline.formats.record import Record, number, text

EXPORT_FIELDS = ("resourceSpans", "resourceLogs")
NO_PROMPT_EVENTS = Skipped("log records that hold no prompt")


class _Values(msgspec.Struct, gc=False):
    values: list["_Value"] = []


class _Pairs(msgspec.Struct, gc=False):
    values: list["_Pair"] = []


class _Value(msgspec.Struct, rename="camel", gc=False):
    string_value: Any = None
    int_value: Any = None
    double_value: Any = None
    bool_value: Any = None
    array_value: _Values | None = None
    kvlist_value: _Pairs | None = None


class _Pair(msgspec.Struct, gc=False):
    key: str = ""
    value: _Value | None = None


class _Entry(msgspec.Struct, rename="camel", gc=False):
    """A span, one of its events, or a log record."""

    trace_id: Any = None
    span_id: Any = None
    parent_span_id: Any = None
    name: Any = None
    event_name: Any = None
    start_time_unix_nano: Any = None
    end_time_unix_nano: Any = None
    time_unix_nano: Any = None
    observed_time_unix_nano: Any = None
    attributes: list[_Pair] | None = None
    dropped_attributes_count: Any = None
    events: list["_Entry"] | None = None
    status: Any = None
    body: _Value | None = None


class _Scope(msgspec.Struct, rename="camel"):
    scope: Any = None
    spans: list[Raw] = []
    log_records: list[Raw] = []


class _Resource(msgspec.Struct, rename="camel"):
    resource: _Entry | None = None
    scope_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []


_RESOURCES = msgspec.json.Decoder(list[_Resource])
_ENTRY = msgspec.json.Decoder(_Entry)


def unwrap_export(record: Record) -> Iterator[Record | Rejected | Skipped]:
    """A record for each span, and one for each run of log records that belong to one span."""
    for key in EXPORT_FIELDS:
        for resource in decode(_RESOURCES, record.encoded(key) or b"[]"):
            shared = _flat(resource.resource.attributes) if resource.resource else {}
            for scope in resource.scope_spans + resource.scope_logs:
                fixed = {"resource": shared, "scope": as_object(scope.scope).get("name")}
                yield from each(scope.spans, lambda span: [_span(span, shared, fixed)])  # noqa: B023
                yield from _log_records(scope.log_records, shared | fixed)


def unwrap_row(record: Record) -> Record:
    """A span as Phoenix exports it, or as the Python SDK's console exporter prints it."""
    attributes: dict[str, Any] = {}
    for key in record.fields:
        if key == "attributes" or key.startswith("attributes."):
            is_holder = key in ("attributes", "attributes.llm.input_messages", "attributes.llm.tools")
            _flatten(record.parsed(key) if is_holder else record.get(key), key[len("attributes.") :], attributes)
    if kind := record.get("span_kind"):
        attributes.setdefault("openinference.span.kind", kind)
    resource = as_object(record.at("resource.attributes"))
    return Record(
        resource
        | attributes
        | {
            "resource": resource,
            "attributes": attributes,
            "traceId": record.at("context.trace_id"),
            "spanId": record.at("context.span_id"),
            "parentSpanId": record.get("parent_id"),
            "name": record.get("name"),
            "startTime": record.get("start_time"),
            "endTime": record.get("end_time"),
            "failed": (record.get("status_code") or record.at("status.status_code")) == "ERROR",
        }
    )


def _span(data: Raw, shared: dict[str, Any], fixed: dict[str, Any]) -> Record:
    span = decode(_ENTRY, data)
    attributes = _flat(span.attributes)
    return Record(
        {
            **shared,
            **attributes,
            **fixed,
            "attributes": attributes,
            "traceId": span.trace_id,
            "spanId": span.span_id,
            "parentSpanId": span.parent_span_id,
            "name": span.name,
            "startTime": span.start_time_unix_nano,
            "endTime": span.end_time_unix_nano,
            "failed": as_object(span.status).get("code") in (2, "2", "STATUS_CODE_ERROR"),
            "dropped": number(span.dropped_attributes_count),
            "events": [_event(event) for event in span.events or ()],
        }
    )


def _log_records(entries: list[Raw], shared: dict[str, Any]) -> Iterator[Record | Rejected | Skipped]:
    by_span: dict[tuple[str | None, str | None], list[dict[str, Any]]] = {}
    for entry in each(entries, lambda data: [decode(_ENTRY, data)]):
        if isinstance(entry, Rejected):
            yield entry
        elif (event := _event(entry))["name"].startswith("gen_ai."):
            by_span.setdefault((text(entry.trace_id), text(entry.span_id)), []).append(event)
    for (trace, span), events in by_span.items():
        yield Record(shared | {"traceId": trace, "ofSpanId": span, "events": events})
    if entries and not by_span:
        yield NO_PROMPT_EVENTS


def _event(entry: _Entry) -> dict[str, Any]:
    attributes = _flat(entry.attributes)
    return {
        "name": str(entry.event_name or entry.name or attributes.get("event.name")),
        "time": entry.observed_time_unix_nano or entry.time_unix_nano,
        "body": _plain(entry.body),
        "attributes": attributes,
    }


def _flat(pairs: list[_Pair] | None) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or _plain(pair.value) for pair in pairs or () if pair.value}


def _plain(value: _Value | None) -> Any:
    if value is None:
        return None
    if value.array_value:
        return [_plain(entry) for entry in value.array_value.values]
    if value.kvlist_value:
        return _flat(value.kvlist_value.values)
    for scalar in (value.int_value, value.string_value, value.double_value):
        if scalar is not None:
            return scalar
    return value.bool_value


def _flatten(value: Any, key: str, into: dict[str, Any]) -> None:
    if type(value) is list and value and type(value[0]) is dict and key.startswith("llm."):
        value = dict(enumerate(value))
    if type(value) is dict and not key.endswith(("metadata", "json_schema", ".value", "invocation_parameters")):
        for name, entry in value.items():
            _flatten(entry, f"{key}.{name}" if key else name, into)
    elif value is not None:
        into[key] = value
