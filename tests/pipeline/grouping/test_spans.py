import base64
import json

import pytest

from tests.pipeline.formats.reading import BODY, log_events, span, stored

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "claude-sonnet-4-5"}
WITH_BODY = {"openinference.span.kind": "LLM", "input.value": json.dumps(BODY)}
ROOT = span("root", {"http.route": "/orders/17", "gen_ai.agent.name": "support"}, resource={"service.name": "shop"})
FAILED = {"error.type": "rate_limit_error"}
INNER = (5, 900)


def billed(response_id, output=7):
    counts = {"input_tokens": 1500, "cache_read.input_tokens": 1000, "output_tokens": output}
    return (
        CHAT | {f"gen_ai.usage.{name}": tokens for name, tokens in counts.items()} | {"gen_ai.response.id": response_id}
    )


@pytest.mark.parametrize(
    ("spans", "calls"),
    [
        pytest.param(
            [span("a", WITH_BODY, "root"), span("b", billed("m1"), "a", INNER, "sdk")],
            [("exact", 1500, False)],
            id="the body above, the usage beneath",
        ),
        pytest.param(
            [span("a", billed("m1"), "root", scope="tracer"), span("b", billed("m1"), "root", INNER, "sdk")],
            [("absent", 1500, False)],
            id="side by side",
        ),
        pytest.param(
            [span("a", CHAT | FAILED, "root", scope="tracer"), span("b", CHAT | FAILED, "root", INNER, "sdk")],
            [("absent", None, True)],
            id="failed, with no id",
        ),
        pytest.param(
            [
                span("a", billed("m1"), "root"),
                span("b", billed("m1"), "a", (2, 950), "tracer"),
                span("c", billed("m1"), "b", INNER, "sdk"),
            ],
            [("absent", 1500, False)],
            id="three deep",
        ),
        pytest.param(
            [
                span(name, billed(f"m{number % 2}"), "root", (number, 1000 - number), "tracer" if number < 2 else "sdk")
                for number, name in enumerate("abcd")
            ],
            [("absent", 1500, False)] * 2,
            id="two calls at once, each twice",
        ),
        pytest.param(
            [span("a", CHAT | FAILED, "root"), span("b", CHAT | FAILED, "root", INNER)],
            [("absent", None, True)] * 2,
            id="two failures at once",
        ),
        pytest.param(
            [span("a", billed("m1"), "root", scope="one"), span("b", billed("m2"), "root", INNER, "other")],
            [("absent", 1500, False)] * 2,
            id="two libraries, two calls",
        ),
        pytest.param(
            [span("a", billed("m1"), "root"), span("b", CHAT | FAILED, "a", INNER, "sdk")],
            [("absent", 1500, False), ("absent", None, True)],
            id="a retry",
        ),
        pytest.param(
            [span("a", billed("m1"), "root"), span("b", billed("m2", 9), "a", INNER)],
            [("absent", 1500, False)] * 2,
            id="a call made during another",
        ),
        pytest.param(
            [
                span("a", billed("", 14), "root"),
                span("b", billed("m1"), "a", (1, 400)),
                span("c", billed("m2"), "a", (500, 900)),
            ],
            [("absent", 1500, False)] * 2,
            id="a span that sums up two",
        ),
    ],
)
def test_each_call_counts_once_with_its_spans_in_separate_ingests(tmp_path, spans, calls):
    found = stored(tmp_path, *([export] for export in reversed([ROOT, *spans])))
    assert found.select("fidelity", "input_tokens", "failed").rows() == calls
    assert set(found.select("agent", "route").rows()) == {("support", "/orders/{id}")}


@pytest.mark.parametrize(
    ("others", "settings", "labels"),
    [
        pytest.param(
            [span("step", {"gen_ai.agent.name": "refunds"}, "root"), ROOT],
            {},
            ("refunds", "/orders/{id}"),
            id="the nearest wins",
        ),
        pytest.param(
            [span("step", {}, name="nightly digest")],
            {},
            ("shop", "nightly digest"),
            id="the service and the root's name",
        ),
        pytest.param([], {}, ("shop", "claude-sonnet-4-5 calls"), id="no ancestor was exported"),
        pytest.param(
            [span("step", {}, "loop"), span("loop", {"http.route": "/a"}, "step")], {}, ("shop", "/a"), id="a loop"
        ),
        pytest.param(
            [span("step", {"team": "crm"}, "root"), ROOT], {"agent": "team"}, ("crm", "/orders/{id}"), id="--agent"
        ),
    ],
)
def test_labels_from_above(tmp_path, others, settings, labels):
    call = span("a", billed("m1") | {"http.route": "/v1/messages"}, "step", resource={"service.name": "shop"})
    assert stored(tmp_path, [call, *others], **settings).select("agent", "route").rows() == [labels]


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"exclude": ["env=staging"]}, 0),
        ({"exclude": ["env=prod"]}, 1),
        ({"include": ["env=staging"]}, 1),
        ({"include": ["env=prod"]}, 0),
    ],
)
def test_a_filter_passes_down_from_an_ancestor(tmp_path, settings, calls):
    assert (
        stored(tmp_path, [span("a", billed("m1"), "root"), span("root", {"env": "staging"})], **settings).height
        == calls
    )


def test_ids_in_base64_meet_ids_in_hex(tmp_path):
    trace, root = (base64.b64encode(bytes.fromhex(spelling)).decode() for spelling in ("ab" * 16, "cd" * 8))
    found = stored(tmp_path, [span("a", billed("m1"), "CD" * 8), span(root, {"http.route": "/chat"}, traceId=trace)])
    assert found["route"].to_list() == ["/chat"]


def test_log_events_in_several_files_become_their_spans_prompt(tmp_path):
    messages = [("system", {"content": "Be brief."}), ("user", {"content": "Hello"}), ("assistant", {"content": "Hi"})]
    traces = [span("a", billed("m1"), "root"), ROOT]
    whole = stored(tmp_path / "whole", traces, [log_events("a", *messages)])
    split = stored(
        tmp_path / "split", [log_events("a", messages[2], first=2)], traces, [log_events("a", *messages[:2])]
    )
    facts = ("agent", "model", "request_id", "input_tokens", "fidelity")
    assert (
        whole.select(facts).rows()
        == split.select(facts).rows()
        == [("support", "claude-sonnet-4-5", "m1", 1500, "normalised")]
    )
    assert whole["parts"].to_list() == split["parts"].to_list()
    assert whole["parts"].list.len().to_list() == [3]
