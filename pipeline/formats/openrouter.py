"""OpenRouter's Broadcast, whose webhook sends OpenTelemetry spans."""

from pipeline.formats.base import REPLAYED, Format, Items, Link, signatures
from pipeline.formats.calls import holds
from pipeline.formats.context import Context, Labels
from pipeline.formats.messages import lacks_tools
from pipeline.formats.otel_genai import genai_call, is_genai_call
from pipeline.formats.record import Record, number, text
from pipeline.formats.spans import read_span

_OWN = "trace.metadata.openrouter"
_LABELS = Labels(
    agent=("trace.metadata.agent", "trace.metadata.app", f"{_OWN}.api_key_name"),
    route=("trace.metadata.route", "trace.metadata.feature"),
    release=("trace.metadata.release",),
)


def read_broadcast_span(span: Record, context: Context) -> Items:
    # Each attempt at a provider can be a span too, beneath the generation that was billed.
    if not is_genai_call(span) or span.get("span.type") not in (None, "generation"):
        return read_span(span, context, None, _label)
    call = genai_call(span)
    if call.usage and call.usage.input_tokens == 0 and not span.get("failed"):
        return (REPLAYED,)  # its response cache answers with zeroed usage
    # gen_ai.provider.name is the model's author. The cache is that of whoever hosted the call.
    call.provider, call.upstream = "openrouter", text(span.get(f"{_OWN}.provider_name"))
    call.ttft_ms = number(span.get(f"{_OWN}.first_token_ms"))
    if call.body and lacks_tools(call.body):
        call.fidelity = "partial"
    elif call.body and (call.body.model_name or holds(span.get("gen_ai.prompt"), (b'"cache_control"',))):
        call.fidelity = "exact"  # it kept the whole request, or at least the markers
    return read_span(span, context, call, _label)


def _label(link: Link, span: Record, context: Context) -> None:
    context.label(link, span, _LABELS)
    if span.get("trace.name") != "OpenRouter Request":
        context.default(link, "route", span.get("trace.name"), "trace.name")


OPENROUTER = Format(
    "openrouter",
    "OpenRouter Broadcast",
    signatures("spanId openrouter.trace.id", f"spanId {_OWN}.provider_name"),
    read_broadcast_span,
    {
        "partial": "Broadcast left out the tools. Native records keep them.",
        "absent": "Turn off Privacy Mode for this Broadcast destination.",
    },
)
