"""OpenTelemetry, OpenInference, OpenRouter, Langfuse and LangSmith: one span or run at a time."""

import json

import pytest

from pipeline.call import Call
from pipeline.formats.base import REPLAYED, Link
from tests.formats import writers
from tests.pipeline.formats.reading import (
    BODY,
    NATIVE,
    QUESTION,
    SYSTEM,
    TOOL,
    counts,
    items,
    log_events,
    only_call,
    otlp_pairs,
    span,
    stored,
    texts,
)

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4.1"}
LLM = {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4.1"}
PROMPT = [("tools", "track"), ("system", "Be brief."), ("user", "Where is my parcel?")]
PARTS = [{"role": "user", "parts": [{"type": "text", "content": "Where is my parcel?"}]}]
INSTRUCTIONS = [{"type": "text", "content": "Be brief."}]
NEW_STYLE = {
    "gen_ai.input.messages": PARTS,
    "gen_ai.system_instructions": INSTRUCTIONS,
    "gen_ai.tool.definitions": [TOOL],
}
INDEXED = {
    "gen_ai.prompt.10.role": "user",
    "gen_ai.prompt.10.content": "Where is my parcel?",
    "gen_ai.prompt.9.role": "system",
    "gen_ai.prompt.9.content": "Be brief.",
    "llm.request.functions.0.name": "track",
    "llm.request.functions.0.input_schema": "{}",
}
FLATTENED = {
    "llm.input_messages.0.message.role": "system",
    "llm.input_messages.0.message.content": "Be brief.",
    "llm.input_messages.1.message.role": "user",
    "llm.input_messages.1.message.contents.0.message_content.text": "Where is my parcel?",
    "llm.tools.0.tool.json_schema": json.dumps(TOOL),
}
OBSERVATION = next(writers.langfuse(NATIVE, 0))
RUN, ROOT_RUN = writers.langsmith(NATIVE, 0)
PLAIN_MESSAGES = [{"role": "system", "content": "Be brief."}, QUESTION]
LANGCHAIN = [
    {"lc": 1, "type": "constructor", "id": ["langchain", "SystemMessage"], "kwargs": {"content": SYSTEM}},
    {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", "HumanMessage"],
        "kwargs": {"type": "human", "content": QUESTION["content"]},
    },
]
PHOENIX_ROW = {
    "context.span_id": "a1",
    "context.trace_id": "t1",
    "span_kind": "LLM",
    "start_time": "2027-01-02 22:00:16",
    "attributes.llm.input_messages": [
        {"message.role": message["role"], "message.content": message["content"]} for message in PLAIN_MESSAGES
    ],
    "attributes.llm.tools": [{"tool.json_schema": json.dumps(TOOL)}],
    "attributes.llm.token_count.prompt": 9740.0,
}


@pytest.mark.parametrize(
    ("record", "fidelity"),
    [
        pytest.param(
            span("a", CHAT | {key: json.dumps(value) for key, value in NEW_STYLE.items()}),
            "normalised",
            id="one attribute",
        ),
        pytest.param(span("a", CHAT | NEW_STYLE), "normalised", id="structured values"),
        pytest.param(span("a", CHAT | INDEXED), "normalised", id="indexed"),
        pytest.param(span("a", CHAT | INDEXED, droppedAttributesCount=3), "partial", id="attributes dropped"),
        pytest.param(
            span("a", LLM | {"input.value": json.dumps(BODY)}, droppedAttributesCount=3), "exact", id="SDK arguments"
        ),
        pytest.param(
            span("a", LLM | FLATTENED | {"input.value": json.dumps({"messages": [LANGCHAIN]})}),
            "normalised",
            id="a framework's input",
        ),
        pytest.param(PHOENIX_ROW, "normalised", id="Phoenix export"),
        pytest.param(
            {"context": {"trace_id": "0xab", "span_id": "0xcd"}, "attributes": CHAT | INDEXED},
            "normalised",
            id="console exporter",
        ),
        pytest.param(
            OBSERVATION | {"input": json.dumps([*PLAIN_MESSAGES, {"role": "tool", "content": TOOL}])},
            "exact",
            id="tools as trailing messages",
        ),
        pytest.param(
            OBSERVATION | {"input": PLAIN_MESSAGES, "tool_definitions": [["track", "{}"]]},
            "normalised",
            id="Langfuse's table of tools",
        ),
        pytest.param(
            RUN | {"inputs": {"messages": [LANGCHAIN]}, "extra": {"invocation_params": {"tools": [TOOL]}}},
            "exact",
            id="LangChain objects",
        ),
    ],
)
def test_every_shape_gives_the_same_prompt(record, fidelity):
    call = only_call(record)
    assert (texts(call), call.fidelity) == (PROMPT, fidelity)


@pytest.mark.parametrize(
    "record",
    [
        pytest.param(log_events("a", ("system", {"content": "Be brief."}), ("user", QUESTION)), id="log records"),
        pytest.param(
            span(
                "a",
                CHAT,
                events=[{"name": f"gen_ai.{m['role']}.message", "attributes": otlp_pairs(m)} for m in PLAIN_MESSAGES],
            ),
            id="span events",
        ),
    ],
)
def test_messages_as_events(record):
    assert texts(only_call(record)) == PROMPT[1:]


TOOL_TURN = [{"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "track", "arguments": {}}]}]


@pytest.mark.parametrize(
    ("record", "fidelity"),
    [
        pytest.param(span("a", CHAT), "absent", id="no content"),
        pytest.param(span("a", CHAT | {"gen_ai.input.messages": json.dumps(PARTS)[:40]}), "absent", id="messages cut"),
        pytest.param(
            span("a", CHAT | NEW_STYLE | {"gen_ai.system_instructions": json.dumps(INSTRUCTIONS)[:30]}),
            "truncated",
            id="system cut",
        ),
        pytest.param(
            span("a", CHAT | {"gen_ai.input.messages": PARTS + TOOL_TURN}), "partial", id="tools used but not logged"
        ),
        pytest.param(
            span("a", CHAT | {"gen_ai.input.messages": PARTS, "gen_ai.system_instructions_ref": "s3://x"}),
            "partial",
            id="kept elsewhere",
        ),
        pytest.param(span("a", LLM | {"input.value": "__REDACTED__"}), "absent", id="inputs hidden"),
        pytest.param(
            span("a", LLM | FLATTENED | {"llm.input_messages.0.message.content": "__REDACTED__"}),
            "truncated",
            id="text hidden",
        ),
        pytest.param(
            OBSERVATION | {"input": json.dumps(BODY)[:80] + "[TRUNCATED: Field exceeded size limit]"},
            "absent",
            id="field cut",
        ),
        pytest.param(OBSERVATION | {"input": "Where is my parcel?"}, "partial", id="prose"),
        pytest.param(
            OBSERVATION | {"input": [QUESTION, {"role": "tool", "tool_call_id": "c1", "content": "Here."}]},
            "partial",
            id="a tool's result, and no tools",
        ),
        pytest.param(RUN | {"inputs": None}, "absent", id="inputs not exported"),
    ],
)
def test_poor_bodies(record, fidelity):
    assert only_call(record).fidelity == fidelity


def usage(**counters):
    return {f"gen_ai.usage.{name.replace('__', '.')}": tokens for name, tokens in counters.items()}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        pytest.param(
            span("a", CHAT | usage(input_tokens=9040, cache_read__input_tokens=9000)),
            (9040, 9000, None),
            id="inclusive",
        ),
        pytest.param(
            span("a", CHAT | usage(prompt_tokens=40, cache_read_input_tokens=9000)),
            (9040, 9000, None),
            id="too small to be inclusive",
        ),
        pytest.param(
            span(
                "a",
                CHAT | usage(input_tokens=900, cache_read_input_tokens=100),
                scope="opentelemetry.instrumentation.bedrock",
            ),
            (1000, 100, None),
            id="OpenLLMetry's Bedrock",
        ),
        pytest.param(span("a", CHAT | usage(input_tokens=9040)), (9040, None, None), id="no cached count is not zero"),
        pytest.param(
            span("a", LLM | {"llm.token_count.prompt": 50}, scope="openinference.instrumentation.anthropic"),
            (50, 0, None),
            id="a zero left out",
        ),
        pytest.param(PHOENIX_ROW, (9740, None, None), id="floats"),
        pytest.param(RUN | {"outputs": None, "prompt_tokens": 50}, (50, None, None), id="LangSmith's columns"),
    ],
)
def test_usage_conventions(record, expected):
    assert counts(only_call(record)) == expected


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"input": 40, "input_cached_tokens": 9000, "input_audio": 5, "output": 7, "total": 9052}, (9045, 9000, None)),
        ({"input": 9040, "input_cache_read": 9000, "output": 7, "total": 9047}, (9040, 9000, None)),
        ({"input": 9040, "prompt_details.cache_read": 9000}, (9040, 9000, None)),
        ({"input": 900, "cache_read_input_tokens": 100, "output": 7, "total": 907}, (1000, 100, None)),
        (
            {"input": 40, "input_cache_creation": 700, "input_cache_creation_5m": 500, "input_cache_creation_1h": 200},
            (740, 0, 700),
        ),
        ([["input", "40"], ["input_cached_tokens", "9000"]], (9040, 9000, None)),
        ('{"prompt_tokens": 9040, "prompt_tokens_details": {"cached_tokens": 9000}}', (9040, 9000, None)),
        ({"input": 5}, (5, None, None)),
        ({"input": 0, "output": 0}, None),
    ],
)
def test_langfuse_usage(details, expected):
    assert counts(only_call(OBSERVATION | {"usage_details": details})) == expected


@pytest.mark.parametrize(
    "record",
    [
        span("a", CHAT | {"gen_ai.operation.name": "invoke_agent"} | usage(input_tokens=99)),
        span("a", CHAT | {"gen_ai.operation.name": "embeddings"}),
        span("a", LLM | {"openinference.span.kind": "CHAIN"}),
        span("a", CHAT | {"span.type": "span", "trace.metadata.openrouter.provider_name": "Google"}),
        OBSERVATION | {"type": "SPAN"},
        ROOT_RUN,
    ],
)
def test_spans_that_are_not_calls(record):
    assert [type(item) for item in items(record)] == [Link]


def test_openrouter_names_the_host_not_the_author():
    routed = CHAT | {"gen_ai.provider.name": "moonshotai", "trace.metadata.openrouter.provider_name": "DeepInfra"}
    call = only_call(span("a", routed | usage(input_tokens=29, input_tokens__cached=8)))
    assert (call.provider, call.upstream, counts(call)) == ("openrouter", "DeepInfra", (29, 8, None))
    assert items(span("a", routed | usage(input_tokens=0))) == [REPLAYED]


def test_one_bad_span_costs_only_itself():
    export = span("a", CHAT)
    spans = export["resourceSpans"][0]["scopeSpans"][0]["spans"]
    spans.insert(0, spans[0] | {"attributes": "none"})
    assert [type(item).__name__ for item in items(export)] == ["Rejected", "Link", Call.__name__]


def test_langfuse_legacy_tables_join_in_any_order(tmp_path):
    trace = {
        "id": OBSERVATION["trace_id"],
        "timestamp": "2027-01-02 22:00:00",
        "project_id": "p",
        "name": "crm",
        "session_id": "s1",
    }
    score = trace | {"id": "score", "name": "toxicity", "value": 0.1}
    found = stored(tmp_path, [OBSERVATION | {"trace_name": ""}], [trace, score])
    assert found.select("agent", "route", "session").rows() == [("crm", "/chat", "s1")]


def test_langsmith_finds_the_root_past_runs_that_were_not_exported(tmp_path):
    found = stored(tmp_path, [RUN | {"parent_run_id": "missing"}], [ROOT_RUN])
    assert found.select("agent", "route", "session").rows() == [("support", "/chat", None)]
