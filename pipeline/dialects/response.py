"""What the analysis needs of a response, whole or streamed."""

import re
from typing import Any, NamedTuple

from msgspec import Raw

from pipeline.call import Usage
from pipeline.dialects.decoding import as_object, as_text, dump, load
from pipeline.dialects.usage import price_tier, read_usage
from pipeline.errors import BadRecord

Fields = dict[str, Any]

_EVENT_DATA = re.compile(r"^data: ?(\{.*)$", re.MULTILINE)
_USAGE_FIELDS = ("usage", "usageMetadata", "usage_metadata")
_WRAPPERS = ("message", "response")  # Anthropic's first event; the Responses API's events and the Gemini CLI's
_USAGE_HOLDERS = ("metadata", "x_groq")  # the last event of Converse and of Groq
_SERVER_TOOL_CALLS = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
)


class Response(NamedTuple):
    id: str | None = None
    model: str | None = None
    usage: Usage | None = None
    output: Raw | None = None  # Responses API: the items that a follow-up inherits
    miss_reason: str | None = None
    upstream: str | None = None  # the host that OpenRouter chose, whose cache it was
    failed: bool = False  # an error, and nothing was billed


def read_response(response: Any) -> Response:
    """Read an object, a list of stream events, or the text of either. What cannot be read gives empty fields."""
    if isinstance(response, Raw | bytes | str):
        response = _parse(response)
    fields = as_object(response)
    if "usage" not in fields:
        fields = _merge(response if isinstance(response, list) else [response])
    usage = read_usage(fields.get("usage") or fields.get("amazon-bedrock-invocationMetrics"))
    output = fields.get("output")
    if not isinstance(output, list):
        output = None
    if usage is not None:
        if tier := price_tier(fields.get("service_tier") or fields.get("serviceTier")):
            usage = usage._replace(service_tier=tier)
        if output and any(as_object(item).get("type") in _SERVER_TOOL_CALLS for item in output):
            usage = usage._replace(server_tools=True)
    return Response(
        as_text(fields.get("id") or fields.get("responseId") or fields.get("response_id")),
        as_text(fields.get("model") or fields.get("modelVersion") or fields.get("model_version")),
        usage,
        Raw(dump(output)) if output else None,
        _miss_reason(fields),
        as_text(fields.get("provider")),
        bool(fields.get("error")) and not (usage and usage.input_tokens),
    )


def _parse(logged: Raw | bytes | str) -> Any:
    """JSON, JSON inside a JSON string, or server-sent events."""
    try:
        value = load(logged)
    except BadRecord:
        text = logged if isinstance(logged, str) else str(logged, "utf-8", "replace")
        return [_event(data) for data in _EVENT_DATA.findall(text)]
    return _parse(value) if isinstance(value, str) else value


def _event(data: str) -> Any:
    try:
        return load(data)
    except BadRecord:
        return None  # a stream that was cut ends in half an event


def _merge(events: list[Any]) -> Fields:
    """The last value of each field. Counts in a stream are running totals, so they are never added."""
    merged: Fields = {}
    usage: Fields = {}
    finished_items = []
    for event in map(as_object, events):
        event_type = event.get("type")
        if event_type == "response.output_item.done":
            finished_items.append(event.get("item"))
        elif event_type == "error":
            merged["error"] = True
        for holder in (None, *_WRAPPERS, *_USAGE_HOLDERS):
            for name, value in (as_object(event.get(holder)) if holder else event).items():
                if name in _USAGE_FIELDS:
                    # Some gateways close a stream with zeros for the counts that they sent at its start.
                    usage |= {key: new for key, new in as_object(value).items() if new or usage.get(key) is None}
                elif value and (holder not in _USAGE_HOLDERS or name == "serviceTier"):
                    merged[name] = value
    # Some servers send the items only one by one, and leave the closing event's list empty.
    return {"output": finished_items} | merged | {"usage": usage}


def _miss_reason(fields: Fields) -> str | None:
    if anthropic := fields.get("diagnostics"):
        return as_text(as_object(as_object(anthropic).get("cache_miss_reason")).get("type"))
    if openai := fields.get("prompt_cache_diagnostics"):
        return as_text(as_object(openai).get("reason"))
    return None
