"""A billed request as a native log record, with usage counted by each API's own convention."""

from datetime import UTC, datetime, timedelta

from tests.catalogue.biller import FIRST_TOKEN_SECONDS
from tests.catalogue.bodies import body_of

START = datetime(2027, 1, 2, 14, tzinfo=UTC)  # DeepSeek's hourly prices are flat for the next 11 hours
OUTPUT_TOKENS = 90


def moment(at):
    return START + timedelta(seconds=at)


def record_of(request, bill, agent, response_id):
    """`bill` is None for a log without usage."""
    target = request.target
    id_key, usage_key = ("responseId", "usageMetadata") if target.api == "gemini" else ("id", "usage")
    return {
        "timestamp": moment(request.at).isoformat(timespec="milliseconds"),
        "provider": target.provider,
        "agent": agent,
        "route": "/main",
        **request.labels,
        "ttft_ms": FIRST_TOKEN_SECONDS * 1000,
        "latency_ms": 4000,
        "request": body_of(request),
        "response": {id_key: response_id} | ({usage_key: _usage(bill, target)} if bill else {}),
    }


def _usage(bill, target):
    short, long = bill.written.get("short", 0), bill.written.get("long", 0)
    details = {"cached_tokens": bill.read} | ({"cache_write_tokens": short + long} if target.has_markers else {})
    match target.api:
        case "anthropic":
            return {
                "input_tokens": bill.fresh,
                "cache_read_input_tokens": bill.read,
                "cache_creation_input_tokens": short + long,
                "cache_creation": {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long},
                "output_tokens": OUTPUT_TOKENS,
            }
        case "converse":
            return {
                "inputTokens": bill.fresh,
                "cacheReadInputTokens": bill.read,
                "cacheWriteInputTokens": short + long,
                "cacheDetails": [{"ttl": ttl, "inputTokens": n} for ttl, n in (("1h", long), ("5m", short)) if n],
                "outputTokens": OUTPUT_TOKENS,
            }
        case "gemini":
            # Protocol buffers leave a zero out.
            cached = {"cachedContentTokenCount": bill.read} if bill.read else {}
            return {"promptTokenCount": bill.total, "candidatesTokenCount": OUTPUT_TOKENS} | cached
        case "responses":
            if target.has_markers:
                details["cache_write_tokens_details"] = {"ttl_30m_tokens": short, "ttl_12h_tokens": long}
            return {"input_tokens": bill.total, "input_tokens_details": details, "output_tokens": OUTPUT_TOKENS}
    usage = {"prompt_tokens": bill.total, "completion_tokens": OUTPUT_TOKENS}
    if target.provider == "deepseek":
        return usage | {"prompt_cache_hit_tokens": bill.read, "prompt_cache_miss_tokens": bill.fresh}
    if target.cache == "lookback":  # as LiteLLM reports a Claude call
        usage |= {"cache_read_input_tokens": bill.read, "cache_creation_input_tokens": short + long}
    return usage | {"prompt_tokens_details": details}
