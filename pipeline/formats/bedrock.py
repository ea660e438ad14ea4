"""Amazon Bedrock's model invocation logs."""

import re
from typing import Any

from pipeline.dialects.response import read_response
from pipeline.dialects.usage import read_usage
from pipeline.formats.base import NOT_A_PROMPT, Format, Items, signatures
from pipeline.formats.calls import any_body, best_usage, holds, is_language_model, new_call, with_prompt
from pipeline.formats.context import Context, Labels
from pipeline.formats.record import Record, number, parsed, text
from pipeline.formats.times import to_micros

_LABELS = Labels(holders=("requestMetadata",))
_INPUT_COUNTS = ("inputTokenCount", "cacheReadInputTokenCount", "cacheWriteInputTokenCount")
_STREAM_METRICS = "amazon-bedrock-invocationMetrics"
_GUARDRAIL = (b"guardrail_intervened", b'"INTERVENED"')
# An assumed role's ARN ends in a session name, which is often random or an email address.
_CALLER = re.compile(r":(?:assumed-role/([^/]+)|(?:user|role)/(?:.*/)?([^/]+)$)")
_OWN_PROFILE = "application-inference-profile/"


def read_invocation(record: Record, context: Context) -> Items:
    model = text(record.get("modelId"))
    if not is_language_model(model) or record.get("operation") in ("CountTokens", "ApplyGuardrail"):
        return (NOT_A_PROMPT,)
    given, returned = record.inner("input"), record.inner("output")
    body = with_prompt(any_body(_body(given, "input", context)))
    output = parsed(_body(returned, "output", context))
    response = read_response(output)
    call = new_call(to_micros(record.get("timestamp")), body, response)
    counts = {name: given.get(name) for name in _INPUT_COUNTS} | {"outputTokenCount": returned.get("outputTokenCount")}
    call.usage = best_usage(response.usage, read_usage(counts))
    call.failed = bool(record.get("errorCode")) or (call.usage is None and holds(output, _GUARDRAIL))
    call.log_id = text(record.get("requestId"))
    call.provider = "bedrock"
    call.model = response.model if _OWN_PROFILE in (model or "") and response.model else model or response.model
    region = text(record.get("inferenceRegion", "region"))
    call.deployment = "/".join(filter(None, (text(record.get("accountId")), region))) or None
    if last := output[-1] if type(output) is list and output else output:
        metrics = Record(last if type(last) is dict else {})
        call.latency_ms = number(metrics.at("metrics.latencyMs") or metrics.at(f"{_STREAM_METRICS}.invocationLatency"))
        call.ttft_ms = number(metrics.at(f"{_STREAM_METRICS}.firstByteLatency"))
    finished = context.finish(call, record, _LABELS)
    if call.agent is None and (caller := _CALLER.search(text(record.at("identity.arn")) or "")):
        context.default(call, "agent", caller[1] or caller[2], "identity.arn")
    if model and _OWN_PROFILE in model:
        context.default(call, "route", model.rpartition("/")[2], "modelId")
    return finished


def _body(side: Record, name: str, context: Context) -> Any:
    """The body in the record, or in the object that it names. That is looked for in the source, never fetched."""
    address = text(side.get(f"{name}BodyS3Path"))
    if address and context.attachment:
        return context.attachment(address.rpartition("/")[2]) or side.fields.get(f"{name}BodyJson")
    return side.fields.get(f"{name}BodyJson")


BEDROCK = Format(
    "bedrock",
    "Bedrock invocation logs",
    signatures("schemaType modelId", "timestamp requestId operation modelId"),
    read_invocation,
    {
        "absent": "Turn on text delivery in Bedrock's invocation logging. Bodies over 100 KB are kept only in S3: "
        "name a bucket for large data, and include its `data/` folders in the source."
    },
)
