"""--format, --agent and --route, and formats of the user's own."""

import json

import pytest

from pipeline.errors import CacheleakError
from pipeline.formats.base import EXCLUDED, REPLAYED
from pipeline.formats.field_paths import FieldPaths
from pipeline.formats.guess import guess_paths
from tests.formats import writers
from tests.pipeline.formats.reading import (
    BODY,
    NATIVE,
    QUESTION,
    RESPONSE,
    START,
    START_US,
    TOOL,
    counts,
    encoded,
    items,
    only_call,
    texts,
    without,
)

OWN = {"started_at": START, "team": "crm", "payload": json.dumps({"request": BODY, "response": RESPONSE})}
OWN_PATHS = {"request": "payload.request", "response": "payload.response", "timestamp": "started_at"}
HELICONE = next(writers.helicone(NATIVE, 0))


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"meta": {"team": "crm"}}, "meta.team"),
        ({"meta": {"team": "crm"}}, "$.meta.team"),
        ({"meta": '{"team": "crm"}'}, "meta.team"),
        ({"meta": {"k8s.team": {"name": "crm"}}}, "meta.k8s.team.name"),
        ({"tags": ["other", "crm"]}, "tags[1]"),
        ({"tags": ["other", "team:crm"]}, "tags.team"),
        ({"headers": [{"name": "X-Team", "value": "crm"}]}, "headers.x-team"),
        ({"team": "", "owner": "crm"}, "squad, team, owner"),
        ({"request": BODY | {"metadata": {"team": "crm"}}}, "request.metadata.team"),
    ],
)
def test_paths(fields, path):
    assert [(call.agent, call.route) for call in items(*[NATIVE | fields] * 2, agent=path)] == [("crm", "/chat")] * 2


def test_a_chosen_field_replaces_the_defaults():
    assert only_call(next(writers.claude_trace(NATIVE, 0)), agent="request.headers.x-team").agent is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "litelm"}, "Did you mean 'litellm'"),
        ({"agent": "request.headers.Authorization"}, "credential"),
        ({"formats": {"mine": FieldPaths(timestamp="at")}}, r"\[formats.mine\] needs a `request` path"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(CacheleakError, match=message):
        items(NATIVE, **settings)


def test_forcing_a_format():
    unmarked = without(HELICONE, "response_status")
    assert not items(unmarked)[0].recognised
    assert counts(only_call(unmarked, format="helicone")) == (9740, 9000, 700)
    assert "neither a request body nor usage" in items({"timestamp": 1}, format="bedrock")[0].reason


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"exclude": ["meta.env=stag*"]}, False),
        ({"exclude": ["meta.env=prod"]}, True),
        ({"exclude": ["tags=EVAL"]}, False),
        ({"exclude": ["meta.test=true"]}, False),
        ({"include": ["meta.env=prod", "meta.env=staging"]}, True),
        ({"include": ["meta.env=staging", "tags=live"]}, False),
        ({"exclude": ["agent=support"]}, True),  # left to the analysis
    ],
)
def test_filters_on_the_logs_own_fields(settings, kept):
    record = NATIVE | {"meta": {"env": "staging", "test": True}, "tags": ["nightly", "eval"]}
    assert [item != EXCLUDED for item in items(record, record, **settings)] == [kept, kept]


def test_a_format_of_ones_own_beside_the_built_in_ones():
    _, call, _ = items(NATIVE, OWN, NATIVE, formats={"mine": FieldPaths(**OWN_PATHS, agent=["squad", "team"])})
    assert (call.started_us, call.agent, counts(call), len(texts(call))) == (START_US, "crm", (9740, 9000, 700), 3)


def test_a_flat_table_with_the_prompt_in_pieces():
    row = {
        "done": "1798927218.12",
        "ms": "2000",
        "sys": "Be brief.",
        "chat": json.dumps([QUESTION]),
        "fns": json.dumps([TOOL]),
        "fresh": "900",
        "hit": "100",
    }
    paths = FieldPaths(
        request="chat",
        system="sys",
        tools="fns",
        end_time="done",
        latency_ms="ms",
        input_tokens="fresh",
        read_tokens="hit",
        input_includes_cached=False,
        replayed="cached",
    )
    call, replayed = items(row, row | {"cached": "TRUE"}, formats={"mine": paths})
    assert (call.started_us, counts(call), replayed) == (START_US, (1000, 100, None), REPLAYED)
    assert texts(call) == [("tools", "track"), ("system", "Be brief."), ("user", "Where is my parcel?")]


def test_a_preset_can_be_changed():
    call = only_call(HELICONE | {"request_properties": None}, formats={"helicone": FieldPaths(agent="provider")})
    assert (call.agent, counts(call)) == ("ANTHROPIC", (9740, 9000, 700))


@pytest.mark.parametrize(
    ("fields", "fidelity"),
    [
        pytest.param({"request_body": None, "response_body": None}, "absent", id="without --include-body"),
        pytest.param({"request_body": json.dumps(BODY).replace('"', '""')}, "exact", id="quotes doubled twice"),
        pytest.param({"request_body": None, "signed_body_content": {"request": BODY}}, "exact", id="the older script"),
    ],
)
def test_helicone(fields, fidelity):
    call = only_call(HELICONE | fields)
    assert (call.fidelity, counts(call)) == (fidelity, (9740, 9000, 700))


@pytest.mark.parametrize(("record", "paths"), [(OWN, OWN_PATHS), ({"name": "a-package", "date": START}, {})])
def test_guessed_paths(record, paths):
    assert guess_paths(encoded(record)) == paths
