"""The input files of OpenAI's and Anthropic's batch APIs. They have no times, usage or labels."""

from pipeline.call import Usage
from pipeline.errors import BadRecord
from pipeline.formats.base import NOT_A_PROMPT, Format, Items, Skipped, signatures
from pipeline.formats.calls import NO_RESPONSE, any_body, new_call
from pipeline.formats.context import Context, Labels
from pipeline.formats.endpoints import endpoint_of
from pipeline.formats.record import Record, text

_LABELS = Labels(holders=("body.metadata",))
_RESULT = Skipped("a batch's result; its input file has the prompts")


def read_request(record: Record, context: Context) -> Items:
    fields = record.fields
    if "response" in fields or "result" in fields:
        return (_RESULT,)
    if (url := text(record.get("url"))) and endpoint_of(url) is None:
        return (NOT_A_PROMPT,)
    body = any_body(fields.get("params") or fields.get("body"))
    if not body.has_prompt:
        raise BadRecord("the batch request has no prompt")
    # A custom_id is no id for the call, since the next batch may use it again.
    call = new_call(None, body, NO_RESPONSE._replace(usage=Usage(service_tier="batch")))
    call.provider = "anthropic" if "params" in fields else None
    return context.finish(call, record, _LABELS if body.metadata else Labels())


BATCH = Format(
    "batch",
    "batch API inputs",
    signatures("custom_id body", "custom_id params", "custom_id response", "custom_id result"),
    read_request,
)
