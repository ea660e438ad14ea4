"""Langfuse: exported observations and traces, API results, trace downloads, and the spans that its SDK sends."""

from typing import Any

from msgspec import Raw

from pipeline.call import Call, Usage
from pipeline.dialects.body import ABSENT, Body
from pipeline.dialects.decoding import dump
from pipeline.dialects.response import Response
from pipeline.dialects.usage import count, read_usage
from pipeline.formats.base import Format, Items, Link, Skipped, each, signatures
from pipeline.formats.calls import any_body, counted, new_call, specific_name
from pipeline.formats.context import Context, Labels
from pipeline.formats.envelopes import entries_of
from pipeline.formats.messages import Logged, add_fields, from_arguments, lacks_tools
from pipeline.formats.openinference import openinference_body
from pipeline.formats.otel_genai import genai_call, is_genai_call
from pipeline.formats.record import Record, mapping, record_of, text, unquoted
from pipeline.formats.spans import linked, new_link, read_span
from pipeline.formats.times import elapsed_ms

_LABELS = Labels(
    ("metadata", "tags"),
    route=("prompt_name", "promptName"),
    session=("session_id", "sessionId"),
    release=("release", "version"),
)
_SPAN_LABELS = Labels(
    ("langfuse.observation.metadata", "langfuse.trace.metadata", "langfuse.trace.tags"),
    agent=("langfuse.observation.metadata.agent", "langfuse.trace.metadata.agent"),
    route=("langfuse.observation.metadata.route", "langfuse.trace.metadata.route", "langfuse.observation.prompt.name"),
    release=("langfuse.release",),
)
_PROVIDER_PATHS = (
    "ls_provider",
    "provider",
    "attributes.gen_ai.provider.name",
    "attributes.gen_ai.system",
    "attributes.llm.system",
)
_RAW_KEYS = ("cache_read_input_tokens", "cache_creation_input_tokens")
_READS = ("input_cached_tokens", "input_cache_read", "cache_read_input_tokens", "prompt_details.cache_read")
_WRITES = (
    "input_cache_creation",
    "input_cache_write",
    "input_cache_write_tokens",
    "cache_creation_input_tokens",
    "prompt_details.cache_write",
)
_SHORT_WRITES = ("input_cache_creation_5m", "input_ephemeral_5m_input_tokens")
_LONG_WRITES = ("input_cache_creation_1h", "input_ephemeral_1h_input_tokens")
_CACHE_KEYS = frozenset(_READS + _WRITES + _SHORT_WRITES + _LONG_WRITES)
_SCORE = Skipped("a score, not a call")


def read_langfuse(record: Record, context: Context) -> Items:
    fields = record.fields
    if "spanId" in fields:
        return read_span(record, context, _span_call(record), _label_span)
    if "start_time" in fields or "startTime" in fields:
        return _observation(record, context)
    if "value" in fields:
        return (_SCORE,)
    trace = record.inner("trace") if "trace" in fields else record
    listed = entries_of(fields.get("observations") or trace.fields.get("observations")) or []
    observations = [observation for observation in map(record_of, listed) if observation.fields]  # a list gives ids
    return [*_trace(trace, context), *each(observations, lambda entry: _observation(entry, context, trace.get("id")))]


def _trace(trace: Record, context: Context) -> Items:
    if not trace.get("id"):
        return ()
    link = new_link(trace.get("id"), None, None, trace.get("timestamp"))
    context.label(link, trace, _LABELS)
    context.default(link, "default_agent", specific_name(trace.get("name")), "the trace's name")
    return linked(link, None, trace, context)


def _observation(record: Record, context: Context, trace_id: Any = None) -> Items:
    parent = record.get("parent_observation_id", "parentObservationId")
    trace_id = record.get("trace_id", "traceId") or trace_id
    link = new_link(trace_id, record.get("id"), parent, record.get("start_time", "startTime"))
    link.writer = text(record.at("metadata.scope.name"))
    context.label(link, record, _LABELS)
    kind, call = str(record.get("type")).upper(), None
    context.default(link, "default_agent", specific_name(record.get("trace_name", "traceName")), "trace_name")
    if kind == "AGENT":
        context.default(link, "agent", record.get("name"), "the name of the AGENT observation above")
    elif kind == "GENERATION":
        call = _generation(record, link)
        context.default(link, "default_route", specific_name(record.get("name")), "name")
    return linked(link, call, record, context)


def _generation(record: Record, link: Link) -> Call:
    metadata = Record(record.mapping("metadata"))
    attributes = Record(metadata.mapping("attributes"))
    body, fidelity = _body(record.fields.get("input"))
    if attributes.fields and not (body and body.model_name):  # it came through OpenTelemetry, which drops markers
        fidelity = "normalised" if fidelity == "exact" else fidelity
        if attributes.get("llm.input_messages.0.message.role"):
            body, fidelity = openinference_body(attributes)
    if body and not body.tools and (defined := mapping(record.get("tool_definitions", "toolDefinitions"))):
        # Langfuse's own table of tools has neither their order nor their markers.
        body.tools = Raw(dump([{"name": name} | mapping(defined[name]) for name in sorted(defined)]))
        fidelity = "normalised" if fidelity == "exact" else fidelity
    if body and lacks_tools(body):
        fidelity = "partial"
    body = _with_parameters(body, record.get("model_parameters", "modelParameters"))
    details = mapping(record.get("usage_details", "usageDetails", "usage"))
    details = details or {"input": record.get("promptTokens"), "output": record.get("completionTokens")}
    model = text(record.get("provided_model_name", "providedModelName", "model"))
    call = new_call(None, body, Response(text(attributes.get("gen_ai.response.id")), model, _usage(details)), fidelity)
    call.failed = record.get("level") == "ERROR" and call.usage is None
    call.provider = next(filter(None, (text(metadata.at(path)) for path in _PROVIDER_PATHS)), None)
    call.latency_ms = elapsed_ms(link.started_us, record.get("end_time", "endTime"))
    call.ttft_ms = elapsed_ms(link.started_us, record.get("completion_start_time", "completionStartTime"))
    return call


def _span_call(span: Record) -> Call | None:
    if span.get("langfuse.observation.type") != "generation":
        return genai_call(span) if is_genai_call(span) else None  # another library's span, labelled by Langfuse's SDK
    body, fidelity = _body(span.get("langfuse.observation.input"))
    body = _with_parameters(body, span.get("langfuse.observation.model.parameters"))
    usage = _usage(span.mapping("langfuse.observation.usage_details"))
    call = new_call(None, body, Response(None, text(span.get("langfuse.observation.model.name")), usage), fidelity)
    call.failed = span.get("langfuse.observation.level") == "ERROR" and usage is None
    return call


def _label_span(link: Link, span: Record, context: Context) -> None:
    context.label(link, span, _SPAN_LABELS)
    kind = span.get("langfuse.observation.type")
    context.default(link, "default_agent", span.get("langfuse.trace.name"), "langfuse.trace.name")
    if kind == "agent":
        context.default(link, "agent", span.get("name"), "the name of the agent span above")
    elif kind == "generation":
        context.default(link, "default_route", specific_name(span.get("name")), "name")


def _body(logged: Any) -> Logged:
    logged = unquoted(logged)
    body, fidelity = from_arguments(logged)
    if body is None and type(logged) is str and logged.lstrip()[:1] not in "[{":
        return any_body([{"role": "user", "content": logged}]), "partial"
    return body, fidelity


def _with_parameters(body: Body | None, parameters: Any) -> Body | None:
    if body is None or not parameters:
        return body
    settings = any_body(parameters)
    if body.messages:
        settings.instructions = ABSENT  # already the first message
    return add_fields(body, settings)


def _usage(details: dict[str, Any]) -> Usage | None:
    """Langfuse subtracts the details from `input`, except in older data, where the total shows that it did not."""
    if "input" not in details:
        return read_usage(details)
    counts = {key: tokens for key, value in details.items() if (tokens := count(value)) is not None}
    given, read, write, short_write, long_write = (
        next((counts[key] for key in keys if key in counts), None)
        for keys in (("input",), _READS, _WRITES, _SHORT_WRITES, _LONG_WRITES)
    )
    by_lifetime = (short_write or 0) + (long_write or 0)
    if by_lifetime and write != by_lifetime:
        write = (write or 0) + by_lifetime
    output = sum(tokens for key, tokens in counts.items() if key.startswith("output"))
    if not given and not read and not write:
        return None
    given = (given or 0) + sum(
        tokens for key, tokens in counts.items() if key.startswith("input_") and key not in _CACHE_KEYS
    )
    includes_cached = counts.keys().isdisjoint(_RAW_KEYS) and (
        counts.get("total") == given + output or "prompt_details.cache_read" in counts
    )
    usage = counted(given, read, write, output, includes_cached=includes_cached)
    return usage and usage._replace(long_write_tokens=long_write)


LANGFUSE = Format(
    "langfuse",
    "Langfuse observations",
    signatures(
        "spanId langfuse.observation.type",
        "spanId langfuse.trace.name",
        "id trace_id type start_time",
        "id traceId type startTime",
        "trace observations",
        "trace exported_at",
        "id observations",
        "id timestamp name project_id",
        "id timestamp name projectId",
    ),
    read_langfuse,
    {
        "normalised": "This integration leaves out cache markers. Pass the whole request as the generation's `input`.",
        "partial": "Pass the whole request, with its system prompt and tools, as the generation's `input`.",
        "absent": "Include the `io` column group in the export, and pass the whole request as the generation's "
        "`input`. Langfuse cuts a field over 1 MB.",
    },
)
