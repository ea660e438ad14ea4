import json

import pytest

from pipeline.call import Call
from pipeline.formats.base import NOT_A_PROMPT, Rejected
from tests.pipeline.formats.reading import (
    BODY,
    NATIVE,
    QUESTION,
    RESPONSE,
    START_US,
    USAGE,
    counts,
    items,
    only_call,
    texts,
    without,
)

PROMPT = [("tools", "track"), ("system", "Be brief."), ("user", "Where is my parcel?")]


def test_every_field():
    extras = {
        "session": 7,
        "release": "1.4",
        "deployment": "eu",
        "latency_ms": "1800",
        "ttft_ms": 420,
        "meta": {"upstream": "Google"},
    }
    first, second = items(NATIVE | extras, NATIVE | extras)
    for call in (first, second):  # the second is read on the strength of the first
        assert (call.started_us, call.provider, call.agent, call.route) == (START_US, "anthropic", "support", "/chat")
        assert (call.session, call.release, call.deployment, call.upstream) == ("7", "1.4", "eu", "Google")
        assert (call.latency_ms, call.ttft_ms, call.response_id, call.fidelity) == (1800, 420, "msg_01", "exact")
        assert (counts(call), texts(call)) == ((9740, 9000, 700), PROMPT)


@pytest.mark.parametrize(
    "record",
    [
        pytest.param(NATIVE | {"request": json.dumps(BODY), "response": json.dumps(RESPONSE)}, id="bodies as strings"),
        pytest.param(
            NATIVE | {"response": {"usage": {key: str(value) for key, value in USAGE.items()}}}, id="numbers as strings"
        ),
        pytest.param(without(NATIVE, "response") | {"usage": USAGE}, id="usage beside the request"),
        pytest.param(BODY | {"usage": USAGE}, id="usage in a bare body"),
        pytest.param(json.dumps(NATIVE), id="the whole record as a string"),
        pytest.param([NATIVE], id="a list on one line"),
        pytest.param({"data": [NATIVE]}, id="a page of results"),
        pytest.param(
            json.dumps(NATIVE | {"latency_ms": float("nan"), "note": "\ud83d"}).encode(), id="NaN, half a pair"
        ),
    ],
)
def test_other_spellings(record):
    call = items(NATIVE, record)[1]
    assert (counts(call), texts(call)) == ((9740, 9000, 700), PROMPT)


@pytest.mark.parametrize("record", [BODY, {"request": BODY}, [QUESTION], {"messages": [QUESTION]}])
def test_only_the_request_is_needed(record):
    call = only_call(record)
    assert (call.started_us, call.usage, call.agent, texts(call)[-1]) == (None, None, None, PROMPT[-1])


@pytest.mark.parametrize("logged", [None, {}, "[REDACTED]", json.dumps(BODY)[:50]])
def test_billed_usage_outlives_a_lost_body(logged):
    call = only_call(NATIVE | {"request": logged})
    assert (call.body, call.fidelity, counts(call)) == (None, "absent", (9740, 9000, 700))


@pytest.mark.parametrize(
    ("fields", "failed"),
    [
        ({"response": {"error": {"type": "overloaded_error"}}}, True),
        ({"response": None, "status": 429}, True),
        ({"response": None, "error": "timeout"}, True),
        ({"response": None, "status": 200}, False),
        ({"error": "the client hung up"}, False),
    ],
)
def test_failed_unless_billed(fields, failed):
    assert only_call(NATIVE | fields).failed is failed


@pytest.mark.parametrize(
    ("record", "reason", "recognised"),
    [
        (without(NATIVE, "request"), "no request body", True),
        ({"request": 5}, "no request body", True),
        (NATIVE | {"timestamp": "01/02/2027"}, "ambiguous", True),
        (b'{"request": {"messa', "not valid JSON", False),
        (b"\xff\xfe\x00", "not valid JSON", False),
        (b'{"request":' + b"[" * 100_000, "nested more than 200", False),
        (b"42", "unexpected JSON", False),
        ({"name": "a-package", "version": "1.0"}, "no known format", False),
        ({"messages": {"hello": "Bonjour"}}, "no known format", False),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_bad_record_costs_only_itself(record, reason, recognised):
    before, bad, after = items(NATIVE, record, NATIVE)
    assert (type(before), type(bad), type(after)) == (Call, Rejected, Call)
    assert reason in bad.reason
    assert bad.recognised is recognised


def test_an_embedding_counts_only_if_it_was_billed():
    embedding = NATIVE | {"request": {"model": "text-embedding-3-small", "input": "parcel"}}
    _, billed, unbilled = items(NATIVE, embedding, without(embedding, "response"))
    assert (counts(billed), unbilled) == ((9740, 9000, 700), NOT_A_PROMPT)
