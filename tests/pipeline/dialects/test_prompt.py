import json

import pytest

from pipeline.dialects.body import decode_body
from pipeline.dialects.prompt import read_prompt
from pipeline.errors import BadRecord

MARK = {"cache_control": {"type": "ephemeral"}}
LONG_MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
POINT = {"cachePoint": {"type": "default"}}
HI = [{"role": "user", "content": "hi"}]
CONTENTS = [{"role": "user", "parts": [{"text": "hi"}]}]
CONVERSE_HI = [{"role": "user", "content": [{"text": "hi"}]}]
FUNCTION = {"type": "function", "function": {"name": "f", "parameters": {}}}
BILLING = {"type": "text", "text": "x-anthropic-billing-header: cc_version=2; cch=1"}


def prompt_of(body, provider=None):
    return read_prompt(decode_body(body), provider)


def blocks_of(body, provider=None):
    return [block for part in prompt_of(body, provider).parts for block in part.blocks]


def text(value, **more):
    return {"type": "text", "text": value, **more}


@pytest.mark.parametrize(
    ("body", "provider", "api"),
    [
        pytest.param({"system": "s", "messages": HI}, None, "anthropic", id="separate system"),
        pytest.param({"model": "claude-haiku-4-5", "messages": HI}, None, "anthropic", id="only the model tells"),
        pytest.param({"anthropic_version": "v", "messages": HI}, "bedrock", "anthropic", id="InvokeModel"),
        pytest.param({"tools": [{"input_schema": {}}], "messages": HI}, "openrouter", "anthropic", id="by its tools"),
        pytest.param({"tools": [FUNCTION], "messages": HI}, "anthropic", "openai_chat", id="Claude, Chat tools"),
        pytest.param([{"role": "system", "content": "s"}], "anthropic", "openai_chat", id="Claude, system message"),
        pytest.param(HI, None, "openai_chat", id="bare list"),
        pytest.param({"prompt": "hi"}, None, "openai_chat", id="completions"),
        pytest.param({"messages": HI, "system": None, "toolConfig": None}, "openai", "openai_chat", id="null fields"),
        pytest.param({"input": "hi"}, None, "openai_responses", id="responses"),
        pytest.param({"messages": CONVERSE_HI}, "bedrock", "bedrock_converse", id="untyped blocks"),
        pytest.param({"messages": CONVERSE_HI, "inferenceConfig": {"topP": 1}}, "x", "bedrock_converse", id="config"),
        pytest.param({"contents": CONTENTS}, "vertex", "gemini", id="gemini"),
    ],
)
def test_api_by_shape(body, provider, api):
    assert prompt_of(body, provider).api == api


LAYOUTS = {
    "anthropic": (
        {
            "messages": [
                {"role": "user", "content": "q"},
                {"role": "assistant", "content": []},
                {"role": "assistant", "content": [{"type": "thinking", "thinking": "t"}, {"type": "tool_use"}]},
                {"role": "user", "content": [{"type": "tool_result", "content": [text("r", **MARK)]}]},
            ],
            "system": [text(""), text("s", **LONG_MARK)],
            "tools": [{"name": "late", "defer_loading": True}, {"name": "f", "input_schema": {}, **MARK}],
        },
        [
            "tools tool tools[1] 1",
            "system text system[1].text 2",
            "user text messages[0].content 0",
            "assistant thinking messages[2].content[0] 0",
            "assistant tool_use messages[2].content[1] 0",
            "user tool_result messages[3].content[0] 1",
        ],
    ),
    "chat": (
        {
            "tools": [FUNCTION],
            "messages": [
                {"role": "developer", "content": "s", **MARK},
                {"role": "user", "content": [text("q", prompt_cache_breakpoint={"mode": "explicit", "ttl": "12h"})]},
                {"role": "assistant", "content": "a", "reasoning_content": "t", "tool_calls": [FUNCTION]},
                {"role": "tool", "tool_call_id": "c", "content": "r"},
                {"role": "user", "content": [{"type": "hologram"}]},
            ],
        },
        [
            "tools tool tools[0] 0",
            "developer text messages[0].content 1",
            "user text messages[1].content[0].text 2",
            "assistant thinking messages[2].reasoning_content 0",
            "assistant text messages[2].content 0",
            "assistant tool_use messages[2].tool_calls[0] 0",
            "tool tool_result messages[3].content 0",
            "user other messages[4].content[0] 0",
        ],
    ),
    "legacy functions": (
        {"functions": [{"name": "f"}], "messages": [{"role": "assistant", "function_call": {"name": "f"}}]},
        ["tools tool functions[0] 0", "assistant tool_use messages[0].function_call 0"],
    ),
    "completions": ({"prompt": "q"}, ["user text prompt 0"]),
    "responses": (
        {
            "instructions": "s",
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "q"}]},
                {"type": "reasoning", "id": "rs", "summary": []},
                {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{broken"},
                {"type": "function_call_output", "call_id": "c", "output": "r"},
                {"type": "item_reference", "id": "msg"},
            ],
        },
        [
            "system text instructions 0",
            "user text input[0].content[0].text 0",
            "assistant thinking input[1] 0",
            "assistant tool_use input[2] 0",
            "tool tool_result input[3].output 0",
            "assistant other input[4] 0",
        ],
    ),
    "interactions": (
        {"system_instruction": "s", "input": "q"},
        ["system text system_instruction 0", "user text input 0"],
    ),
    "converse": (
        {
            "toolConfig": {"tools": [{"toolSpec": {"name": "f"}}, POINT]},
            "system": [{"text": "s"}, {"cachePoint": {"type": "default", "ttl": "1h"}}, {"text": "t"}],
            "messages": [
                {"role": "assistant", "content": [{"toolUse": {"name": "f", "input": {}}}]},
                {"role": "user", "content": [POINT, {"toolResult": {"content": []}}]},
            ],
        },
        [
            "tools tool toolConfig.tools[0] 1",
            "system text system[0].text 2",
            "system text system[2].text 0",
            "assistant tool_use messages[0].content[0] 1",
            "user tool_result messages[1].content[1] 0",
        ],
    ),
    "gemini": (
        {
            "tools": [{"googleSearch": {}}, {"functionDeclarations": [{"name": "f"}]}],
            "systemInstruction": {"parts": [{"text": "s"}]},
            "contents": [
                {"role": "model", "parts": [{"text": "t", "thought": True}, {"functionCall": {"name": "f"}}]},
                {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]},
            ],
        },
        [
            "system text systemInstruction.parts[0].text 0",
            "tools tool tools[0] 0",
            "tools tool tools[1].functionDeclarations[0] 0",
            "assistant thinking contents[0].parts[0].text 0",
            "assistant tool_use contents[0].parts[1] 0",
            "user tool_result contents[1].parts[0] 0",
        ],
    ),
    "gemini CLI": (
        {"model": "gemini-2.5-pro", "request": {"systemInstruction": {"parts": {"text": "s"}}, "contents": CONTENTS}},
        ["system text request.systemInstruction.parts.text 0", "user text request.contents[0].parts[0].text 0"],
    ),
    "gemini SDK": (
        {"contents": "q", "config": {"system_instruction": "s"}},
        ["system text config.system_instruction 0", "user text contents 0"],
    ),
}


@pytest.mark.parametrize(("body", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_blocks_in_the_providers_order(body, expected):
    parts = prompt_of(body).parts
    assert [f"{p.role} {b.kind} {b.path} {b.marker}" for p in parts for b in p.blocks] == expected


@pytest.mark.parametrize(
    ("provider", "system", "paths"),
    [
        pytest.param("anthropic", [BILLING, text("s")], ["system[1].text"], id="removed by Anthropic"),
        pytest.param("bedrock", [BILLING, text("s")], ["system[0].text", "system[1].text"], id="text elsewhere"),
        pytest.param("anthropic", [text("s"), BILLING], ["system[0].text", "system[1].text"], id="only when first"),
    ],
)
def test_billing_header(provider, system, paths):
    assert [block.path for block in blocks_of({"system": system, "max_tokens": 1}, provider)] == paths


def test_only_the_envelope_is_sorted_and_cleaned():
    schema = {"type": "object", "properties": {"headers": None, "cache_control": {}}}
    (tool,) = blocks_of({"tools": [{"name": "f", "input_schema": schema, "description": None, **MARK}]})
    assert tool.name == "f"
    assert tool.text == '{"input_schema":{"type":"object","properties":{"headers":null,"cache_control":{}}},"name":"f"}'
    assert tool.sorted_text == json.dumps({"input_schema": schema, "name": "f"}, sort_keys=True, separators=(",", ":"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        pytest.param(
            {"contents": [{"parts": [{"function_call": {"name": "f", "args": {"a_b": 1}}, "thought": False}]}]},
            {"contents": [{"parts": [{"functionCall": {"args": {"a_b": 1}, "name": "f"}}]}]},
            id="snake and camel case",
        ),
        pytest.param(
            {"input": [{"type": "function_call", "id": "fc", "status": "completed", "name": "f", "arguments": "{}"}]},
            {"input": [{"name": "f", "arguments": "{}", "type": "function_call"}]},
            id="an item as returned and as sent back",
        ),
        pytest.param(
            [{"role": "assistant", "content": "", "refusal": None, "tool_calls": [{**FUNCTION, "index": 0}]}],
            [{"role": "assistant", "tool_calls": [FUNCTION]}],
            id="a streamed message",
        ),
    ],
)
def test_spellings_render_alike(one, other):
    assert [block.text for block in blocks_of(one)] == [block.text for block in blocks_of(other)]


@pytest.mark.parametrize(
    ("fields", "settings"),
    [
        pytest.param(
            {"tool_choice": {"type": "auto"}, "thinking": {"type": "disabled"}, "output_config": {"effort": "high"}},
            {},
            id="Anthropic's defaults",
        ),
        pytest.param(
            {"tool_choice": "auto", "parallel_tool_calls": True, "service_tier": "auto", "temperature": 1},
            {},
            id="OpenAI's defaults",
        ),
        pytest.param(
            {"system": "s", "tool_choice": {"type": "any", "disable_parallel_tool_use": True}, **LONG_MARK},
            {"tool_choice": "required", "parallel_tool_calls": False, "cache_control": "long"},
            id="Anthropic",
        ),
        pytest.param(
            {"thinking": {"type": "enabled", "budget_tokens": 9}, "speed": "fast", **MARK},
            {"thinking": {"type": "enabled", "budget_tokens": 9}, "speed": "fast", "cache_control": "short"},
            id="Claude in the Chat shape",
        ),
        pytest.param(
            {"tool_choice": FUNCTION, "reasoning_effort": "low", "prompt_cache_retention": "in-memory"},
            {"tool_choice": "tool:f", "effort": "low", "cache_retention": "in_memory"},
            id="Chat",
        ),
        pytest.param(
            {
                "messages": None,
                "input": "q",
                "conversation": "conv_1",
                "text": {"verbosity": "low", "format": {"type": "text"}},
                "prompt_cache_options": {"mode": "explicit", "ttl": "12h"},
            },
            {"conversation": True, "verbosity": "low", "cache_mode": "explicit", "cache_ttl": "12h"},
            id="Responses",
        ),
        pytest.param(
            {
                "toolConfig": {"toolChoice": {"tool": {"name": "f"}}},
                "additionalModelRequestFields": {"thinking": {"type": "adaptive"}},
            },
            {"tool_choice": "tool:f", "thinking": {"type": "adaptive"}},
            id="Converse",
        ),
        pytest.param(
            {
                "messages": None,
                "contents": CONTENTS,
                "cached_content": "cachedContents/1",
                "tool_config": {"function_calling_config": {"mode": "ANY"}},
                "generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}},
            },
            {"cached_content": "cachedContents/1", "tool_choice": "required", "effort": "low"},
            id="Gemini",
        ),
        pytest.param(
            {"messages": [{"role": "user", "content": [{"type": "document", "citations": {"enabled": True}}]}]},
            {"citations": True},
            id="citations",
        ),
    ],
)
def test_settings(fields, settings):
    assert prompt_of({"messages": HI, **fields}).settings == settings


def test_a_response_schema_is_told_apart_but_not_kept():
    def settings(*names):
        schema = {"schema": {"properties": {name: {} for name in names}}}
        return prompt_of({"messages": HI, "response_format": {"type": "json_schema", "json_schema": schema}}).settings

    assert settings("salary", "b") != settings("b", "salary")
    assert "salary" not in str(settings("salary"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param(rb'"a\ud83d b"', "a\ufffd b", id="lone surrogate"),
        pytest.param(rb'"\ud83d\ude00"', "😀", id="surrogate pair"),
        pytest.param(rb'"a\u0000b"', "a\0b", id="NUL"),
        pytest.param(b'"a\xffb"', "a\ufffdb", id="invalid byte"),
        pytest.param(b"42", "42", id="number"),
        pytest.param(b'{"score": NaN, "n": 1}', '{"n":1}', id="NaN"),
    ],
)
def test_odd_content(content, expected):
    assert [block.text for block in blocks_of(b'[{"role": "user", "content": %b}]' % content)] == [expected]


@pytest.mark.parametrize("key", ["input", "content"])
@pytest.mark.parametrize("depth", [201, 700, 200_000])
def test_deep_nesting_is_refused(key, depth):
    def body(levels):
        return f'[{{"role": "user", "content": [{{"type": "tool_use", "{key}": {"[" * levels}{"]" * levels}}}]}}]'

    assert len(blocks_of(body(199))) == 1
    with pytest.raises(BadRecord, match="more than 200 levels"):
        blocks_of(body(depth))
