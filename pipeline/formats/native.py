"""cacheleak's own record, and bare request bodies."""

from typing import Any

import msgspec

from pipeline.call import Call
from pipeline.dialects.body import Body
from pipeline.dialects.decoding import Json, as_object, decode
from pipeline.dialects.response import read_response
from pipeline.dialects.usage import read_usage
from pipeline.errors import BadRecord
from pipeline.formats.base import NOT_A_PROMPT, UNKNOWN_FORMAT, Format, Items, signatures
from pipeline.formats.calls import NO_RESPONSE, any_body, is_error_status, is_language_model, new_call, with_prompt
from pipeline.formats.context import Context, Labels
from pipeline.formats.record import Record, number, parsed, record_of, text
from pipeline.formats.times import to_micros
from pipeline.grouping.routes import without_secrets

_LABELS = Labels(agent=["agent"], route=["route"], session=["session"], release=["release"])


class NativeRecord(msgspec.Struct, gc=False):
    request: Body | str | list[Any] | float | bool | msgspec.UnsetType | None = msgspec.UNSET
    response: Any = None
    timestamp: Any = None
    provider: Any = None
    deployment: Any = None
    agent: Any = None
    route: Any = None
    session: Any = None
    release: Any = None
    latency_ms: Any = None
    ttft_ms: Any = None
    usage: Any = None
    status: Any = None
    error: Any = None
    meta: Any = None


_DECODER = msgspec.json.Decoder(NativeRecord)


def unmistakable_call(data: Json) -> Call | None:
    """None unless no other format could claim the record. Almost every native one is decoded only here."""
    fields = decode(_DECODER, data)
    body = fields.request
    if fields.timestamp is None or type(body) is not Body or not body.has_prompt or _is_other_task(body):
        return None
    return _call(fields, body)


def read_native(record: Record, context: Context) -> Items:
    fields = decode(_DECODER, record.data)
    is_bare = fields.request is msgspec.UNSET
    body = fields.request if type(fields.request) is Body else any_body(record.data if is_bare else fields.request)
    if is_bare and not body.model_name and (body.messages or body.contents) and not _lists_messages(body):
        return (UNKNOWN_FORMAT,)  # plenty of other files have a field of that name
    call = _call(fields, with_prompt(body))
    if call.usage is None and _is_other_task(body):  # whoever logs a bill in this format wants it counted
        return (NOT_A_PROMPT,)
    if call.body is None:
        if is_bare or not (call.usage or call.failed):
            raise BadRecord("the record has no request body")
        call.model = call.model or body.model_name
    call.agent = call.route = call.session = call.release = None
    return context.finish(call, record, _LABELS)


def _call(fields: NativeRecord, body: Body | None) -> Call:
    response = NO_RESPONSE if fields.response is None else read_response(fields.response)
    call = new_call(to_micros(fields.timestamp), body, response)
    call.provider, call.agent, call.route = text(fields.provider), text(fields.agent), text(fields.route)
    call.route = call.route and without_secrets(call.route)
    # Most records have none of the rest, and a test costs less than a call.
    if fields.session is not None or fields.release is not None or fields.deployment is not None:
        call.session, call.release = text(fields.session), text(fields.release)
        call.deployment = text(fields.deployment)
    if fields.latency_ms is not None or fields.ttft_ms is not None:
        call.latency_ms, call.ttft_ms = number(fields.latency_ms), number(fields.ttft_ms)
    if fields.usage and call.usage is None:
        call.usage = read_usage(parsed(fields.usage))
    if fields.meta:
        call.upstream = text(as_object(parsed(fields.meta)).get("upstream")) or call.upstream
    if (fields.error or fields.status) and not (call.usage and call.usage.input_tokens):
        call.failed = call.failed or bool(fields.error) or is_error_status(fields.status)
    return call


def _is_other_task(body: Body) -> bool:
    return not body.messages and not is_language_model(body.model_name)


def _lists_messages(body: Body) -> bool:
    listed = body.messages or body.contents
    return isinstance(listed, list) and not record_of(listed[0]).fields.keys().isdisjoint(("role", "parts"))


NATIVE = Format(
    "native",
    "native records",
    signatures(
        "request", "messages", "contents", "model input", "model prompt", "timestamp response", "timestamp agent route"
    ),
    read_native,
    {"absent": "Log the whole request body in each record's `request` field."},
)
