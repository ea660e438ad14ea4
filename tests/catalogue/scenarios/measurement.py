"""Measurement errors, and a gateway's response cache: sound traffic in logs that are easy to misread."""

from datetime import datetime, timedelta

from tests.catalogue import targets as to
from tests.catalogue.prompts import user
from tests.catalogue.scenario import scenario
from tests.catalogue.scenarios.healthy import agent_runs
from tests.catalogue.scenarios.slots import ISO


def streamed(record, random):
    """Both events carry running totals."""
    response = record["response"]
    opening = response | {"type": "message", "usage": response["usage"] | {"output_tokens": 1}}
    closing = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": response["usage"]}
    return [record | {"response": [{"type": "message_start", "message": opening}, closing, {"type": "message_stop"}]}]


def repeated(record, random):
    return [record] * random.randint(1, 3)


def without_cache_counts(record, random):
    record["response"]["usage"]["prompt_tokens_details"] = None
    return [record]


def sometimes_without_cache_counts(record, random):
    return without_cache_counts(record, random) if random.random() < 0.5 else [record]


def cut(value):
    """Long strings as LiteLLM's spend log keeps them."""
    if isinstance(value, str) and len(value) > 2048:
        return f"{value[:716]}... (litellm_truncated skipped {len(value) - 2047} chars) ...{value[-1331:]}"
    if isinstance(value, dict):
        return {key: cut(item) for key, item in value.items()}
    return [*map(cut, value)] if isinstance(value, list) else value


def spend_log(record, random):
    started, usage = datetime.fromisoformat(record["timestamp"]), record["response"]["usage"]
    labels = {"agent": record["agent"], "route": record["route"]}
    row = {
        "request_id": record["response"]["id"],
        "call_type": "acompletion",
        "spend": 0.0,
        "startTime": started.isoformat(),
        "endTime": (started + timedelta(seconds=4)).isoformat(),
        "model": record["request"]["model"],
        "custom_llm_provider": record["provider"],
        "prompt_tokens": usage["prompt_tokens"],
        "completion_tokens": usage["completion_tokens"],
        "cache_hit": "None",
        "status": "success",
        "agent_id": labels["agent"],
        "request_tags": [f"{name}:{value}" for name, value in labels.items()],
        "metadata": {"usage_object": usage, "requester_metadata": labels},
        "messages": {},
        "proxy_server_request": cut(record["request"]),
    }
    return [row]


def with_replayed_answers(record, random):
    """The gateway answers some repeats itself, and logs the first call's usage again."""
    (row,) = spend_log(record, random)
    later = datetime.fromisoformat(row["startTime"]) + timedelta(seconds=9)
    replay = {"request_id": f"{row['request_id']}_cache_hit{later.timestamp()}", "cache_hit": "True"}
    return [row, row | replay | dict.fromkeys(("startTime", "endTime"), later.isoformat())][: random.randint(1, 2)]


for name, target in {
    "anthropic": to.CLAUDE_55,
    "converse": to.BEDROCK,
    "claude-as-chat": to.CLAUDE_AS_CHAT,
    "chat": to.GPT_4O,
    "responses": to.GPT_5,
    "gemini": to.GEMINI,
    "deepseek": to.DEEPSEEK,
}.items():
    scenario(f"m1-{name}", target)(agent_runs)

scenario("m2-stream-events", to.CLAUDE, logger=streamed, needs_usage=True)(agent_runs)
scenario("m2-repeated-rows", to.GPT_41, logger=repeated)(agent_runs)
scenario("m3-no-counts", to.GPT_41, logger=without_cache_counts, counted=False, needs_usage=True)(agent_runs)
scenario("m3-some-counts", to.GPT_4O, logger=sometimes_without_cache_counts, counted=False, needs_usage=True)(
    agent_runs
)
scenario("m4-unknown-price", to.UNPRICED_CLAUDE)(agent_runs)
scenario("m5-cut-bodies", to.CLAUDE_AS_CHAT, logger=spend_log, needs_usage=True)(agent_runs)
scenario("h10-response-cache", to.GPT_41, logger=with_replayed_answers, needs_usage=True)(agent_runs)


@scenario("m2-retries", to.CLAUDE)
def retries_are_billed(a):
    rules = a.rules()
    for at in a.times(15):
        question = [user(a.text(60))]
        yield from (a.ask(at + 5 * attempt, rules, question) for attempt in range(a.random.randint(1, 2)))


@scenario("m5-clock-in-the-cut", to.CLAUDE_AS_CHAT, logger=spend_log, needs_usage=True)
def fault_that_the_log_cut_out(a):
    head, tail = a.rules(1500), a.rules(1500)
    for at in a.times():
        now, question = f"Now: {ISO(a, at)}\n", a.text(60)
        system, question = (f"{head}\n{tail}", now + question) if a.fixed else (f"{head}\n{now}{tail}", question)
        yield a.ask(at, system, [user(question)])
