"""The prefix that a group's requests share."""

import pytest

from tests.pipeline.analysis.prompts import analysed, record, text

RULES = text("rules", 2000)


def prefixes(prompts, folder):
    (group,) = analysed([record(10 * at, prompt) for at, prompt in enumerate(prompts)], folder)[0].groups
    return group.common_prefix, group.common_prefix_95


@pytest.mark.parametrize(
    ("prompts", "messages", "path", "offset"),
    [
        pytest.param(["S900 U50 A50 U50a", "S900 U50 A50 U50b"], 3, "messages[2].content[0].text", 3, id="examples"),
        pytest.param(["S900* U50a", "S900 U50b"], 1, "messages[0].content[0].text", 3, id="markers do not count"),
        pytest.param(["T300 S900 U50a", "T300r S900 U50b"], 1, "messages[0].content[0].text", 3, id="nor key order"),
        pytest.param(["T300a S900 U50", "T300b S900 U50"], 0, "tools[0].description", 4, id="the tools differ"),
        pytest.param(["S900 S50a U50", "S900 S50b U50"], 0, "system[1].text", 3, id="half a system prompt"),
        pytest.param(["S900 U50"] * 2, 2, None, None, id="identical"),
    ],
)
def test_where_it_ends(prompts, messages, path, offset, tmp_path):
    everyone, nearly_everyone = prefixes(prompts, tmp_path)
    assert (everyone.messages, everyone.path, everyone.offset) == (messages, path, offset)
    assert nearly_everyone == everyone


@pytest.mark.parametrize("most_size", [10_000, 100], ids=["one shard", "slices of time"])
def test_tokens_go_down_to_the_character(most_size, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.analysis.planning.MOST_SIZE", most_size)
    whole, _ = prefixes([[("S", RULES), f"U50n{n}"] for n in range(40)], tmp_path / "whole")
    # Only the last requests differ, so no earlier slice sees it.
    half, _ = prefixes([[("S", RULES[:4000] + "#" * (n > 35) + RULES[4000:]), "U50"] for n in range(40)], tmp_path)
    assert (half.messages, half.path, half.offset) == (0, "system[0].text", 4000)
    assert half.tokens == pytest.approx(whole.tokens / 2, rel=0.1)


@pytest.mark.parametrize("most_size", [10_000, 500], ids=["one shard", "slices of time"])
def test_one_outlier_empties_only_the_strict_prefix(most_size, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.analysis.planning.MOST_SIZE", most_size)
    prompts = [[("S", "Ping." if n == 17 else RULES), f"U50n{n}"] for n in range(160)]
    everyone, nearly_everyone = prefixes(prompts, tmp_path)
    assert (everyone.messages, everyone.tokens) == (0, 0)
    assert nearly_everyone.messages == 1
    assert nearly_everyone.tokens > 1500
