"""Captured HTTP traffic: HAR files and claude-trace. Headers hold keys, so only label headers are ever read."""

import base64
import re
from contextlib import suppress
from typing import Any

from pipeline.call import Call
from pipeline.dialects.response import read_response
from pipeline.errors import BadRecord
from pipeline.formats.base import NOT_A_PROMPT, Format, Items, signatures
from pipeline.formats.calls import any_body, is_error_status, new_call, with_prompt
from pipeline.formats.context import Context, Labels
from pipeline.formats.endpoints import endpoint_of
from pipeline.formats.record import Record, number, parsed, text
from pipeline.formats.times import elapsed_ms, to_micros

_LABELS = Labels(holders=("request.headers",), session=("request.headers.x-claude-code-session-id",))
_SESSION_IN_USER_ID = re.compile(r'session(?:_|_id":\s*")([0-9a-f-]{36})')
# Bedrock streams are binary frames, each holding a JSON event as it is or in base64.
_FRAME_EVENT = re.compile(rb'\{"bytes":"([\w+/=]+)"|(\{"metrics":[ -~]*\})')


def read_har_entry(record: Record, context: Context) -> Items:
    request, response = record.inner("request"), record.inner("response")
    body = request.inner("postData").fields.get("text")
    call = _call(request, record.get("startedDateTime"), body, _har_content(response.inner("content")))
    if call is None:
        return (NOT_A_PROMPT,)
    status = response.get("status")
    call.failed = call.failed or is_error_status(status) or (number(status) == 0 and call.usage is None)
    call.latency_ms = number(record.get("time"))
    if "event-stream" in str(response.inner("content").get("mimeType")):
        call.ttft_ms = number(record.at("timings.wait"))
    return context.finish(call, record, _LABELS)


def read_claude_trace(record: Record, context: Context) -> Items:
    request, response = record.inner("request"), record.inner("response")
    call = _call(request, request.get("timestamp"), request.fields.get("body"), response.get("body", "body_raw"))
    if call is None:
        return (NOT_A_PROMPT,)
    call.failed = call.failed or not response.fields or is_error_status(response.get("status_code"))
    until_headers_ms = elapsed_ms(call.started_us, response.get("timestamp"))
    if "body_raw" in response.fields:
        call.ttft_ms = until_headers_ms
    else:
        call.latency_ms = until_headers_ms
    finished = context.finish(call, record, _LABELS)
    context.default(call, "agent", "claude-code", "(always claude-code)")
    if call.body and (session := _SESSION_IN_USER_ID.search(str(Record({"of": call.body.metadata}).at("of.user_id")))):
        context.default(call, "session", session[1], "request.body.metadata.user_id")
    return finished


def _call(request: Record, started: Any, body: Any, response: Any) -> Call | None:
    endpoint = endpoint_of(text(request.get("url")) or "")
    if endpoint is None or str(request.get("method") or "POST").upper() != "POST":
        return None
    call = new_call(to_micros(started), with_prompt(any_body(body)), read_response(response))
    call.provider, call.deployment = endpoint.provider, endpoint.deployment
    call.model = call.model or endpoint.model
    return call


def _har_content(content: Record) -> Any:
    logged = content.get("text")
    if content.get("encoding") == "base64" and type(logged) is str:
        with suppress(ValueError, BadRecord):
            data = base64.b64decode(logged)
            frames = _FRAME_EVENT.findall(data)
            return [parsed(plain or base64.b64decode(wrapped)) for wrapped, plain in frames] or data
    return logged


HAR = Format(
    "har",
    "HAR",
    signatures("startedDateTime request"),
    read_har_entry,
    {"absent": "Save the HAR file with its content. Browsers leave out large request bodies; mitmproxy keeps them."},
)
CLAUDE_TRACE = Format("claude-trace", "claude-trace", signatures("request logged_at"), read_claude_trace)
