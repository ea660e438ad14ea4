"""OpenInference spans, as Phoenix and Arize collect them."""

from typing import Any

from pipeline.call import Call
from pipeline.dialects.body import ABSENT, Body, items
from pipeline.dialects.decoding import as_object
from pipeline.dialects.response import read_response
from pipeline.dialects.usage import count
from pipeline.formats.base import Format, Items, Link, signatures
from pipeline.formats.calls import NO_RESPONSE, any_body, best_usage, counted, holds, new_call
from pipeline.formats.context import Context
from pipeline.formats.messages import NO_BODY, Logged, add_fields, assembled, chat_message, indexed, tool_call
from pipeline.formats.record import Record, parsed, record_of, sequence, text
from pipeline.formats.spans import read_span
from pipeline.formats.times import elapsed_ms, to_micros

_HIDDEN = "__REDACTED__"


def read_openinference_span(span: Record, context: Context) -> Items:
    return read_span(span, context, _call(span) if span.get("openinference.span.kind") == "LLM" else None, _label)


def openinference_body(span: Record) -> Logged:
    body = any_body(span.get("input.value"))
    # Frameworks put their own objects in input.value. Only an SDK's arguments name the model.
    if body.has_prompt and (body.model_name or not span.get("llm.input_messages.0.message.role")) and _is_sent(body):
        last = items(body.messages or body.input)[-1:]
        return body, "truncated" if last and holds(last[0], (_HIDDEN.encode(),)) else "exact"
    messages = [_message(entry) for entry in indexed(span.fields, "llm.input_messages")]
    tools = [parsed(entry.get("tool.json_schema")) for entry in indexed(span.fields, "llm.tools")]
    settings = any_body(span.get("llm.invocation_parameters"))
    rebuilt, fidelity = assembled(messages, tools)
    if rebuilt is None or all(message["content"] == _HIDDEN for message in messages):
        return NO_BODY
    if holds(messages, (_HIDDEN.encode(),)):
        fidelity = "truncated"
    elif span.get("dropped"):
        fidelity = "partial"
    elif settings.tools:
        fidelity = "normalised"
    settings.system = settings.instructions = ABSENT  # already the first message
    return add_fields(rebuilt, settings), fidelity


def _is_sent(body: Body) -> bool:
    return not body.messages or "role" in record_of(items(body.messages)[0]).fields


def _call(span: Record) -> Call:
    body, fidelity = openinference_body(span)
    output = span.parsed("output.value")
    response = read_response(output if type(output) is dict else None)
    # Without usage, output.value is the model's answer, whose fields mean nothing here.
    call = new_call(None, body, response if response.usage else NO_RESPONSE, fidelity)
    read = count(span.get("llm.token_count.prompt_details.cache_read"))
    if read is None and span.get("scope") == "openinference.instrumentation.anthropic":
        read = 0  # it leaves out a zero
    counts = counted(
        count(span.get("llm.token_count.prompt")),
        read,
        count(span.get("llm.token_count.prompt_details.cache_write")),
        count(span.get("llm.token_count.completion")),
    )
    call.usage = best_usage(response.usage, counts)
    call.model = call.model or text(span.get("llm.model_name"))
    call.provider = "vertex" if span.get("llm.system") == "vertexai" else text(span.get("llm.provider", "llm.system"))
    for event in map(as_object, sequence(span.get("events"))):
        if event.get("name") == "First Token Stream Event":
            call.ttft_ms = elapsed_ms(to_micros(span.get("startTime")), event.get("time"))
    return call


def _message(entry: dict[str, Any]) -> dict[str, Any]:
    blocks = [
        {"type": "image_url", "image_url": {"url": part["message_content.image.image.url"]}}
        if "message_content.image.image.url" in part
        else {"type": "text", "text": part.get("message_content.text")}
        for part in indexed(entry, "message.contents")
    ]
    calls = [
        tool_call(*(call.get(f"tool_call.{name}") for name in ("id", "function.name", "function.arguments")))
        for call in indexed(entry, "message.tool_calls")
    ]
    content = blocks or entry.get("message.content")
    return chat_message(entry.get("message.role") or "user", content, calls, entry.get("message.tool_call_id"))


def _label(link: Link, span: Record, context: Context) -> None:
    if span.get("openinference.span.kind") == "AGENT":
        context.default(link, "agent", span.get("name"), "the name of the AGENT span above")
    context.default(link, "default_agent", span.get("openinference.project.name"), "openinference.project.name")


OPENINFERENCE = Format(
    "openinference",
    "OpenInference spans",
    signatures("spanId openinference.span.kind"),
    read_openinference_span,
    {
        "normalised": "A framework's spans leave out cache markers. Instrument the provider's SDK as well.",
        "partial": "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT above its 128, or use OpenInference's own tracer provider.",
        "truncated": "Unset OPENINFERENCE_HIDE_INPUT_TEXT and OPENINFERENCE_HIDE_INPUT_IMAGES, and raise "
        "OPENINFERENCE_BASE64_IMAGE_MAX_LENGTH.",
        "absent": "Unset OPENINFERENCE_HIDE_INPUTS and OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
    },
)
