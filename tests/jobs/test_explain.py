"""`explain`, and `diff` of two stored requests."""

import json

import pytest

RULES = "Answer in plain words, and cite the manual. " * 500


def record(number, minutes=1, clock=True, **fields):
    text = f"Now: 10:{number + 10 if clock else 10}\n{RULES}"
    return {
        "timestamp": f"2026-12-01T{10 + number * minutes // 60}:{number * minutes % 60:02}:00Z",
        "agent": "support",
        "route": "/chat\x1b[2J",
        "request": {
            "model": "claude-sonnet-4-5",
            "system": [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}],
            "messages": [{"role": "user", "content": f"q{number}"}],
        },
        "response": {
            "id": f"msg_{number}",
            "usage": {"input_tokens": 10, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 5000},
        },
    } | fields


@pytest.fixture
def load(cacheleak, tmp_path):
    def load_records(records, *commands):
        (tmp_path / "log.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in records))
        for command in commands or [("run", "log.jsonl", "--workers", 1)]:
            assert cacheleak(*command).exit_code == 0

    return load_records


@pytest.fixture
def explained(cacheleak):
    return lambda name: json.loads(cacheleak("explain", name, "--json").stdout)


def test_a_timestamp(load, cacheleak, explained):
    load(map(record, range(10)))
    found = explained("msg_5")
    expected = {"input_tokens": 5010, "cached_tokens": 0, "cause": "timestamp", "path": "system[0].text", "offset": 9}
    assert (
        found.items() >= (expected | {"compared_with": explained("msg_4")["call_key"], "seconds_earlier": 60}).items()
    )
    assert found["input_cost_usd"] == pytest.approx(10 * 3e-6 + 5000 * 3.75e-6)
    assert explained(found["call_key"]) == found

    shown = cacheleak("explain", "msg_5").stdout
    assert "5,010 input tokens, 0 read from the cache, 5,000 written; $0.0188" in shown
    assert "\n-Now: 10:14\n+Now: 10:15\n" in shown
    assert "\x1b" not in shown
    assert json.loads(cacheleak("diff", "msg_4", found["call_key"], "--json").stdout)["offset"] == 9


def test_expiry_blames_no_text(load, cacheleak, explained):
    load(record(number, minutes=10, clock=False) for number in range(20))
    assert (explained("msg_5")["cause"], explained("msg_5")["unified_diff"]) == ("expired", None)
    assert "600.0 s earlier (the cache lasts 300 s)" in cacheleak("explain", "msg_5").stdout


def test_a_miss_that_the_log_does_not_explain(load, explained):
    load(record(number, clock=False) for number in range(10))
    assert (explained("msg_5")["cause"], explained("msg_5")["fix"]) == ("unexplained", None)
    assert (explained("msg_0")["cause"], explained("msg_0")["compared_with"]) == (None, None)


def test_a_fix_that_would_not_pay_is_not_advised(load, cacheleak, explained):
    hit = {"input_tokens": 10, "cache_read_input_tokens": 5000, "cache_creation_input_tokens": 0}
    early = [record(n, clock=False) for n in range(10)]
    for entry in early[1:]:
        entry["response"]["usage"] = hit
    load([*early, record(30, clock=False)])
    assert (explained("msg_30")["cause"], explained("msg_30")["fix"]) == ("expired", None)
    assert "Lost      nothing that a fix would save" in cacheleak("explain", "msg_30").stdout


def test_pruned_text_is_said_to_be_so(load, cacheleak, explained):
    load(map(record, range(10)), ("run", "log.jsonl", "--workers", 1), ("prune", "--before", "2026-12-02"))
    found = explained("msg_5")
    assert (found["cause"], found["path"], found["offset"]) == ("timestamp", "system[0].text", None)
    assert "pruned" in found["note"]
    assert "has been pruned" in cacheleak("diff", "msg_4", "msg_5").stderr


def test_a_request_of_an_earlier_analysis(load, cacheleak, explained):
    later = record(0, timestamp="2026-12-05T10:00:00Z", response={"id": "later"})
    analyses = [("analyze", "--day", day) for day in ("2026-12-01", "2026-12-05")]
    load([*map(record, range(10)), later], ("ingest", "log.jsonl", "--workers", 1), *analyses)
    assert explained("msg_5")["cause"] == "timestamp"


def test_history_is_followed_through_previous_response_id(load, cacheleak):
    def turn(number, text, parent):
        request = {"model": "gpt-5", "input": [{"role": "user", "content": text}], "previous_response_id": parent}
        output = [{"type": "message", "role": "assistant", "content": "Yes."}]
        return record(number, request=request, response={"id": f"r{number}", "output": output})

    turns = [turn(0, "One", None), turn(1, "Two", "r0"), turn(2, "Three", "r1"), turn(3, "Four", "lost")]
    load(turns, ("ingest", "log.jsonl", "--workers", 1))
    found = json.loads(cacheleak("diff", "r1", "r2", "--json").stdout)
    assert found["path"] is None
    assert found["unified_diff"].endswith(" Two\n+‹assistant›\n+Yes.\n+‹user›\n+Three\n")
    assert "Only the provider holds" in cacheleak("diff", "r2", "r3").stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        pytest.param("nobody", "has no request nobody", id="unknown"),
        pytest.param("twin", "2 requests have the id twin. Name one by its call_key: ", id="ambiguous"),
        pytest.param("msg_0", "Run `cacheleak analyze --day 2026-12-01`", id="not analysed"),
    ],
)
def test_failures(load, cacheleak, name, message):
    twins = [record(number, response={"id": "twin"}) for number in (1, 2)]
    load([record(0), *twins], ("ingest", "log.jsonl", "--workers", 1))
    done = cacheleak("explain", name)
    assert done.exit_code == 2
    assert message in done.stderr
