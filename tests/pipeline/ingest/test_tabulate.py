import gzip
import json
import random
import sys
from datetime import date

import msgspec
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xxhash import xxh3_64_intdigest

from pipeline.call import Call, Usage
from pipeline.dialects.body import Body, decode_body
from pipeline.dialects.response import read_response
from pipeline.ingest import tabulate as tabulate_module
from pipeline.ingest.tabulate import Tabulator, tabulate
from pipeline.store.schema import BLOCKS, REQUESTS
from pipeline.store.texts import TEXTS
from tests.pipeline.store.frames import all_texts

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAY = 86_400_000_000
NOON = 20_820 * DAY + DAY // 2
TODAY, TOMORROW = date(2027, 1, 2), date(2027, 1, 3)
BILLING = {"type": "text", "text": "x-anthropic-billing-header: 1"}


def chat(*texts, **fields):
    return decode_body({"messages": [{"role": "user", "content": text} for text in texts], **fields})


def row(**fields):
    return tabulate([Call(**fields)]).requests.row(0, named=True)


def test_real_bills_add_up(shared):
    for name, totals in json.loads((shared / "data" / "billed-totals.json").read_text()).items():
        with (gzip if name.endswith(".gz") else zstd).open(shared / "data" / "billed" / name) as lines:
            records = map(msgspec.json.Decoder(dict[str, msgspec.Raw]).decode, lines)
            calls = (Call(body=decode_body(r["request"]), usage=read_response(r["response"]).usage) for r in records)
            requests = tabulate(calls).requests
        found = requests["call_key"].n_unique(), requests["input_tokens"].sum(), requests["read_tokens"].sum()
        assert found == (totals["requests"], totals["input_tokens"], totals["cached_tokens"]), name


@pytest.mark.parametrize("calls", [[], [Call()], [Call(body=chat("a"), latency_ms=3)]], ids=["none", "bare", "body"])
def test_schemas(calls):
    assert [table.schema for table in tabulate(calls)] == [REQUESTS, BLOCKS, TEXTS]


def test_block_hashes_are_of_the_text():
    text = "é\0" * 100
    tables = tabulate([Call(body=chat(text))])
    digest = xxh3_64_intdigest(text.encode())
    assert tables.blocks.select("rendered_hash", "canonical_hash", "opening_hash", "chars").rows() == [
        (digest, digest, xxh3_64_intdigest(text[:128].encode()), 200)
    ]
    assert all_texts(tables.texts) == {digest: text}


def test_key_order_changes_only_the_rendered_hash():
    schemas = {"a": 1, "b": 2}, {"b": 2, "a": 1}
    blocks = tabulate(Call(body=chat(tools=[{"input_schema": schema}])) for schema in schemas).blocks
    assert blocks.select(pl.col("rendered_hash", "canonical_hash", "part_hash").n_unique()).row(0) == (2, 1, 1)


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"tools": [], "system": ""}, id="empty"),
        pytest.param({"tools": [{"name": "late", "defer_loading": True}]}, id="only deferred tools"),
        pytest.param({"system": [BILLING]}, id="only the billing header"),
    ],
)
def test_every_listed_part_without_rows_is_a_message(fields):
    tables = tabulate([Call(body=chat("", "b", **fields), provider="anthropic")] * 2)
    for parts in tables.requests["parts"]:
        assert parts.is_in(tables.blocks["part"].implode()).to_list() == [False, True]


def test_the_same_bytes_can_be_two_parts():
    body = chat(system=[BILLING, {"type": "text", "text": "s"}], max_tokens=1)
    tables = tabulate(Call(body=body, provider=provider) for provider in ("anthropic", "bedrock"))
    assert [tables.blocks.filter(part=key).height for (key,) in tables.requests["parts"]] == [1, 2]


def test_each_part_and_text_once_a_day():
    tabulator = Tabulator()
    tabulator.add(Call(started_us=NOON, body=chat("a", "a")), "native", 0)
    first = tabulator.flush()
    tabulator.add(Call(started_us=NOON, body=chat("a", [{"type": "text", "text": "a"}], "b")), "native", 1)
    tabulator.add(Call(started_us=NOON + DAY, body=chat("a")), "native", 2)
    tabulator.add(Call(body=chat("a")), "native", 3)
    second = tabulator.flush()

    def summary(flushed):
        return {day: (tables.blocks.height, tables.texts["text"].to_list()) for day, tables in flushed.items()}

    assert summary(first) == {TODAY: (1, ["a"])}
    assert summary(second) == {TODAY: (2, ["b"]), TOMORROW: (1, ["a"]), None: (1, ["a"])}
    assert tabulator.flush() == {}


def test_what_the_store_holds_is_not_given_again():
    cited = [{"type": "document", "citations": {"enabled": True}}]
    stored = tabulate([Call(body=chat(cited))])
    tabulator = Tabulator(lambda day: (stored.blocks["part"], stored.texts["rendered_hash"]))
    tabulator.add(Call(body=chat(cited, "b")), "native", 0)
    tables = tabulator.flush()[None]
    assert (tables.blocks.height, tables.texts["text"].to_list()) == (1, ["b"])
    assert tables.requests["settings"].to_list() == ['{"citations":true}']


def test_it_fills_up_even_when_spread_over_many_days(monkeypatch):
    monkeypatch.setattr(tabulate_module, "FLUSH_BYTES", 1_000_000)
    tabulator = Tabulator()
    for day in range(11):
        tabulator.add(Call(started_us=NOON + day * DAY, body=chat("x" * 100_000)), "native", day)
    assert tabulator.full
    tabulator.flush()
    assert not tabulator.full


def test_the_order_of_calls_changes_nothing():
    template = "".join(f"Rule {number} is to be kind.\n" for number in range(400))
    calls = [Call(started_us=NOON + n, body=chat(f"{n % 7}{template}{n % 3}", str(n % 5))) for n in range(40)]

    def seen(tables):
        return (
            sorted(tables.requests.drop("sequence").rows()),
            sorted(tables.blocks.rows()),
            dict(all_texts(tables.texts)),
        )

    assert seen(tabulate(calls)) == seen(tabulate(random.Random(1).sample(calls, len(calls))))


def test_output_items_have_the_hashes_of_the_same_items_sent_back():
    answer = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "a"}]}
    response = read_response({"id": "resp_1", "output": [answer]})
    follow_up = {"previous_response_id": "resp_0", "input": [{"role": "assistant", "content": "a"}]}
    tables = tabulate([Call(body=decode_body(follow_up), response_output=response.output)])
    request = tables.requests.row(0, named=True)
    part_hash = dict(tables.blocks.select("part", "part_hash").rows())
    assert request["previous_response_id"] == "resp_0"
    assert [part_hash[key] for key in request["output_parts"]] == [part_hash[key] for key in request["parts"]]


def test_no_credential_is_stored():
    tool = {"type": "mcp", "server_url": "https://h/SECRET", "headers": {"X": "SECRET"}, "authorization": "SECRET"}
    picture = [{"type": "image_url", "image_url": {"url": "https://h/a.png?sig=SECRET"}}]
    body = chat(picture, tools=[tool], prompt_cache_key="SECRET", api_key="SECRET", metadata={"user": "SECRET"})
    tables = tabulate([Call(body=body)])
    assert tables.requests["cache_key"].null_count() == 0
    assert "SECRET" not in str([table.rows() for table in tables])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param(
            {"usage": Usage(10, 11, output_tokens=3)},
            {"impossible_usage": True, "input_tokens": None, "read_tokens": None, "output_tokens": 3},
            id="impossible usage",
        ),
        pytest.param({}, {"fidelity": "absent", "parts": [], "model": "unknown", "input_tokens": None}, id="no body"),
        pytest.param({"body": chat("a", max_tokens=0)}, {"prewarm": True}, id="pre-warming"),
        pytest.param({"body": chat("a", max_tokens=1)}, {"prewarm": False}, id="a short answer"),
        pytest.param({"body": chat("a", service_tier="flex")}, {"service_tier": "flex"}, id="the tier asked for"),
        pytest.param(
            {"body": chat("a", service_tier="priority"), "usage": Usage(1, service_tier="standard")},
            {"service_tier": None},
            id="the tier served wins",
        ),
        pytest.param({"deployment": "eu", "upstream": "Google"}, {"deployment": "eu/google"}, id="upstream"),
        pytest.param(
            {"body": chat("a", model="global.anthropic.claude-haiku-4-5-v1:0"), "model": "claude-haiku-4-5"},
            {"provider": "bedrock", "model": "global.anthropic.claude-haiku-4-5-v1:0"},
            id="Bedrock's id",
        ),
        pytest.param({"agent": "a\ud800"}, {"agent": "a\ufffd"}, id="lone surrogate in a label"),
    ],
)
def test_request_columns(fields, expected):
    request = row(**fields)
    assert {name: request[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("shared_fields", "change", "same"),
    [
        pytest.param(
            {"response_id": "msg_1", "started_us": NOON + 1926},
            {"started_us": NOON + 1000, "body": None, "agent": "x", "log_id": "row 7"},
            True,
            id="a payload and its database row",
        ),
        pytest.param({"response_id": "msg_1", "started_us": NOON}, {"started_us": NOON + 1000}, False, id="id reused"),
        pytest.param(
            {"response_id": "msg_REDACTED_1", "started_us": NOON}, {"body": chat("b")}, False, id="placeholder id"
        ),
        pytest.param({"log_id": "span", "started_us": NOON}, {"body": None}, True, id="the logger's id"),
        pytest.param({"started_us": NOON}, {}, True, id="no id, logged twice"),
        pytest.param({"started_us": NOON}, {"body": chat("b")}, False, id="no id, another body"),
        pytest.param({"started_us": NOON}, {"route": "r"}, False, id="no id, another route"),
        pytest.param({"started_us": NOON}, {"usage": Usage(9, 9)}, False, id="no id, another bill"),
        pytest.param({"response_id": "msg_1"}, {}, True, id="no time, logged twice"),
        pytest.param({}, {}, False, id="neither, so each line is a call"),
    ],
)
def test_call_key(shared_fields, change, same):
    first = Call(body=chat("a"), **shared_fields)
    one, other = tabulate([first, msgspec.structs.replace(first, **change)]).requests["call_key"]
    assert (one == other) is same


VOCABULARY = """role content type text parts tool_calls function arguments name source data url image image_url document
    inlineData cachePoint cache_control ttl tools toolChoice tool toolUse tool_result tool_use reasoning output id
    functionDeclarations function_call_output mode thinkingConfig thinkingBudget functionCallingConfig edits format
    allowedFunctionNames usage prompt_tokens input_tokens inputTokens promptTokenCount prompt_tokens_details
    cached_tokens service_tier inference_geo cacheDetails response message contents data:image/png;base64,é"""
WORDS = st.sampled_from(VOCABULARY.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.sampled_from(["", "\0", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)
FIELDS = st.sampled_from(Body.__struct_encode_fields__)
PROMPTS = st.dictionaries(st.sampled_from(["messages", "input", "contents", "system"]), VALUES, max_size=1)


@settings(max_examples=150)
@given(PROMPTS, st.dictionaries(FIELDS, VALUES, max_size=4), VALUES, st.sampled_from([None, "anthropic"]))
def test_odd_values_never_lose_a_call(prompt, fields, logged_response, provider):
    response = read_response(json.dumps(logged_response))
    body = decode_body(json.dumps(prompt | fields))
    tables = tabulate([Call(body=body, provider=provider, usage=response.usage, response_output=response.output)])
    assert tables.requests.height == 1
    assert set(all_texts(tables.texts)) == set(tables.blocks["rendered_hash"])
