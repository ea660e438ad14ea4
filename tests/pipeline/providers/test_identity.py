import pytest

from pipeline.providers.identity import identify

PROFILE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        ((None, None), ("unknown", "unknown")),
        ((" Anthropic", "Claude-Haiku-4-5"), ("anthropic", "claude-haiku-4-5")),
        ((None, "o3-mini"), ("openai", "o3-mini")),
        ((None, "gpt-oss-20b"), ("unknown", "gpt-oss-20b")),
        ((None, "litellm_proxy/anthropic/claude-haiku-4-5"), ("anthropic", "claude-haiku-4-5")),
        (("openai", "deepseek-chat"), ("deepseek", "deepseek-chat")),
        (("anthropic", PROFILE), ("bedrock", PROFILE)),
        (("aws.bedrock", f"bedrock/converse/{PROFILE}"), ("bedrock", PROFILE)),
        ((None, f"arn:aws:bedrock:us-east-1:1:inference-profile/{PROFILE}"), ("bedrock", PROFILE)),
        ((None, "claude-sonnet-4-5@20250929"), ("vertex", "claude-sonnet-4-5@20250929")),
        (("vertex_ai", "publishers/google/models/gemini-2.5-pro"), ("vertex", "gemini-2.5-pro")),
        (("google", "models/gemini-3.5-flash"), ("gemini", "gemini-3.5-flash")),
        (("azure.ai.openai", "azure/gpt-4.1"), ("azure", "gpt-4.1")),
        ((None, "openrouter/openai/gpt-4.1"), ("openrouter", "openai/gpt-4.1")),
        (("openrouter", "@google/gemini-3-pro-preview"), ("openrouter", "google/gemini-3-pro-preview")),
        (("hosted_vllm", "deepseek/r1"), ("vllm", "deepseek/r1")),
        ((None, "groq/openai/gpt-oss-20b"), ("groq", "openai/gpt-oss-20b")),
        (("Our Gateway", "gpt-4.1"), ("our gateway", "gpt-4.1")),
    ],
    ids=str,
)
def test_identify(logged, expected):
    assert identify(*logged) == expected
    assert identify(*expected) == expected
