"""LiteLLM's logging payloads (its S3 and GCS callbacks) and the rows of its spend log."""

import re
from typing import Any

from msgspec import Raw

from pipeline.call import Fidelity
from pipeline.dialects.body import Body, items, present
from pipeline.dialects.decoding import as_object, dump
from pipeline.dialects.response import read_response
from pipeline.dialects.usage import read_usage
from pipeline.formats.base import NOT_A_PROMPT, REPLAYED, Format, Items, signatures
from pipeline.formats.calls import any_body, best_usage, holds, is_error_status, new_call, require_time_or_body
from pipeline.formats.context import Context, Labels
from pipeline.formats.messages import NO_BODY, Logged, lift_system
from pipeline.formats.record import UUID_LENGTH, Record, is_true, text, unquoted
from pipeline.formats.times import elapsed_ms, to_micros

_LABELS = Labels(
    holders=("request_tags", "metadata.requester_metadata", "metadata.spend_logs_metadata"),
    agent=("agent_id", "metadata.user_api_key_alias", "metadata.user_api_key_team_alias"),
    session=("metadata.requester_custom_headers.x-litellm-session-id",),
    release=("metadata.requester_custom_headers.x-release",),
)
_OTHER_CALL_TYPE = re.compile(
    "embed|image|speech|transcription|moderation|rerank|realtime|file|batch|vector|mcp|search|ocr|video|token|get_|list_|delete_"
)
_PLACEHOLDERS = (b'"redacted-by-litellm"', b'"default-message-value"')
_CUTS = (b"litellm_truncated", b"truncated by litellm", b"[base64_data truncated")


def read_payload(record: Record, context: Context) -> Items:
    return _read(record, context, _payload_body(record), record.get("id"))


def read_spend_row(record: Record, context: Context) -> Items:
    logged = unquoted(record.fields.get("proxy_server_request"))
    return _read(record, context, _judged(any_body(logged), logged, "exact"), record.get("request_id"))


def _read(record: Record, context: Context, logged: Logged, logged_id: Any) -> Items:
    if _OTHER_CALL_TYPE.search(str(record.get("call_type"))):
        return (NOT_A_PROMPT,)
    if is_true(record.get("cache_hit")):
        return (REPLAYED,)
    metadata = record.mapping("metadata")
    response = read_response(record.parsed("response"))
    call = new_call(to_micros(record.get("startTime")), logged[0], response, logged[1])
    require_time_or_body(call)
    call.failed = is_error_status(record.get("status"))
    totals = {name: record.get(name) for name in ("prompt_tokens", "completion_tokens")}
    call.usage = best_usage(response.usage, read_usage(metadata.get("usage_object"))) or best_usage(
        read_usage(as_object(metadata.get("additional_usage_values")) | totals)
    )
    call.response_id = text(logged_id) or response.id
    call.log_id = text(record.get("litellm_call_id"))
    call.provider = text(record.get("custom_llm_provider"))
    # The response can bear the client's alias for the model. On Azure it alone names the model, not the deployment.
    if call.provider != "azure" or response.model in (None, record.get("model_group")):
        call.model = text(record.get("model")) or response.model
    call.deployment = (text(record.get("model_id")) or "")[:12] or None
    call.latency_ms = elapsed_ms(call.started_us, record.get("endTime"))
    first_token_ms = elapsed_ms(call.started_us, record.get("completionStartTime"))
    call.ttft_ms = None if first_token_ms == call.latency_ms else first_token_ms
    finished = context.finish(call, record, _LABELS)
    # Unless the client names a session, LiteLLM makes up a UUID for every call.
    if len(session := text(record.get("session_id")) or "") != UUID_LENGTH:
        context.default(call, "session", session, "session_id")
    return finished


def _payload_body(record: Record) -> Logged:
    logged = unquoted(record.fields.get("messages"))
    body = any_body(record.fields.get("model_parameters"))
    messages = any_body(logged)
    prompt = messages.messages or messages.input or (logged if type(logged) is str and logged[:1] not in "[{" else None)
    call_type = str(record.get("call_type"))
    fidelity: Fidelity = "exact"
    if call_type.endswith("responses"):
        body.input = prompt
    else:
        body.messages = prompt
    if call_type == "anthropic_messages":
        if system := record.get("system_prompt"):
            body.system = Raw(dump(system))
        lift_system(body)
        # A system prompt in blocks, the only form that can carry a marker, is dropped without a trace.
        fidelity = "exact" if present(body.system) else "partial"
    return _judged(body, logged, fidelity) if prompt else NO_BODY


def _judged(body: Body, logged: Any, fidelity: Fidelity) -> Logged:
    messages = items(body.messages or body.input)
    if not body.has_prompt or (len(messages) == 1 and holds(messages[0], _PLACEHOLDERS)):
        return NO_BODY
    return body, "truncated" if holds(logged, (b"truncated",)) and holds(logged, _CUTS) else fidelity


_LOG_MESSAGES = "Leave `turn_off_message_logging` unset in `litellm_settings`."
PAYLOADS = Format(
    "litellm",
    "LiteLLM logging payloads",
    signatures("call_type startTime model_parameters", "call_type startTime hidden_params"),
    read_payload,
    {
        "partial": "LiteLLM's payload drops a `system` given as blocks on /v1/messages. Its spend log keeps it: "
        "set `store_prompts_in_spend_logs: true`, raise MAX_STRING_LENGTH_PROMPT_IN_DB, and read that export as well.",
        "truncated": "LiteLLM shortened text or images in these payloads. Its `s3_v2` and `gcs_bucket` callbacks keep "
        "text whole, and MAX_BASE64_LENGTH_FOR_LOGGING sets the limit for images.",
        "absent": _LOG_MESSAGES,
    },
)
SPEND_LOG = Format(
    "litellm-spend",
    "LiteLLM spend log",
    signatures("request_id spend startTime call_type"),
    read_spend_row,
    {
        "truncated": "LiteLLM cuts strings at 2,048 characters. Raise MAX_STRING_LENGTH_PROMPT_IN_DB above your "
        "longest prompt.",
        "absent": "Set `store_prompts_in_spend_logs: true` in `general_settings`, and export the "
        "`proxy_server_request` column.",
    },
)
