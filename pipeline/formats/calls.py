"""The steps that all formats share on the way from logged fields to a call."""

from typing import Any

from msgspec import Raw

from pipeline.call import Call, Fidelity, Usage
from pipeline.dialects.body import Body, decode_body
from pipeline.dialects.response import Response
from pipeline.errors import BadRecord
from pipeline.formats.record import number, unquoted

NO_RESPONSE = Response()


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
    return Usage(given, read, write, None, output)


def best_usage(*candidates: Usage | None) -> Usage | None:
    """The first that has cache counts, or else the first that has an input count."""
    known = [usage for usage in candidates if usage is not None and usage.input_tokens is not None]
    return next((usage for usage in known if usage.read_tokens is not None), known[0] if known else None)
