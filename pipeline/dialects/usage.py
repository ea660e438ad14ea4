"""A usage object of any API into one convention, where input includes what was read and written.

The shape decides the convention, never the model: gateways report Claude's usage under OpenAI's names.
"""

import math
from typing import Any

from msgspec import Raw

from pipeline.call import Usage
from pipeline.dialects.decoding import as_list, as_object, load

Counts = dict[str, Any]

STANDARD_TIER = "standard"

_MOST_TOKENS = 10**10
_TIERS = ("batch", "flex", "priority", "ultrafast", "fast")
_ANY_REGION = (None, "", "global", "not_available")
# Where the APIs and frameworks that count cached tokens as input put the reads and the writes.
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details", "inputTokenDetails")
_DETAIL_READS = ("cached_tokens", "cache_read", "cacheReadTokens")
_DETAIL_WRITES = ("cache_write_tokens", "cache_creation_tokens", "cache_creation", "cacheWriteTokens")
_READS = (
    "cache_read_input_tokens",
    "prompt_cache_hit_tokens",
    "cached_tokens",
    "num_cached_tokens",
    "total_cached_tokens",
    "cache_read_tokens",
    "cached_input_tokens",
    "cachedInputTokens",
)
_WRITES = ("cache_creation_input_tokens", "cache_write_tokens")
_LONG_WRITES = ("ephemeral_1h_input_tokens", "ephemeral_1hr_input_tokens", "ttl_12h_tokens")
_SHORT_WRITES = ("ephemeral_5m_input_tokens", "ttl_30m_tokens")


def read_usage(usage: Any) -> Usage | None:
    """None where the object holds no count of input or output."""
    if not isinstance(usage, dict):
        usage = as_object(load(usage)) if isinstance(usage, Raw | bytes) else {}
    if usage.get("prompt_tokens") is not None:
        read = _inclusive(usage, "prompt_tokens", "completion_tokens")
    elif "input_tokens" in usage:
        apart = "cache_read_input_tokens" in usage or "cache_creation_input_tokens" in usage
        is_anthropic = apart and not usage.get("input_tokens_details")
        read = _anthropic(usage) if is_anthropic else _inclusive(usage, "input_tokens", "output_tokens")
    elif "promptTokenCount" in usage or "prompt_token_count" in usage:
        read = _gemini(usage)
    elif "inputTokens" in usage or "inputTokenCount" in usage:
        is_ai_sdk = "cachedInputTokens" in usage or "inputTokenDetails" in usage
        read = _inclusive(usage, "inputTokens", "outputTokens") if is_ai_sdk else _bedrock(usage)
    elif "total_input_tokens" in usage:
        read = _inclusive(usage, "total_input_tokens", "total_output_tokens")
    elif "promptTokens" in usage:
        read = _inclusive(usage, "promptTokens", "completionTokens")
    else:
        read = Usage(output_tokens=_first(usage, ("output_tokens", "completion_tokens")))
    return None if read.input_tokens is None and read.output_tokens is None else read


def is_impossible(usage: Usage) -> bool:
    """Whether the input counts contradict each other, as when more was read than was sent."""
    read, write, long_write = usage.read_tokens or 0, usage.write_tokens or 0, usage.long_write_tokens or 0
    total = read + write if usage.input_tokens is None else usage.input_tokens
    return not (read >= 0 and 0 <= long_write <= write and read + write <= total < _MOST_TOKENS)


def possible_output(usage: Usage) -> int | None:
    tokens = usage.output_tokens
    return tokens if tokens is not None and 0 <= tokens < _MOST_TOKENS else None


def count(value: Any) -> int | None:
    """A token count, which exports also write as a string or a float."""
    if value is None or type(value) is int:
        return value
    if isinstance(value, bool) or not isinstance(value, str | float):
        return None
    try:
        number = float(value)
    except ValueError:
        return None
    return round(number) if math.isfinite(number) else None


def price_tier(name: Any) -> str | None:
    """A service tier in any API's spelling, or None where the name does not say which price applies."""
    if name is None:
        return None
    if name in (STANDARD_TIER, "default", "ON_DEMAND"):
        return STANDARD_TIER
    spelled = str(name.get("type") if isinstance(name, dict) else name).lower()
    return next((tier for tier in _TIERS if spelled.endswith(tier)), None)


def is_regional(inference_geo: Any) -> bool:
    return inference_geo not in _ANY_REGION


def _first(counts: Counts, names: tuple[str, ...]) -> int | None:
    for name in names:
        if name in counts and (found := count(counts[name])) is not None:
            return found
    return None


def _larger(one: int | None, other: int | None) -> int | None:
    """Gateways repeat a count under two names, and sometimes leave one of them at zero."""
    return other if one is None else one or other or 0


def _with_cached(uncached: int | None, read: int | None, write: int | None) -> int | None:
    # A negative count is kept as it is, so that the sum cannot hide it.
    return uncached if uncached is None or uncached < 0 else uncached + (read or 0) + (write or 0)


def _writes(total: int | None, lifetimes: Any) -> tuple[int | None, int | None]:
    """All writes and the long-lived ones, given an object that splits them by lifetime."""
    if not isinstance(lifetimes, dict):
        return total, None
    long_lived = _first(lifetimes, _LONG_WRITES)
    if not total:
        short_lived = _first(lifetimes, _SHORT_WRITES)
        if short_lived is not None or long_lived is not None:
            total = (short_lived or 0) + (long_lived or 0)
    return total, long_lived


def _ran_server_tools(usage: Counts) -> bool:
    used = usage.get("server_tool_use") or usage.get("server_tool_use_details") or usage.get("serverToolUsage")
    return bool(used) and any(map(count, as_object(used).values()))


def _anthropic(usage: Counts) -> Usage:
    read = count(usage.get("cache_read_input_tokens"))
    write, long_write = _writes(count(usage.get("cache_creation_input_tokens")), usage.get("cache_creation"))
    steps = usage.get("iterations")
    return Usage(
        _with_cached(count(usage["input_tokens"]), read, write),
        read,
        write,
        long_write,
        count(usage.get("output_tokens")),
        _ran_server_tools(usage) or (isinstance(steps, list) and len(steps) > 1),
        "fast" if usage.get("speed") == "fast" else price_tier(usage.get("service_tier") or usage.get("speed")),
        is_regional(usage.get("inference_geo")),
    )


def _inclusive(usage: Counts, input_name: str, output_name: str) -> Usage:
    details: Counts = {}
    for name in _DETAILS:
        if isinstance(usage.get(name), dict):
            details = usage[name]
            break
    lifetimes = details.get("cache_write_tokens_details") or details.get("cache_creation_token_details")
    write, long_write = _writes(
        _larger(_first(details, _DETAIL_WRITES), _first(usage, _WRITES)),
        lifetimes or usage.get("cache_creation") or details,
    )
    total, output = count(usage[input_name]), count(usage.get(output_name))
    read = _larger(_first(details, _DETAIL_READS), _first(usage, _READS))
    if write and write == read and "cost" in usage and 2 * write > (total or 0):
        write = 0  # OpenRouter makes a Gemini cache and reads it in one call, and lists the same tokens as both
    if total is not None and output is not None:
        # xAI counts reasoning in the grand total but not in the completion.
        reasoning = count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens"))
        if reasoning and count(usage.get("total_tokens")) == total + output + reasoning:
            output += reasoning
    return Usage(
        total,
        read,
        write,
        long_write,
        output,
        _ran_server_tools(usage) or bool(count(usage.get("num_server_side_tools_used"))),
        price_tier(usage.get("service_tier")),
        is_regional(usage.get("inference_geo")),
    )


def _bedrock(usage: Counts) -> Usage:
    given = _first(usage, ("inputTokens", "inputTokenCount"))
    output = _first(usage, ("outputTokens", "outputTokenCount"))
    read = _first(usage, ("cacheReadInputTokens", "cacheReadInputTokenCount"))
    write = _first(usage, ("cacheWriteInputTokens", "cacheWriteInputTokenCount"))
    lifetimes = [as_object(entry) for entry in as_list(usage.get("cacheDetails"))]
    long_write = sum(count(entry.get("inputTokens")) or 0 for entry in lifetimes if entry.get("ttl") == "1h")
    # For OpenAI's models the input count can hold the cached tokens already; the grand total shows when.
    included = (
        given is not None
        and given >= (read or 0) + (write or 0)
        and count(usage.get("totalTokens")) == given + (output or 0)
    )
    total = given if included else _with_cached(given, read, write)
    return Usage(total, read, write, long_write if lifetimes else None, output, _ran_server_tools(usage))


def _gemini(usage: Counts) -> Usage:
    answer = _first(usage, ("candidatesTokenCount", "candidates_token_count"))
    thoughts = _first(usage, ("thoughtsTokenCount", "thoughts_token_count"))
    tier = usage.get("serviceTier") or usage.get("trafficType") or usage.get("traffic_type")
    return Usage(
        input_tokens=_first(usage, ("promptTokenCount", "prompt_token_count")),
        # Google's JSON leaves out every count that is zero.
        read_tokens=_first(usage, ("cachedContentTokenCount", "cached_content_token_count")) or 0,
        output_tokens=(answer or 0) + (thoughts or 0),
        server_tools=bool(_first(usage, ("toolUsePromptTokenCount", "tool_use_prompt_token_count"))),
        service_tier=price_tier(tier),
    )
