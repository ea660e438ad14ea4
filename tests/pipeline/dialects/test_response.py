import json

import pytest
from msgspec import Raw

from pipeline.call import Usage
from pipeline.dialects.response import Response, read_response

START = {"input_tokens": 4, "cache_read_input_tokens": 5000, "output_tokens": 1}
ANTHROPIC_EVENTS = [
    {"type": "message_start", "message": {"id": "msg", "model": "m", "usage": START}},
    {"type": "content_block_delta", "delta": {"text": "secret"}},
    {"type": "message_delta", "usage": {"input_tokens": None, "cache_read_input_tokens": 5000, "output_tokens": 80}},
]
ANTHROPIC = Response("msg", "m", Usage(5004, 5000, output_tokens=80))
SSE = "".join(f"event: {event['type']}\r\ndata: {json.dumps(event)}\r\n\r\n" for event in ANTHROPIC_EVENTS)
SEARCH = {"type": "web_search_call"}

CASES = {
    "running totals are not added": (ANTHROPIC_EVENTS, ANTHROPIC),
    "closing zeros": ([*ANTHROPIC_EVENTS, {"usage": {"input_tokens": 0, "cache_read_input_tokens": 0}}], ANTHROPIC),
    "event text": (SSE + "data: [DONE]\n", ANTHROPIC),
    "event text, cut": (SSE + 'data: {"type": "mess', ANTHROPIC),
    "event text inside JSON": (Raw(json.dumps(SSE).encode()), ANTHROPIC),
    "Chat chunks from OpenRouter": (
        [{"id": "gen", "model": "m", "provider": "Google", "usage": None}, {"usage": {"prompt_tokens": 9}}],
        Response("gen", "m", Usage(9), upstream="Google"),
    ),
    "Chat chunks without usage": ([{"id": "c", "model": "m"}], Response("c", "m")),
    "Responses events": (
        [
            {"type": "response.output_item.done", "item": SEARCH},
            {"response": {"id": "r", "output": [], "service_tier": "flex", "usage": {"input_tokens": 9}}},
        ],
        Response("r", None, Usage(9, server_tools=True, service_tier="flex"), Raw(b'[{"type":"web_search_call"}]')),
    ),
    "Converse events": ([{"messageStart": {}}, {"metadata": {"usage": {"inputTokens": 9}}}], Response(usage=Usage(9))),
    "the user's metadata": ({"model": "m", "metadata": {"model": "mine"}}, Response(model="m")),
    "Gemini CLI": (
        {"response": {"responseId": "g", "modelVersion": "m", "usageMetadata": {"promptTokenCount": 9}}},
        Response("g", "m", Usage(9, 0, output_tokens=0)),
    ),
    "Anthropic's diagnosis": (
        {"diagnostics": {"cache_miss_reason": {"type": "system_changed"}}},
        Response(miss_reason="system_changed"),
    ),
    "OpenAI's diagnosis": (
        {"prompt_cache_diagnostics": {"type": "cache_miss", "reason": "tools_changed"}},
        Response(miss_reason="tools_changed"),
    ),
    "error": ({"error": {"type": "overloaded_error"}}, Response(failed=True)),
    "error after billing": ([*ANTHROPIC_EVENTS, {"type": "error"}], ANTHROPIC),
    "not a response": ("<html>Bad gateway</html>", Response()),
}


@pytest.mark.parametrize(("logged", "response"), CASES.values(), ids=CASES)
def test_read_response(logged, response):
    assert read_response(logged) == response
