"""Results built by hand, small enough to check by eye."""

from datetime import UTC, datetime, timedelta

import polars as pl

from pipeline.analysis.history import compare_with_history
from pipeline.result import (
    Agreement,
    CommonPrefix,
    Coverage,
    Finding,
    FirstToken,
    Group,
    Period,
    Piece,
    Problem,
    Result,
    Spend,
    Strip,
    add_up,
)
from pipeline.store.schema import OUTCOMES
from pipeline.window import Window

START = datetime(2027, 1, 2, tzinfo=UTC)
TOKENS_A_DOLLAR = 250_000
ODD_TEXT = '<script>1</script><img src=x> "a|b\\" [c](d) *e* `\x1b[2J\u202e\r\nBcc: x'
TEMPLATE = [
    Piece("gap", "‹1,200 characters›"),
    Piece("quote", "You answer questions about orders. Current time: "),
    Piece("guilty", "‹timestamp›"),
    Piece("quote", "\nFollow the refund policy below."),
    Piece("gap", "‹9,400 characters›"),
]


def finding(usd=10.0, cause="timestamp", **fields):
    usual = {
        "id": f"{cause}-1",
        "title": "A clock near the top of the system prompt changes on every request.",
        "path": "system[0].text",
        "offset": 1249,
        "saving_usd": usd,
        "saving_tokens": (usd or 10.0) * TOKENS_A_DOLLAR,
        "requests": 900,
        "first_seen": START,
        "confidence": "confirmed",
        "fix": "Move the clock after the last `cache_control` marker.",
        "hit_rate_after": 0.9,
        "template": TEMPLATE,
        "example": ["worst", "earlier"],
    }
    return Finding(cause=cause, **usual | fields)


def group(agent="support", route="/chat", findings=(), unexplained=0.0, priced=True, requests=1000, **fields):
    """Costs two cents a request."""
    tokens = requests * 5000
    hit_rate = fields.pop("hit_rate", 0.2 if findings else 0.9)
    usual = {
        "input_tokens": tokens,
        "cached_tokens": int(tokens * hit_rate),
        "hit_rate": hit_rate,
        "input_cost_usd": requests * 0.02 if priced else None,
        "leak_usd": sum(found.saving_usd for found in findings) + 0.0 if priced else None,
        "unexplained_usd": unexplained if priced else None,
        "leak_tokens": sum(found.saving_tokens for found in findings),
        "unexplained_tokens": unexplained * TOKENS_A_DOLLAR,
        "unpriced_requests": 0 if priced else requests,
        "models": ["claude-sonnet-4-5" if priced else "in-house-1"],
        "common_prefix": CommonPrefix(tokens=310, path="system[0].text", offset=1249),
        "strip": Strip(cached=1000, leaked=3500, new=500, markers=[0.7, 1.0]),
        "timeline": [
            Period(start=START + timedelta(hours=hour), requests=requests // 24, hit_rate=0.9 if hour < 6 else 0.0)
            for hour in range(24)
        ],
        "first_token": FirstToken(hit_ms=420, miss_ms=1300),
    }
    return Group(agent=agent, route=route, findings=list(findings), requests=requests, **usual | fields)


def result(*groups, day=0, **fields):
    start = START + timedelta(days=day)
    totals = add_up(groups)
    spend = []
    for model in sorted({one.models[0] for one in groups}):
        part = add_up([one for one in groups if one.models[0] == model])
        counts = {name: getattr(part, name) for name in ("requests", "input_tokens", "cached_tokens", "input_cost_usd")}
        unknown = dict.fromkeys(("written_tokens", "output_tokens", "output_cost_usd"))
        spend.append(Spend(provider="anthropic", model=model, **counts, **unknown))
    usual = {
        "window": Window(start, start + timedelta(days=1)),
        "agreement": [Agreement(provider="anthropic", requests=200, matched=194, billed_more=2, billed_less=4)],
        "spend": spend,
        "price_data": "genai-prices 0.4.2",
    }
    ranked = sorted(groups, key=lambda one: (-(one.loss_usd or 0.0), -one.loss_tokens))
    return Result(totals=totals, groups=ranked, **usual | fields)


def outcomes(of):
    """One row for each group, holding all of its cost."""
    rows = [
        {
            "call_key": str(number),
            "agent": one.agent,
            "route": one.route,
            "provider": "anthropic",
            "model": one.models[0],
            "input_tokens": one.input_tokens,
            "cached_tokens": one.cached_tokens,
            "replayed_cached_tokens": one.cached_tokens,
            "estimated": False,
            "input_cost_usd": one.input_cost_usd,
        }
        for number, one in enumerate(of.groups)
    ]
    return pl.LazyFrame(rows, schema=OUTCOMES)


def many_groups(count, name="agent"):
    return [
        group(f"{name}-{n % 97}", f"/{name}/{n}", [finding(12 / (n + 1), id=f"f{n}")] if n % 3 < 2 else [])
        for n in range(count)
    ]


def odd_result(text=ODD_TEXT):
    """A second night with `text` wherever a log or a setting can put text."""
    pieces = [Piece(kind, text) for kind in ("quote", "guilty", "value")]
    words = dict.fromkeys(("id", "title", "path", "fix", "layout", "risk", "release", "provider_diagnosis"), text)
    found = finding(**words, template=pieces, example=[text, text], first_seen=START + timedelta(hours=6))
    leaking = group(text, text, [found], models=[text], notes=[text], common_prefix=CommonPrefix(path=text))
    coverage = Coverage(problems=[Problem(source=text, cause=text)], skipped_files=[text], advice=[text])
    return compare_with_history(result(leaking, coverage=coverage, price_data=text), [result(group(), day=-1)])
