"""OpenTelemetry's GenAI conventions, with the prompt in one attribute, in indexed attributes or in events."""

from typing import Any

from pipeline.call import Call, Usage
from pipeline.dialects.decoding import as_object
from pipeline.dialects.response import Response
from pipeline.dialects.usage import count, price_tier
from pipeline.formats.base import Format, Items, signatures
from pipeline.formats.calls import counted, new_call
from pipeline.formats.context import Context
from pipeline.formats.messages import (
    NO_BODY,
    Logged,
    assembled,
    chat_message,
    from_arguments,
    from_parts,
    indexed,
    tool_call,
)
from pipeline.formats.otlp import NO_PROMPT_EVENTS
from pipeline.formats.record import Record, mapping, number, parsed, sequence, text
from pipeline.formats.spans import read_span, span_key
from pipeline.formats.times import to_micros

_OPERATIONS = ("chat", "text_completion", "completion", "generate_content")
_READS = ("cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached", "cached_input_tokens")
_WRITES = (
    "cache_write.input_tokens",
    "cache_creation.input_tokens",
    "cache_creation_input_tokens",
    "input_tokens.cache_write",
)
_READ_KEYS, _WRITE_KEYS = ([f"gen_ai.usage.{name}" for name in names] for names in (_READS, _WRITES))
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"


def read_genai_span(span: Record, context: Context) -> Items:
    return read_span(span, context, genai_call(span) if is_genai_call(span) else None)


def read_events(record: Record, context: Context) -> Items:
    """The prompt of a span that may be in another file. The two are joined when the store is analysed."""
    events = sorted(map(as_object, sequence(record.get("events"))), key=lambda event: to_micros(event.get("time")) or 0)
    if record.get("ofSpanId") is None and (details := [event for event in events if event["name"] == _DETAILS_EVENT]):
        return [_events_call(record, [event], context) for event in details]
    call = _events_call(record, events, context) if events else None
    return (call,) if call and (call.body or call.usage) else (NO_PROMPT_EVENTS,)


def is_genai_call(span: Record) -> bool:
    """An agent's own span is not one, though it can repeat the usage of the calls beneath it."""
    if operation := span.get("gen_ai.operation.name", "llm.request.type"):
        return operation in _OPERATIONS
    return "gen_ai.request.model" in span.fields and "embed" not in str(span.get("name"))


def genai_call(span: Record) -> Call:
    body, fidelity = genai_body(span)
    model = text(span.get("gen_ai.response.model", "gen_ai.request.model"))
    call = new_call(None, body, Response(text(span.get("gen_ai.response.id")), model, genai_usage(span)), fidelity)
    call.provider = text(span.get("gen_ai.provider.name", "gen_ai.system"))
    if (seconds := number(span.get("gen_ai.response.time_to_first_chunk"))) is not None:
        call.ttft_ms = seconds * 1000
    return call


def genai_usage(span: Record) -> Usage | None:
    usage = counted(
        count(span.get("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")),
        count(span.get(*_READ_KEYS)),
        count(span.get(*_WRITE_KEYS)),
        count(span.get("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")),
        includes_cached=span.get("scope") != "opentelemetry.instrumentation.bedrock",
    )
    return usage and usage._replace(
        long_write_tokens=count(span.get("anthropic.usage.cache_creation.ephemeral_1h_input_tokens")),
        service_tier=price_tier(span.get("anthropic.response.service_tier", "openai.response.service_tier")),
    )


def genai_body(span: Record) -> Logged:
    tools = span.get("gen_ai.tool.definitions")
    if messages := span.get("gen_ai.input.messages"):
        system = span.get("gen_ai.system_instructions")
        body, fidelity = from_parts(messages, system, tools)
        if body and (_is_cut(system) or _is_cut(tools)):
            return body, "truncated"
        is_elsewhere = span.get("gen_ai.system_instructions_ref", "gen_ai.tool.definitions_ref")
        return body, "partial" if body and is_elsewhere else fidelity
    if prompt := span.get("gen_ai.prompt"):
        body, fidelity = from_arguments(prompt)
        return body, "normalised" if fidelity == "exact" else fidelity
    fields = span.fields
    listed = [_indexed_message(entry) for entry in indexed(fields, "gen_ai.prompt")] or _event_messages(span)
    if not listed:
        return NO_BODY
    functions = [
        {key: parsed(value) for key, value in entry.items()} for entry in indexed(fields, "llm.request.functions")
    ]
    body, fidelity = assembled(listed, sequence(tools) or functions)
    return body, "partial" if span.get("dropped") else fidelity


def _is_cut(value: Any) -> bool:
    """A limit on an attribute's length leaves JSON that does not end."""
    return type(value) is str and value.startswith("[{") and type(parsed(value)) is str


def _indexed_message(entry: dict[str, Any]) -> dict[str, Any]:
    content = entry.get("content")
    if type(content) is str and content.startswith('[{"'):
        content = parsed(content)
    calls = [
        tool_call(call.get("id"), call.get("name"), call.get("arguments")) for call in indexed(entry, "tool_calls")
    ]
    return chat_message(entry.get("role") or "user", content, calls, entry.get("tool_call_id"))


def _event_messages(span: Record) -> list[dict[str, Any]]:
    messages = []
    for event in map(as_object, sequence(span.get("events"))):
        name = str(event.get("name"))
        if name.startswith("gen_ai.") and name.endswith(".message"):
            attributes = as_object(event.get("attributes"))
            fields = mapping(event.get("body") or attributes.get("gen_ai.event.content")) or attributes
            if fields.get("content") or fields.get("tool_calls"):  # with capture off, the events come empty
                role = fields.get("role") or name.split(".")[1]
                messages.append(
                    chat_message(role, fields.get("content"), sequence(fields.get("tool_calls")), fields.get("id"))
                )
    return messages


def _events_call(record: Record, events: list[dict[str, Any]], context: Context) -> Call:
    attributes = {key: value for event in events for key, value in as_object(event.get("attributes")).items()}
    call = genai_call(Record(attributes | {"events": events}))
    call.started_us = to_micros(events[0].get("time"))
    if span := record.get("ofSpanId"):
        call.span = span_key(record.get("traceId"), span)
        call.log_id = f"{call.span:016x} events {events[0].get('time')}"
    else:
        context.default(call, "agent", record.get("service.name"), "service.name")
    return call


_NO_MARKERS = (
    "OpenTelemetry's conventions drop cache markers. Use OpenInference's instrumentation, or log native records."
)
_NO_TOOLS = (
    "The spans lack tools or messages. Use an instrumentation that records `gen_ai.tool.definitions`, "
    "and raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT above its 128."
)
GENAI = Format(
    "otel-genai",
    "OpenTelemetry GenAI spans",
    signatures("spanId traceId"),
    read_genai_span,
    {
        "normalised": _NO_MARKERS,
        "partial": _NO_TOOLS,
        "truncated": "Unset or raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
        "absent": "Turn on OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT (OpenLLMetry: TRACELOOP_TRACE_CONTENT), "
        "leave OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT unset, and read the exported logs as well as the traces.",
    },
)
GENAI_EVENTS = Format(
    "otel-events",
    "OpenTelemetry GenAI log events",
    signatures("ofSpanId events"),
    read_events,
    {"normalised": _NO_MARKERS, "partial": _NO_TOOLS},
)
