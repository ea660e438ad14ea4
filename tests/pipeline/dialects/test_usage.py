import pytest

from pipeline.call import Usage
from pipeline.dialects.usage import is_impossible, read_usage

CLAUDE = {"input_tokens": 40, "cache_read_input_tokens": 9000, "cache_creation_input_tokens": 500, "output_tokens": 7}
CONVERSE = {"inputTokens": 40, "outputTokens": 7, "cacheReadInputTokens": 30}

CASES = {
    "Anthropic leaves cached tokens out": (CLAUDE, Usage(9540, 9000, 500, None, 7)),
    "Anthropic's lifetimes": (
        {**CLAUDE, "cache_creation": {"ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 300}},
        Usage(9540, 9000, 500, 300, 7),
    ),
    "Anthropic's extras": (
        {**CLAUDE, "server_tool_use": {"web_search_requests": 1}, "service_tier": "batch", "inference_geo": "us"},
        Usage(9540, 9000, 500, None, 7, server_tools=True, service_tier="batch", regional=True),
    ),
    "Anthropic's extras unused": (
        {**CLAUDE, "server_tool_use": {"web_search_requests": 0}, "iterations": [{}], "inference_geo": "global"},
        Usage(9540, 9000, 500, None, 7),
    ),
    "Chat": ({"prompt_tokens": 9040, "prompt_tokens_details": {"cached_tokens": 9000}}, Usage(9040, 9000)),
    "absent is not zero": ({"prompt_tokens": 9040, "prompt_tokens_details": None}, Usage(9040)),
    "strings and floats": (
        {"prompt_tokens": "9040", "completion_tokens": 7.0, "prompt_tokens_details": {"cached_tokens": "0"}},
        Usage(9040, 0, output_tokens=7),
    ),
    "Responses includes cached tokens": (
        {
            "input_tokens": 9540,
            "input_tokens_details": {
                "cached_tokens": 9000,
                "cache_write_tokens": 500,
                "cache_write_tokens_details": {"ttl_30m_tokens": 200, "ttl_12h_tokens": 300},
            },
        },
        Usage(9540, 9000, 500, 300),
    ),
    "LiteLLM reporting Claude": (
        {**CLAUDE, "prompt_tokens": 9540, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 0}},
        Usage(9540, 9000, 500, None, 7),
    ),
    "LangChain": (
        {"input_tokens": 900, "input_token_details": {"cache_read": 1, "ephemeral_1h_input_tokens": 800}},
        Usage(900, 1, 800, 800),
    ),
    "AI SDK": ({"inputTokens": 900, "cachedInputTokens": 800}, Usage(900, 800)),
    "DeepSeek": ({"prompt_tokens": 900, "prompt_cache_hit_tokens": 832}, Usage(900, 832)),
    "xAI's reasoning is extra": (
        {
            "prompt_tokens": 165,
            "completion_tokens": 2,
            "total_tokens": 292,
            "completion_tokens_details": {"reasoning_tokens": 125},
        },
        Usage(165, output_tokens=127),
    ),
    "OpenRouter writes and reads at once": (
        {
            "prompt_tokens": 2168,
            "cost": 1,
            "prompt_tokens_details": {"cached_tokens": 2161, "cache_write_tokens": 2161},
        },
        Usage(2168, 2161, 0),
    ),
    "Converse in both spellings": (
        {**CONVERSE, "cacheReadInputTokenCount": 30, "totalTokens": 77},
        Usage(70, 30, output_tokens=7),
    ),
    "Converse with cached tokens included": ({**CONVERSE, "totalTokens": 47}, Usage(40, 30, output_tokens=7)),
    "Converse's lifetimes": (
        {**CONVERSE, "cacheWriteInputTokens": 9, "cacheDetails": [{"ttl": "1h", "inputTokens": 9}]},
        Usage(79, 30, 9, 9, 7),
    ),
    "Gemini leaves zeros out": (
        {"promptTokenCount": 900, "candidatesTokenCount": 2, "thoughtsTokenCount": 5, "trafficType": "ON_DEMAND_FLEX"},
        Usage(900, 0, output_tokens=7, service_tier="flex"),
    ),
    "Gemini in snake case": (
        {"prompt_token_count": 900, "cached_content_token_count": 800},
        Usage(900, 800, output_tokens=0),
    ),
    "Gemini Interactions": ({"total_input_tokens": 900, "total_cached_tokens": 800}, Usage(900, 800)),
    "empty": ({}, None),
    "not an object": ([1], None),
    "junk counts": ({"prompt_tokens": "many", "completion_tokens": True}, None),
}


@pytest.mark.parametrize(("logged", "usage"), CASES.values(), ids=CASES)
def test_read_usage(logged, usage):
    assert read_usage(logged) == usage


@pytest.mark.parametrize(
    ("logged", "impossible"),
    [
        pytest.param(CLAUDE, False, id="ordinary"),
        pytest.param({"prompt_tokens": 10, "cached_tokens": 10}, False, id="all read"),
        pytest.param({"prompt_tokens": 10, "cached_tokens": 11}, True, id="read more than was sent"),
        pytest.param({**CLAUDE, "input_tokens": -40}, True, id="negative, though the sum is not"),
        pytest.param({**CLAUDE, "cache_creation": {"ephemeral_1h_input_tokens": 501}}, True, id="part above its whole"),
        pytest.param({"prompt_tokens": 10**30}, True, id="absurdly large"),
    ],
)
def test_is_impossible(logged, impossible):
    assert is_impossible(read_usage(logged)) is impossible
