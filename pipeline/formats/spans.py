"""What the tracing formats share: ids, and a link for every span beside the call that it may be."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress

from xxhash import xxh3_64_intdigest

from pipeline.call import Call
from pipeline.errors import BadRecord
from pipeline.formats.base import Items, Link
from pipeline.formats.context import Context, Labels
from pipeline.formats.endpoints import endpoint_of
from pipeline.formats.record import Record, text
from pipeline.formats.times import elapsed_ms, to_micros

_LABELS = Labels(
    holders=("metadata",),
    agent=("gen_ai.agent.name", "agent.name", "agent", "traceloop.association.properties.agent"),
    route=("route", "traceloop.association.properties.route"),
    session=("gen_ai.conversation.id", "session.id"),
    release=("service.version",),
)
_BASE64_ID = re.compile(r"[\w+/]{11}=|[\w+/]{22}==")


def span_key(trace: object, span: object) -> int:
    return _key(_hex(trace), _hex(span))


def new_link(trace: object, span: object, parent: object, started: object) -> Link:
    trace_id, span_id, parent_id = _hex(trace), _hex(span), _hex(parent)
    if not trace_id and not span_id:
        raise BadRecord("the span has no id")
    return Link(
        started_us=to_micros(started),
        span=_key(trace_id, span_id),
        parent=_key(trace_id, parent_id) if parent_id else None,
        trace=_key(trace_id, "") if trace_id else None,
    )


def linked(link: Link, call: Call | None, record: Record, context: Context) -> Items:
    """The link holds the labels and the filters' verdict, since both pass down to the calls beneath it."""
    link.included, link.excluded = context.includes(record), context.excludes(record)
    if call is None:
        return (link,)
    call.started_us, call.span, call.log_id = link.started_us, link.span, f"{link.span:016x}"
    return link, call


def read_span(
    span: Record, context: Context, call: Call | None, label: Callable[[Link, Record, Context], None] | None = None
) -> Items:
    """An OpenTelemetry span. `label` adds what one convention says, after what all of them do."""
    fields = span.fields
    link = new_link(span.get("traceId"), span.get("spanId"), span.get("parentSpanId"), span.get("startTime"))
    link.writer = text(span.get("scope"))
    context.label(link, span, _LABELS)
    if label:
        label(link, span, context)
    # An SDK's own span gives the provider's path as its route.
    if (route := text(span.get("http.route"))) and not ((call or "url.full" in fields) and endpoint_of(route)):
        context.default(link, "route", route, "http.route")
    if not (service := text(span.get("service.name")) or "").startswith(("unknown_service", "openrouter")):
        context.default(link, "default_agent", service, "service.name")
    if call:
        call.failed = call.failed or bool(span.get("failed") or span.get("error.type"))
        call.latency_ms = elapsed_ms(link.started_us, span.get("endTime"))
    elif link.parent is None:
        context.default(link, "default_route", span.get("name"), "the root span's name")
    return linked(link, call, span, context)


def _key(trace: str, span: str) -> int:
    """A span's key in the store. Without a span, or where the root bears the trace's id, it is the trace's."""
    return xxh3_64_intdigest((trace if span in ("", trace) else f"{trace}/{span}").encode())


def _hex(logged: object) -> str:
    """Converters from protobuf write ids in base64, and the console exporter with 0x."""
    spelling = text(logged) or ""
    if spelling.endswith("=") and _BASE64_ID.fullmatch(spelling):
        with suppress(ValueError):
            return base64.b64decode(spelling).hex()
    return spelling.lower().removeprefix("0x")
