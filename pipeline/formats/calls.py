"""The steps that all formats share on the way from logged fields to a call."""

import re
from typing import Any

from msgspec import Raw

from pipeline.call import Call, Fidelity, Usage
from pipeline.dialects.body import Body, decode_body
from pipeline.dialects.decoding import dump
from pipeline.dialects.response import Response
from pipeline.errors import BadRecord
from pipeline.formats.record import number, unquoted

NO_RESPONSE = Response()
_OTHER_MODEL = re.compile(r"embed|rerank|moderation|whisper|dall-e|nova-canvas|nova-reel|stability\.|titan-image")
_GENERIC_NAME = re.compile(
    r"(Azure)?Chat[A-Z]\w*|OpenAI-\w+|OpenRouter Request|LLM Generation|chat \S+|response|generation|llm"
    r"|(anthropic|openai|litellm|messages)[.-]\S+"
)


def new_call(started_us: int | None, body: Body | None, response: Response, fidelity: Fidelity = "exact") -> Call:
    response_id, model, usage, output, miss_reason, upstream, failed = response
    return Call(
        started_us=started_us,
        body=body,
        fidelity="absent" if body is None else fidelity,
        usage=usage,
        failed=failed,
        response_id=response_id,
        response_output=output,
        miss_reason=miss_reason,
        model=model,
        upstream=upstream,
    )


def any_body(logged: Any) -> Body:
    """A body that is encoded, decoded or inside a string. It is empty if the value is none of these."""
    logged = unquoted(logged)
    if isinstance(logged, Raw | str | bytes | dict | list):
        try:
            return decode_body(logged)
        except BadRecord:
            pass
    return Body()


def with_prompt(body: Body) -> Body | None:
    return body if body.has_prompt else None


def require_time_or_body(call: Call) -> None:
    """Counts alone, in a log that times its calls, are a row of totals."""
    if call.started_us is None and call.body is None:
        raise BadRecord("the record has neither a time nor a request body")


def is_error_status(status: object) -> bool:
    """An HTTP status, or a word for one, that says the call was not served."""
    if (code := number(status)) is not None:
        return code >= 400
    return type(status) is str and status.lower() in ("error", "failure", "failed")


def counted(
    given: int | None, read: int | None, write: int | None, output: int | None, *, includes_cached: bool = True
) -> Usage | None:
    """Usage from a logger's own counters. Input below the cached counts cannot include them, whatever is claimed."""
    if given is None and output is None:
        return None
    cached = (read or 0) + (write or 0)
    if given is not None and given >= 0 and (not includes_cached or cached > given):
        given += cached
    # Whoever logs writes logs reads, but may leave out a zero.
    return Usage(given, 0 if read is None and write is not None else read, write, None, output)


def best_usage(*candidates: Usage | None) -> Usage | None:
    """The first that has cache counts, or else the first that counts any input. Loggers write zeros for "unknown"."""
    known = [usage for usage in candidates if usage is not None and usage.input_tokens]
    return next((usage for usage in known if usage.read_tokens is not None), known[0] if known else None)


def holds(logged: Any, marks: tuple[bytes, ...]) -> bool:
    """Whether any of a logger's marks, such as for a cut, is in this value."""
    if type(logged) is str:
        return any(mark.decode() in logged for mark in marks)
    data = bytes(logged) if type(logged) is Raw else dump(logged)
    return any(mark in data for mark in marks)


def is_language_model(model: str | None) -> bool:
    return model is None or not _OTHER_MODEL.search(model)


def specific_name(name: object) -> str | None:
    """A span's name, unless it is the one that an integration gives to every call."""
    return name if type(name) is str and not _GENERIC_NAME.fullmatch(name) else None
