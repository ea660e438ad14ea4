"""Records in, calls out: straight through the reader, or by way of a store."""

import json

from pipeline.call import Call
from pipeline.dialects.prompt import read_prompt
from pipeline.formats.reader import Reader
from pipeline.grouping.labels import label_groups
from pipeline.ingest.run import ingest
from pipeline.settings import Settings
from pipeline.store.store import Store
from pipeline.window import Window

START, START_US = "2027-01-02T22:00:16.120+00:00", 1_798_927_216_120_000
MARKER = {"cache_control": {"type": "ephemeral"}}
SYSTEM = [{"type": "text", "text": "Be brief."} | MARKER]
QUESTION = {"role": "user", "content": "Where is my parcel?"}
TOOL = {"name": "track", "description": "Find a parcel.", "input_schema": {"type": "object"}}
BODY = {"model": "claude-sonnet-4-5", "max_tokens": 9, "tools": [TOOL], "system": SYSTEM, "messages": [QUESTION]}
USAGE = {
    "input_tokens": 40,
    "cache_read_input_tokens": 9000,
    "cache_creation_input_tokens": 700,
    "cache_creation": {"ephemeral_5m_input_tokens": 500, "ephemeral_1h_input_tokens": 200},
    "output_tokens": 7,
}
RESPONSE = {"id": "msg_01", "model": "claude-sonnet-4-5", "usage": USAGE}
NATIVE = {
    "timestamp": START,
    "provider": "anthropic",
    "agent": "support",
    "route": "/chat",
    "request": BODY,
    "response": RESPONSE,
}


def encoded(record):
    return record if isinstance(record, bytes) else json.dumps(record).encode()


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def items(*records, attachment=None, **settings):
    return [item for _, _, item in Reader(Settings(**settings)).read(enumerate(map(encoded, records)), attachment)]


def only_call(*records, **options):
    (call,) = (item for item in items(*records, **options) if isinstance(item, Call))
    return call


def counts(call):
    """Input, read and written tokens."""
    return call.usage and tuple(call.usage[:3])


def texts(call):
    """The role and text of each block of the prompt, with a tool's name for its text."""
    parts = read_prompt(call.body, call.provider).parts
    return [(part.role, block.name or block.text) for part in parts for block in part.blocks]


def stored(folder, *sources, **settings):
    """The labelled requests in time order. A source is a path, or the records of one file; each is its own ingest."""
    folder.mkdir(exist_ok=True)
    store, settings = Store(folder / "store"), Settings(**settings)
    for number, source in enumerate(sources):
        if isinstance(source, list):
            records, source = source, folder / f"{number}.jsonl"
            source.write_bytes(b"".join(encoded(record) + b"\n" for record in records))
        assert ingest([str(source)], store, settings).rejected_records == 0
    return (
        label_groups(store.scan_requests(Window()), store, Window(), settings).collect().sort("timestamp", "call_key")
    )


def otlp_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": otlp_pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [otlp_value(entry) for entry in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def otlp_pairs(attributes):
    return [{"key": key, "value": otlp_value(value)} for key, value in attributes.items()]


def span(span_id, attributes, parent=None, ms=(0, 1000), scope="app", resource=None, **fields):
    """An OTLP export of one span, which runs between these milliseconds after START."""
    start, end = (str(START_US * 1000 + offset * 1_000_000) for offset in ms)
    ids = {"traceId": "ab" * 16, "spanId": span_id, "parentSpanId": parent, "name": f"span {span_id}"}
    entry = ids | {"startTimeUnixNano": start, "endTimeUnixNano": end, "attributes": otlp_pairs(attributes)} | fields
    scopes = [{"scope": {"name": scope}, "spans": [entry]}]
    return {"resourceSpans": [{"resource": {"attributes": otlp_pairs(resource or {})}, "scopeSpans": scopes}]}


def log_events(span_id, *messages, first=0):
    """An OTLP export of one span's log records, from pairs of a role and a body."""
    records = [
        {
            "traceId": "ab" * 16,
            "spanId": span_id,
            "eventName": f"gen_ai.{role}.message",
            "observedTimeUnixNano": str(START_US * 1000 + number * 20_000),
            "body": otlp_value(body),
        }
        for number, (role, body) in enumerate(messages, first)
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
