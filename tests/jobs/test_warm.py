"""`cacheleak warm`: which prefixes it warms, with what, and how it sends."""

import json
import random
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import accumulate
from types import SimpleNamespace

import pytest

START = datetime(2026, 12, 1, tzinfo=UTC)
HOUR, DAY = 3600, 86_400
RULES = "Answer in plain words, and cite the manual. " * 1000  # 10,000 of Claude's tokens
MARK = {"cache_control": {"type": "ephemeral"}}
SCHEMA = {"type": "object", "properties": {"z": {"type": "string"}, "a": {"type": "string"}}}
KEY = "stand-in-key-0123"


def claude(number, rules=RULES, **settings):
    return {
        "model": "claude-sonnet-4-5",
        "max_tokens": 500,
        "tools": [{"name": "find", "description": "Finds.", "input_schema": SCHEMA}],
        "system": [{"type": "text", "text": rules, **MARK}],
        "messages": [{"role": "user", "content": f"Question {number}"}],
        **settings,
    }


def converse(number):
    return {
        "modelId": "anthropic.claude-3-7-sonnet-20250219-v1:0",
        "toolConfig": {"tools": [{"toolSpec": {"name": "find", "inputSchema": {"json": SCHEMA}}}]},
        "system": [{"text": RULES}, {"cachePoint": {"type": "default"}}],
        "messages": [{"role": "user", "content": [{"text": f"Question {number}"}]}],
    }


def gpt(number, field="input", **settings):
    text_type = "input_text" if field == "input" else "text"
    rules = {"type": text_type, "text": RULES, "prompt_cache_breakpoint": {"mode": "explicit"}}
    messages = [{"role": "developer", "content": [rules]}, {"role": "user", "content": f"Question {number}"}]
    return {"model": "gpt-5.6", field: messages, **settings}


def gaps(least, most, days=4):
    chance = random.Random(1)
    times = accumulate(chance.uniform(least, most) for _ in range(int(days * DAY / least)))
    return [time for time in times if time < days * DAY]


def bursts(starts):
    return [start + number / 100 for start in starts for number in range(12)]


SPARSE = gaps(100 * 60, 170 * 60)
BY_THE_CLOCK = bursts(2 * HOUR + 45 + number * 6 * HOUR + number % 3 for number in range(12))


@pytest.fixture
def plan(cacheleak, tmp_path):
    def plan_for(times, body=claude, between=()):
        stamps = [(START + timedelta(seconds=time)).isoformat() for time in times]
        labels = {"agent": "support", "route": "/chat", "ttft_ms": 900}
        records = ({"timestamp": stamp, "request": body(number), **labels} for number, stamp in enumerate(stamps))
        (tmp_path / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        for command in (("ingest", "log.jsonl", "--workers", 1), *between, ("warm",)):
            done = cacheleak(*command)
            assert done.exit_code == 0, done.output
        return json.loads((tmp_path / "out/warm/schedule.json").read_text())

    return plan_for


def tokens_paid(requests, calls, lifetime, write):
    """A prefix of one token, billed a request at a time."""
    paid, touched = 0.0, -DAY
    for time in sorted([*requests, *calls]):
        paid, touched = paid + (0.1 if time - touched <= lifetime else write), time
    return paid


def test_keep_alive_saves_what_a_plain_bill_says(plan):
    [call] = plan(SPARSE)["calls"]
    assert (call["purpose"], call["cron"], call["needs_long_lifetime"]) == ("keep_alive", "0,30 * * * *", True)
    calls = range(int(SPARSE[0] // HOUR) * HOUR, int(SPARSE[-1] // HOUR + 1) * HOUR, 1800)
    saved = tokens_paid(SPARSE, [], 300, 1.25) - tokens_paid(SPARSE, calls, 3600, 2)
    assert call["saving_usd"] == pytest.approx(saved * call["tokens"] * 3e-6, rel=0.1)
    assert call["misses_prevented"] == call["misses"] == len(SPARSE)


def test_a_cache_without_a_long_lifetime_is_kept_alive_in_office_hours(plan):
    times = [time for time in gaps(400, 700, days=2) if 9 * HOUR <= time % DAY < 17 * HOUR]
    [call] = plan(times, converse)["calls"]
    assert (call["cron"], call["needs_long_lifetime"]) == ("*/4 9-16 * * *", False)


def test_bursts_that_come_by_the_clock_are_prewarmed(plan):
    [call] = plan(BY_THE_CLOCK)["calls"]
    assert (call["purpose"], call["cron"], call["needs_long_lifetime"]) == ("prewarm", "0 2,8,14,20 * * *", False)
    assert call["saving_tokens"] == pytest.approx(12 * (12 * 1.15 - 1.25) * call["tokens"], rel=0.01)


def test_bursts_at_any_time_are_not_prewarmed_with_hindsight(plan):
    assert [call["purpose"] for call in plan(bursts(gaps(4 * HOUR, 9 * HOUR)))["calls"]] == ["keep_alive"]


@pytest.mark.parametrize(
    ("times", "body", "reason"),
    [
        pytest.param(gaps(600, 1800, days=1), claude, "a longer lifetime costs less", id="short gaps"),
        pytest.param(gaps(18 * HOUR, 23 * HOUR, days=7), claude, "cost more than the misses", id="long gaps"),
        pytest.param(
            SPARSE, lambda n: claude(n, thinking={"type": "enabled", "budget_tokens": 2000}), "thinking", id="thinking"
        ),
        pytest.param(
            SPARSE,
            lambda n: claude(n, output_config={"format": {"type": "json_schema", "schema": SCHEMA}}),
            "`response_format`",
            id="a response schema",
        ),
        pytest.param(BY_THE_CLOCK, lambda n: gpt(n, prompt_cache_key="k"), "prompt_cache_key", id="a cache key"),
        pytest.param(
            bursts(number * 2 * HOUR + 90 for number in range(12)),
            lambda n: claude(n, f"Today is 1 December 2026. {RULES}"),
            "the day's date",
            id="a date",
        ),
    ],
)
def test_not_warmed(plan, times, body, reason):
    schedule = plan(times, body)
    assert schedule["calls"] == []
    assert [reason in prefix["reason"] for prefix in schedule["not_warmed"]] == [True]


@pytest.mark.parametrize(
    ("times", "body"),
    [
        pytest.param(gaps(60, 200, days=0.1), claude, id="warm by itself"),
        pytest.param(SPARSE, lambda n: claude(n, f"Release {n // 22}. {RULES}"), id="prefixes that come and go"),
        pytest.param(SPARSE, lambda n: claude(n, system=RULES), id="no marker"),
        pytest.param(SPARSE, lambda n: {"model": "gpt-4.1", "input": f"{RULES}{n}"}, id="an automatic cache"),
    ],
)
def test_nothing_to_warm(plan, times, body):
    schedule = plan(times, body)
    assert (schedule["calls"], schedule["not_warmed"]) == ([], [])


def test_pruned_text_is_said_to_be_so(plan):
    [prefix] = plan(SPARSE, between=[("prune", "--before", "2026-12-31")])["not_warmed"]
    assert prefix["reason"] == "its text has been pruned"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(
            lambda n: claude(n, thinking={"type": "adaptive"}, output_config={"effort": "low"}, stream=True),
            {"max_tokens": 0, "thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}, "stream": None},
            id="Claude",
        ),
        pytest.param(
            lambda n: claude(n, tool_choice={"type": "tool", "name": "find", "disable_parallel_tool_use": True}),
            {"max_tokens": 1, "tool_choice": {"type": "tool", "name": "find", "disable_parallel_tool_use": True}},
            id="a forced tool",
        ),
        pytest.param(converse, {"inferenceConfig": {"maxTokens": 1}}, id="Converse"),
        pytest.param(
            lambda n: gpt(n, reasoning={"effort": "low"}, instructions="Be brief."),
            {"prompt_cache_options": {"mode": "explicit", "prewarm": True}, "reasoning": {"effort": "low"}},
            id="Responses",
        ),
        pytest.param(lambda n: gpt(n, "messages", verbosity="low"), {"verbosity": "low"}, id="Chat"),
    ],
)
def test_a_body_has_the_logged_prefix_and_settings(plan, cacheleak, tmp_path, body, expected):
    [call] = plan(BY_THE_CLOCK, body)["calls"]
    file = tmp_path / f"out/warm/{call['id']}.json"
    written = json.loads(file.read_text())
    assert {name: written.get(name) for name in expected} == expected
    assert "Question" not in file.read_text()
    assert file.parent.stat().st_mode & 0o077 == 0

    runs = f"{json.dumps(body(0))}\n{json.dumps(written)}\n"
    hashes = json.loads(cacheleak("hash", "-", "--json", input=runs).stdout)
    logged, warming = ([found["hash"] for found in hashes if found["run"] == run] for run in (0, 1))
    assert logged[:-1] == warming[:-1] != []
    checked = json.loads(cacheleak("check", "-", "--json", input=runs).stdout)
    assert (checked["passed"], checked["cause"], checked["fix"]) == (True, None, "Nothing to change.")
    assert (
        json.dumps(written).count("ephemeral")
        + json.dumps(written).count("cachePoint")
        + json.dumps(written).count("breakpoint")
        == 1
    )


def test_a_new_plan_removes_the_old_bodies(plan, cacheleak, tmp_path):
    plan(SPARSE)
    assert cacheleak("warm", "--since", "2026-12-04T20:00").exit_code == 0
    assert sorted(file.name for file in (tmp_path / "out/warm").iterdir()) == ["crontab", "schedule.json"]


WRITTEN = {"input_tokens": 5, "cache_creation_input_tokens": 10_000, "cache_read_input_tokens": 0, "output_tokens": 0}


@pytest.fixture
def provider(monkeypatch):
    """A stand-in on loopback, which gives `reply` and keeps what it was sent."""
    stand_in = SimpleNamespace(calls=[], status=200, reply={"usage": WRITTEN})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"] or 0))
            stand_in.calls.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            self.send_response(stand_in.status)
            self.send_header("location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(stand_in.reply).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        stand_in.address = f"http://127.0.0.1:{server.server_port}"
        stand_in.send = ("warm", "--send", "--endpoint", stand_in.address)
        for name in ("ANTHROPIC", "OPENAI"):
            monkeypatch.setenv(f"{name}_API_KEY", KEY)
            monkeypatch.setenv(f"{name}_BASE_URL", stand_in.address)
        yield stand_in
        server.shutdown()


def test_only_send_calls_a_provider(plan, provider, cacheleak, tmp_path):
    [call] = plan(BY_THE_CLOCK)["calls"]
    assert provider.calls == []
    cron_arguments = (tmp_path / "out/warm/crontab").read_text().splitlines()[-1].split()[6:]
    done = cacheleak(*cron_arguments, "--endpoint", provider.address)
    [sent] = provider.calls
    assert (done.exit_code, done.stdout) == (0, f"{call['id']}: 10,000 tokens written and 0 read, $0.0600.\n")
    assert (sent.path, sent.headers["x-api-key"]) == ("/v1/messages", KEY)
    assert sent.body == (tmp_path / f"out/warm/{call['id']}.json").read_bytes()
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_openai(plan, provider, cacheleak):
    plan(BY_THE_CLOCK, gpt)
    provider.reply = {"usage": {"input_tokens": 9800, "input_tokens_details": {"cached_tokens": 9790}}}
    done = cacheleak("warm", "--send", "--endpoint", f"{provider.address}/v1/", "--max-usd", 1)
    assert "0 tokens written and 9,790 read" in done.stdout
    assert [(sent.path, sent.headers["authorization"]) for sent in provider.calls] == [
        ("/v1/responses", f"Bearer {KEY}")
    ]


def test_the_cap_holds_across_runs(plan, provider, cacheleak):
    plan(BY_THE_CLOCK)
    runs = [cacheleak(*provider.send, "--max-usd", 0.21) for _ in range(4)]  # each costs $0.06, and could cost $0.14
    assert [done.exit_code for done in runs] == [0, 0, 2, 2]
    assert len(provider.calls) == 2
    assert "$0.1200 of today's cap of $0.21 is spent" in runs[-1].stderr


def test_replies_that_do_not_confirm_the_write(plan, provider, cacheleak):
    plan(BY_THE_CLOCK)
    replies = {
        "cached 0 tokens": (200, {"usage": WRITTEN | {"input_tokens": 10_005, "cache_creation_input_tokens": 0}}),
        "no usable usage": (200, "fine"),
        "HTTP 401. Check the key.": (401, {"error": {"message": f"Bad key {KEY[:9]}..."}}),
        "HTTP 400. No ***": (400, {"error": {"message": f"No {KEY}\x1b[2J"}}),
        "HTTP 302.": (302, {}),
        "HTTP 529.": (529, []),
    }
    for message, (provider.status, provider.reply) in replies.items():
        done = cacheleak(*provider.send, "--max-usd", 5)
        assert done.exit_code == 2
        assert message in done.stderr
        assert KEY[:9] not in done.output
        assert "\x1b" not in done.output
    assert [sent.path for sent in provider.calls] == ["/v1/messages"] * len(replies)


def test_refusals_send_nothing(plan, provider, cacheleak, monkeypatch):
    def refused(*arguments):
        done = cacheleak(*arguments)
        assert (done.exit_code, provider.calls) == (2, [])
        return done.stderr

    assert "no schedule" in refused(*provider.send, "--max-usd", 1)
    plan(BY_THE_CLOCK)
    assert "needs --max-usd" in refused(*provider.send)
    assert "needs --max-usd" in refused(*provider.send, "--max-usd", "inf")
    assert "could cost" in refused(*provider.send, "--max-usd", 0.01)
    assert "has no call abc" in refused(*provider.send, "--max-usd", 1, "--only", "abc")
    with_login = provider.address.replace("//", "//me:hidden@")
    assert "hidden" not in refused("warm", "--send", "--max-usd", 1, "--endpoint", with_login)
    with monkeypatch.context() as patch:  # the stand-in, as if it were on another machine
        patch.setattr("ipaddress.IPv4Address.is_loopback", False)
        assert "unencrypted" in refused(*provider.send, "--max-usd", 1)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "two\nlines")
    assert "lines" not in refused(*provider.send, "--max-usd", 1)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "Set ANTHROPIC_API_KEY" in refused(*provider.send, "--max-usd", 1)


def test_an_unpriced_model_is_planned_but_not_sent(plan, provider, cacheleak):
    [call] = plan(BY_THE_CLOCK, lambda number: claude(number, model="claude-of-our-own"))["calls"]
    assert call["saving_usd"] is None
    assert call["saving_tokens"] > 0
    assert "no known price" in cacheleak(*provider.send, "--max-usd", 1).stderr
    assert provider.calls == []
