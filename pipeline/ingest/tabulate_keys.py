"""The key that is the same for every export of one call, and different for every other call."""

import re

from xxhash import xxh3_128_hexdigest

from pipeline.call import Call

_KEY_DIGITS = 20
# Redactors and mock servers give many calls one id; Ollama draws from a thousand.
_TOO_FEW = re.compile(r"\D*$|chatcmpl-\d{1,3}$")


def call_key(call: Call, parts: list[int], settings: str | None, place: int) -> str:
    response_id = call.response_id
    own_id = response_id if response_id and not _is_placeholder(response_id) else call.log_id
    if own_id and call.started_us is not None:
        # In milliseconds, which is all that a database export keeps.
        identity = f"{own_id}\0{call.started_us // 1000}"
    else:
        when = own_id or (call.started_us if call.started_us is not None else f"at {place}")
        labels = call.agent, call.route, call.session, call.model, call.deployment, response_id
        identity = repr((when, parts, settings, labels, call.usage and call.usage[:5], call.failed))
    return xxh3_128_hexdigest(identity.encode(errors="replace"))[:_KEY_DIGITS]


def _is_placeholder(response_id: str) -> bool:
    opening = response_id[:32].lower()
    return "redacted" in opening or "placeholder" in opening or "dummy" in opening or bool(_TOO_FEW.match(response_id))
