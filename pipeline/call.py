"""One call to a provider: what every log format is turned into."""

from typing import Literal, NamedTuple

import msgspec

from pipeline.dialects.body import Body

Fidelity = Literal[
    "exact",  # what the client sent
    "normalised",  # all the text, in the logger's own shape and without cache markers
    "partial",  # whole parts are missing, such as the system prompt or the tools
    "truncated",  # text was cut or redacted, so equal text proves nothing
    "absent",
]


class Usage(NamedTuple):
    """Billed tokens. None means that the log does not say, which is not zero."""

    input_tokens: int | None = None  # includes reads and writes
    read_tokens: int | None = None
    write_tokens: int | None = None  # includes the long-lived writes
    long_write_tokens: int | None = None  # 1 hour on Claude, 12 hours on OpenAI
    output_tokens: int | None = None
    server_tools: bool = False  # the counts sum calls that the provider made by itself
    service_tier: str | None = None  # "standard", "batch", "flex", "priority" or "fast"
    regional: bool = False  # served in a chosen region, at a surcharge


class Call(msgspec.Struct, kw_only=True, gc=False):
    started_us: int | None = None  # microseconds since the epoch, UTC
    body: Body | None = None
    fidelity: Fidelity = "exact"
    usage: Usage | None = None
    failed: bool = False
    response_id: str | None = None
    log_id: str | None = None  # the logger's own id, for calls whose response id was not kept
    span: int | None = None  # its span, in a tracing format; unsigned, 64 bits
    response_output: msgspec.Raw | None = None  # Responses API: the items that a follow-up inherits
    miss_reason: str | None = None  # the provider's own diagnosis
    provider: str | None = None  # as logged
    model: str | None = None  # as logged; the response's name where there is one
    deployment: str | None = None  # calls with different values share no cache
    upstream: str | None = None  # the host that a router chose, whose cache it was
    agent: str | None = None
    route: str | None = None
    session: str | None = None
    release: str | None = None
    latency_ms: float | None = None
    ttft_ms: float | None = None
