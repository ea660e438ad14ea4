"""LangSmith's runs, from a bulk export, its API or its SDK."""

from pipeline.call import Call
from pipeline.dialects.response import read_response
from pipeline.dialects.usage import read_usage
from pipeline.formats.base import Format, Items, Link, Skipped, signatures
from pipeline.formats.calls import any_body, best_usage, new_call, specific_name
from pipeline.formats.context import Context, Labels
from pipeline.formats.messages import add_fields, from_arguments, lift_system
from pipeline.formats.record import Record, mapping, text
from pipeline.formats.spans import linked, new_link
from pipeline.formats.times import elapsed_ms

# The run's own `session_id` is the project, not a conversation.
_LABELS = Labels(holders=("extra.metadata", "tags"))
_ANSWER = "generations[0][0].message.kwargs"
_UNFINISHED = Skipped("a run that had not finished")


def read_run(record: Record, context: Context) -> Items:
    if record.get("status") == "pending":
        return (_UNFINISHED,)
    link = new_link(record.get("trace_id"), record.get("id"), record.get("parent_run_id"), record.get("start_time"))
    context.label(link, record, _LABELS)
    call = _call(record, link) if record.get("run_type") == "llm" else None
    if link.parent is None:
        context.default(link, "agent", specific_name(record.get("name")), "the root run's name")
    if call:
        context.default(
            link, "default_route", record.at("extra.metadata.langgraph_node"), "extra.metadata.langgraph_node"
        )
        context.default(link, "default_route", specific_name(record.get("name")), "name")
        context.default(link, "default_agent", record.get("session_name"), "session_name")
    return linked(link, call, record, context)


def _call(record: Record, link: Link) -> Call:
    extra, outputs = Record(record.mapping("extra")), Record(record.mapping("outputs"))
    metadata = extra.mapping("metadata")
    provider = text(metadata.get("ls_provider"))
    body, fidelity = from_arguments(record.fields.get("inputs"))
    if body and body.model_name is None and (parameters := extra.get("invocation_params")):
        body = add_fields(body, any_body(parameters))
    if body and provider == "anthropic":
        lift_system(body)
    response = read_response(outputs.at(f"{_ANSWER}.response_metadata") or outputs.fields)
    call = new_call(None, body, response, fidelity)
    counts = Record(
        mapping(
            metadata.get("usage_metadata") or outputs.get("usage_metadata") or outputs.at(f"{_ANSWER}.usage_metadata")
        )
    )
    totals = {name: record.get(name) for name in ("prompt_tokens", "completion_tokens")}
    call.usage = best_usage(response.usage, read_usage(counts.fields), read_usage(totals))
    if (
        call.usage
        and call.usage.read_tokens is None
        and provider == "anthropic"
        and "input_token_details" in counts.fields
    ):
        call.usage = call.usage._replace(read_tokens=0)  # the wrapper leaves out a zero
    call.failed = call.usage is None and (bool(record.get("error")) or record.get("status") == "error")
    call.provider = provider
    call.model = call.model or text(outputs.at("llm_output.model_name") or metadata.get("ls_model_name"))
    call.latency_ms = elapsed_ms(link.started_us, record.get("end_time"))
    call.ttft_ms = elapsed_ms(link.started_us, record.get("first_token_time"))
    return call


LANGSMITH = Format(
    "langsmith",
    "LangSmith runs",
    signatures("run_type trace_id", "run_type dotted_order", "run_type inputs start_time"),
    read_run,
    {"absent": "Include `inputs` and `extra` in the export's `export_fields`, and leave LANGSMITH_HIDE_INPUTS unset."},
)
