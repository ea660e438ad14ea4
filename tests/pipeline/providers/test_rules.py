from datetime import date

import msgspec
import pytest

from pipeline.providers.rules import RuleOverride, cache_rule


@pytest.mark.parametrize(
    ("provider", "model", "kind", "minimum"),
    [
        ("anthropic", "claude-sonnet-4-5", "breakpoint", 1024),
        ("anthropic", "claude-haiku-4-5", "breakpoint", 4096),
        ("anthropic", "claude-opus-4-7", "breakpoint", 2048),
        ("bedrock", "anthropic.claude-opus-4-7", "breakpoint", 4096),
        ("openrouter", "anthropic/claude-opus-4.6", "breakpoint", 4096),
        ("openai", "gpt-4o", "automatic", 1024),
        ("azure", "gpt-5.6", "breakpoint", 1024),
        ("openai", "gpt-3.5-turbo", "none", 1024),
        ("google", "gemini-2.5-flash", "automatic", 2048),
        ("deepseek", "deepseek-chat", "automatic", 64),
        ("vllm", "gpt-oss-120b", "automatic", 16),
    ],
)
def test_shipped_rules(provider, model, kind, minimum):
    rule = cache_rule(provider, model)
    assert (rule.kind, rule.minimum_tokens, rule.documented) == (kind, minimum, True)


def test_an_unknown_cache_is_marked_as_assumed_until_the_user_describes_it():
    assert not cache_rule("acme", "acme-1").documented
    described = cache_rule("acme", "acme-1", overrides=[RuleOverride(providers=("acme",), minimum_tokens=256)])
    assert (described.documented, described.minimum_tokens, described.kind) == (True, 256, "automatic")


def test_rules_are_dated():
    lifetimes = [cache_rule("openai", "gpt-5.6", date(2026, 10, day)).long_seconds for day in (19, 20)]
    assert lifetimes == [0, 12 * 3600]


def test_a_bad_pattern_is_refused():
    with pytest.raises(msgspec.ValidationError, match="not a regular expression"):
        msgspec.convert({"model": "claude-("}, RuleOverride)
