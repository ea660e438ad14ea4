"""The public functions, and the examples in their documentation."""

import doctest
from pathlib import Path
from types import SimpleNamespace

import anthropic
import pytest
from pydantic import BaseModel

import cacheleak

ANTHROPIC = {"input_tokens": 40, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 60}
OPENAI = {"prompt_tokens": 3000, "prompt_tokens_details": {"cached_tokens": 100}}
SILENT = {"prompt_tokens": 9000, "prompt_tokens_details": None}


class TextBlock(BaseModel):
    type: str = "text"
    text: str
    citations: None = None


@pytest.mark.parametrize(
    ("usages", "rate"),
    [
        pytest.param(ANTHROPIC, 0.9, id="Anthropic's input leaves the cache out"),
        pytest.param([ANTHROPIC, OPENAI], 0.25, id="weighted by tokens"),
        pytest.param({"usageMetadata": {"promptTokenCount": 10, "cachedContentTokenCount": 5}}, 0.5, id="a response"),
        pytest.param(iter([SimpleNamespace(**ANTHROPIC), None]), 0.9, id="objects, and a stream without usage"),
        pytest.param([ANTHROPIC, SILENT], 0.9, id="a missing count is no miss"),
        pytest.param([SILENT], None, id="unknown"),
        pytest.param([], None, id="nothing"),
    ],
)
def test_hit_rate(usages, rate):
    assert cacheleak.hit_rate(usages) == rate


@pytest.mark.parametrize("usage", [{"a": 1}, {"prompt_tokens": 5, "prompt_tokens_details": {"cached_tokens": 9}}])
def test_hit_rate_refuses_what_is_no_usage(usage):
    with pytest.raises(cacheleak.CacheleakError, match="Item 1"):
        cacheleak.hit_rate([OPENAI, usage])


def test_an_sdk_block_hashes_as_its_text():
    from_sdk = {"role": "assistant", "content": [TextBlock(text="Hi")]}
    assert cacheleak.hash_message(from_sdk) == cacheleak.hash_message({"role": "assistant", "content": "Hi"})


def test_an_omitted_argument_is_absent():
    body = {"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "Hi"}]}
    assert cacheleak.diff_messages(body, body | {"system": anthropic.omit}).unified_diff == ""


def test_single_messages():
    blank, one, other = ({"role": "user", "content": text} for text in ("", "ab", "ac"))
    assert cacheleak.diff_messages(one, other).offset == 1
    assert cacheleak.hash_message(blank) != cacheleak.hash_message(blank | {"role": "assistant"})
    with pytest.raises(cacheleak.CacheleakError, match="holds 2"):
        cacheleak.hash_message([one, other])


def test_lint(tmp_path):
    (tmp_path / "a.txt").write_text("{{user_id}} " + "word " * 50)
    assert [hit.rule for hit in cacheleak.lint(tmp_path / "a.txt")] == ["per_user_value"]
    with pytest.raises(cacheleak.CacheleakError, match="No such file"):
        cacheleak.lint(tmp_path / "b.txt")


def test_the_documented_examples_run():
    page = (Path(__file__).parents[2] / "docs/python-api.md").read_text()
    examples = doctest.DocTestParser().get_doctest(page.replace("```", ""), {}, "python-api", None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, len(examples.examples))
    assert [name for name in cacheleak.__all__ if f"`{name}" not in page] == []
