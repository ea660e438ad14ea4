"""LiteLLM, Bedrock, captured HTTP and batch inputs: each one's own traps."""

import base64
import gzip
import json

import pytest

from pipeline.call import Call
from pipeline.formats.base import NOT_A_PROMPT, REPLAYED, Rejected, Skipped
from pipeline.formats.registry import capture_advice, is_attachment
from tests.formats import writers
from tests.pipeline.formats.reading import (
    BODY,
    NATIVE,
    QUESTION,
    RESPONSE,
    SYSTEM,
    USAGE,
    counts,
    items,
    only_call,
    stored,
    texts,
    without,
)

PAYLOAD, SPEND_ROW, INVOCATION, HAR_ENTRY, TRACED = (
    next(writers.WRITERS[name](NATIVE, 0)) for name in ("litellm", "litellm-spend", "bedrock", "har", "claude-trace")
)
CUT = "You triage... (litellm_truncated skipped 3448 chars. Truncation is a DB storage safeguard.) ...be brief."


@pytest.mark.parametrize(
    ("record", "log_format", "fidelity", "setting"),
    [
        pytest.param(PAYLOAD | {"messages": [QUESTION]}, "litellm", "partial", "store_prompts", id="system lost"),
        pytest.param(
            PAYLOAD | {"messages": [{"role": "user", "content": "redacted-by-litellm"}]},
            "litellm",
            "absent",
            "turn_off_message",
            id="redacted",
        ),
        pytest.param(
            PAYLOAD | {"messages": "redacted-by-litellm"},
            "litellm",
            "absent",
            "turn_off_message",
            id="redacted, as a string",
        ),
        pytest.param(PAYLOAD | {"messages": None}, "litellm", "absent", "turn_off_message", id="no messages"),
        pytest.param(
            PAYLOAD | {"messages": [{"role": "user", "content": "[base64_data truncated: 1MB]"}]},
            "litellm",
            "truncated",
            "BASE64",
            id="image cut",
        ),
        pytest.param(
            SPEND_ROW | {"proxy_server_request": BODY | {"system": CUT}},
            "litellm-spend",
            "truncated",
            "MAX_STRING",
            id="text cut",
        ),
        pytest.param(
            SPEND_ROW | {"proxy_server_request": "{}"},
            "litellm-spend",
            "absent",
            "store_prompts",
            id="prompts not stored",
        ),
        pytest.param(
            INVOCATION | {"input": without(INVOCATION["input"], "inputBodyJson")},
            "bedrock",
            "absent",
            "100 KB",
            id="too large",
        ),
        pytest.param(
            HAR_ENTRY | {"request": without(HAR_ENTRY["request"], "postData")},
            "har",
            "absent",
            "content",
            id="not saved",
        ),
    ],
)
def test_a_poor_body_keeps_its_usage_and_gets_advice(record, log_format, fidelity, setting):
    call = only_call(record)
    assert (call.fidelity, counts(call)) == (fidelity, (9740, 9000, 700))
    assert setting in capture_advice(log_format, fidelity)


def test_litellm_system_prompt_in_a_field_of_its_own():
    call = only_call(PAYLOAD | {"messages": [QUESTION], "system_prompt": SYSTEM})
    assert (call.fidelity, texts(call)[1]) == ("exact", ("system", "Be brief."))


def test_litellm_responses_call():
    call = only_call(
        PAYLOAD | {"call_type": "aresponses", "messages": "Hello", "model_parameters": {"instructions": "Be brief."}}
    )
    assert texts(call) == [("system", "Be brief."), ("user", "Hello")]


@pytest.mark.parametrize(
    ("record", "item"),
    [
        (PAYLOAD | {"cache_hit": True}, REPLAYED),
        (SPEND_ROW | {"cache_hit": "True"}, REPLAYED),
        (
            next(writers.helicone(NATIVE, 0)) | {"cache_reference_id": "1a28bf3d-1ee9-42f0-91a8-7835769fb2f4"},
            REPLAYED,
        ),
        (PAYLOAD | {"call_type": "aembedding"}, NOT_A_PROMPT),
        (INVOCATION | {"modelId": "amazon.titan-embed-text-v2:0"}, NOT_A_PROMPT),
        (
            TRACED | {"request": TRACED["request"] | {"url": "https://api.anthropic.com/v1/messages/count_tokens"}},
            NOT_A_PROMPT,
        ),
        (HAR_ENTRY | {"request": HAR_ENTRY["request"] | {"method": "OPTIONS"}}, NOT_A_PROMPT),
        (HAR_ENTRY | {"request": HAR_ENTRY["request"] | {"url": "https://example.com/app.js"}}, NOT_A_PROMPT),
        ({"custom_id": "1", "url": "/v1/embeddings", "body": {"input": "parcel"}}, NOT_A_PROMPT),
    ],
)
def test_what_never_reached_a_language_model(record, item):
    assert items(record) == [item]


@pytest.mark.parametrize(
    "record",
    [
        pytest.param(PAYLOAD | {"status": "failure", "prompt_tokens": 0}, id="litellm"),
        pytest.param(without(INVOCATION, "input", "output") | {"errorCode": "ThrottlingException"}, id="bedrock"),
        pytest.param(
            INVOCATION
            | {"input": {"inputBodyJson": BODY}, "output": {"outputBodyJson": {"stopReason": "guardrail_intervened"}}},
            id="guardrail",
        ),
        pytest.param(HAR_ENTRY | {"response": {"status": 0}}, id="aborted"),
        pytest.param(TRACED | {"response": None}, id="unanswered"),
    ],
)
def test_failed_calls(record):
    assert only_call(record).failed


def test_litellm_exports_of_one_call_merge_though_the_database_keeps_milliseconds(tmp_path):
    payload = PAYLOAD | {"startTime": PAYLOAD["startTime"] + 0.000_4, "messages": [QUESTION]}
    assert stored(tmp_path, [payload], [SPEND_ROW]).select("fidelity", "input_tokens").rows() == [("exact", 9740)]


@pytest.mark.parametrize(
    ("fields", "agent", "route", "session"),
    [
        ({}, "support", "/chat", None),
        ({"request_tags": '["User-Agent: curl"]', "metadata": {"user_api_key_alias": "ci"}}, "ci", None, None),
        (
            {"request_tags": [], "metadata": {"requester_metadata": {"app": "crm", "feature": "draft"}}},
            "crm",
            "draft",
            None,
        ),
        ({"session_id": "sess-1"}, "support", "/chat", "sess-1"),
        ({"session_id": "1a28bf3d-1ee9-42f0-91a8-7835769fb2f4"}, "support", "/chat", None),
    ],
)
def test_litellm_labels(fields, agent, route, session):
    call = only_call(SPEND_ROW | fields)
    assert (call.agent, call.route, call.session) == (agent, route, session)


STREAM = [
    {"type": "message_start", "message": RESPONSE},
    {"type": "message_delta", "usage": USAGE},
    {
        "type": "message_stop",
        "amazon-bedrock-invocationMetrics": {"inputTokenCount": 0, "invocationLatency": 900, "firstByteLatency": 300},
    },
]


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"output": {}}, id="the envelope alone, which leaves out cached tokens"),
        pytest.param({"input": {"inputTokenCount": 40}}, id="cache counts only in the response"),
        pytest.param(
            {"input": {}, "output": {"outputBodyJson": STREAM}}, id="a stream, whose counts are running totals"
        ),
    ],
)
def test_bedrock_usage(fields):
    assert counts(only_call(INVOCATION | fields)) == (9740, 9000, 700)


def test_bedrock_labels_and_scope():
    profile = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2"
    caller = {"arn": "arn:aws:sts::123456789012:assumed-role/billing/someone@example.com"}
    fields = {
        "modelId": profile,
        "identity": caller,
        "inferenceRegion": "us-west-2",
        "output": {"outputBodyJson": STREAM},
    }
    call = only_call(without(INVOCATION, "requestMetadata") | fields)
    assert (call.agent, call.route, call.model) == ("billing", "a1b2", "claude-sonnet-4-5")
    assert (call.deployment, call.latency_ms, call.ttft_ms) == ("123456789012/us-west-2", 900, 300)


LINE = json.dumps(INVOCATION)


@pytest.mark.parametrize(
    "record",
    [
        pytest.param(
            {"messageType": "DATA_MESSAGE", "logEvents": [{"id": "1", "timestamp": 1, "message": LINE}]},
            id="subscription",
        ),
        pytest.param({"events": [{"timestamp": 1, "message": LINE}]}, id="command line"),
        pytest.param({"@timestamp": "2027-01-02", "@message": LINE}, id="Insights"),
        pytest.param({"results": [[{"field": "@message", "value": LINE}]]}, id="Insights, as pairs"),
        pytest.param(f"2027-01-02T22:00:17.000Z {LINE}".encode(), id="export task"),
    ],
)
def test_cloudwatch_wrappings(record):
    assert counts(only_call(record)) == (9740, 9000, 700)


def test_cloudwatch_housekeeping_and_a_bad_event_among_good_ones():
    messages = ["Permissions are correctly set for Amazon Bedrock logs.", LINE[:99], LINE]
    found = items(
        {"messageType": "CONTROL_MESSAGE"}, {"logEvents": [{"timestamp": 1, "message": text} for text in messages]}
    )
    assert [type(item) for item in found] == [Skipped, Skipped, Rejected, Call]


def test_bedrock_body_object_is_read_into_its_call_and_not_as_one(tmp_path):
    hour = tmp_path / "logs" / "22"
    (hour / "data").mkdir(parents=True)
    (hour / "data" / "4f2a_input.json.gz").write_bytes(gzip.compress(json.dumps(BODY).encode()))
    given = without(INVOCATION["input"], "inputBodyJson") | {
        "inputBodyS3Path": "s3://elsewhere/22/data/4f2a_input.json.gz"
    }
    (hour / "log.json.gz").write_bytes(gzip.compress(json.dumps(INVOCATION | {"input": given}).encode()))
    assert stored(tmp_path, tmp_path / "logs").select("log_format", "fidelity").rows() == [("bedrock", "exact")]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("22/data/4f2a_output.json.gz", True),
        ("AWSLogs/amazon-bedrock-logs-permission-check", True),
        ("copy/data/1a28bf3d-1ee9-42f0-91a8-7835769fb2f4_input.json.gz", True),
        ("data/calls.json", False),
        ("data/batch_input.jsonl", False),
    ],
)
def test_attachments(path, expected):
    assert is_attachment(path) is expected


@pytest.mark.parametrize(
    ("url", "provider", "model", "deployment"),
    [
        ("https://api.anthropic.com/v1/messages?beta=true", "anthropic", None, None),
        ("http://localhost:4000/v1/chat/completions", None, None, None),
        (
            "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:streamGenerateContent?key=secret",
            "gemini",
            "gemini-2.5-pro",
            None,
        ),
        (
            "https://eu.openai.azure.com/openai/deployments/main/chat/completions",
            "azure",
            None,
            "eu.openai.azure.com/main",
        ),
        (
            "https://bedrock-runtime.us-east-1.amazonaws.com/model/us.amazon.nova-lite-v1%3A0/converse",
            "bedrock",
            "us.amazon.nova-lite-v1:0",
            "bedrock-runtime.us-east-1.amazonaws.com",
        ),
    ],
)
def test_the_address_names_the_provider(url, provider, model, deployment):
    call = only_call(HAR_ENTRY | {"request": HAR_ENTRY["request"] | {"url": url}, "response": {"status": 200}})
    assert (call.provider, call.model, call.deployment) == (provider, model, deployment)
    assert "secret" not in repr(call) and "sk-not" not in repr(call)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param("".join(f"data: {json.dumps(event)}\n\n" for event in STREAM).encode(), id="server-sent events"),
        pytest.param(
            b"".join(b'\0\0\xff{"bytes":"%s"}\x81' % base64.b64encode(json.dumps(event).encode()) for event in STREAM),
            id="Bedrock's frames",
        ),
    ],
)
def test_har_response_in_base64(data):
    content = {"encoding": "base64", "text": base64.b64encode(data).decode()}
    assert counts(only_call(HAR_ENTRY | {"response": {"status": 200, "content": content}})) == (9740, 9000, 700)


def test_batches_that_reuse_their_ids_are_distinct_calls_at_the_batch_price(tmp_path):
    one, other = (
        {"requests": [{"custom_id": "job-0", "params": BODY | {"system": text}}]} for text in ("One.", "Two.")
    )
    result = {"custom_id": "job-0", "result": {"type": "succeeded", "message": RESPONSE}}
    found = stored(tmp_path, [one], [other], [result])
    assert found.select("service_tier", "timestamp", "input_tokens").rows() == [("batch", None, None)] * 2
