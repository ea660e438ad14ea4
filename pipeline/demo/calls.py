"""Made-up calls as native log records, with usage in each provider's own shape."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random
from typing import Any, NamedTuple

import msgspec

from pipeline.providers.tokens import estimate_tokens

Json = dict[str, Any]
DAY_SECONDS = 24 * 3600


class Day(NamedTuple):
    start: datetime
    is_last: bool
    random: Random

    def arrivals(self, count: int, opens: float = 0.0, closes: float = 23.7) -> Iterator[tuple[float, float]]:
        """About `count` seconds of the day, busiest in the afternoon, each with the gap since the one before."""
        second, gap = opens * 3600 + self.random.uniform(0, 60), math.inf
        while second < closes * 3600:
            yield second, gap
            quietness = 1 + 0.35 * math.cos(2 * math.pi * (second / DAY_SECONDS - 0.1))
            gap = (closes - opens) * 3600 / count * quietness * self.random.uniform(0.85, 1.15)
            second += gap

    def time(self, second: float) -> datetime:
        return self.start + timedelta(seconds=round(second, 3))


class Bill(NamedTuple):
    total: int
    read: int = 0
    written: int = 0


class Route(NamedTuple):
    agent: str
    route: str
    provider: str
    model: str

    def tokens(self, content: object, kind: str = "text") -> int:
        size = len(content) if isinstance(content, str) else len(msgspec.json.encode(content))
        return round(estimate_tokens(size, kind, self.model))

    def record(self, day: Day, second: float, request: Json, bill: Bill, release: str | None = None) -> Json:
        output = day.random.randrange(60, 380)
        ttft_ms = round((380 + 0.11 * (bill.total - bill.read)) * day.random.uniform(0.8, 1.3))
        response_id = f"{day.random.getrandbits(80):020x}"
        return {
            "timestamp": day.time(second),
            "provider": self.provider,
            "agent": self.agent,
            "route": self.route,
            "release": release,
            "latency_ms": ttft_ms + 14 * output,
            "ttft_ms": ttft_ms,
            "request": {"model": self.model} | request,
            "response": {"id": response_id, "model": self.model, "usage": self._usage(bill, output)},
        }

    def _usage(self, bill: Bill, output: int) -> Json:
        total, read, written = bill
        if self.provider == "anthropic":
            cache = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
            return {"input_tokens": total - read - written, "output_tokens": output} | cache
        if self.provider == "bedrock":
            cache = {"cacheReadInputTokens": read, "cacheWriteInputTokens": written}
            return {"inputTokens": total - read - written, "outputTokens": output} | cache
        if self.provider == "gemini":
            return {"promptTokenCount": total, "cachedContentTokenCount": read, "candidatesTokenCount": output}
        return {"prompt_tokens": total, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": read}}


def marked(text: str) -> list[Json]:
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


def said(role: str, content: object) -> Json:
    return {"role": role, "content": content}
