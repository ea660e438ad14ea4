"""The bill is the truth: it sets the figures and bounds every saving."""

from datetime import timedelta

import pytest

from pipeline.providers.rules import RuleOverride
from pipeline.window import Window
from tests.pipeline.analysis.prompts import START, analysed, billed, record

HIT, MISS = billed(2000, 0, 100), billed(0, 2000, 100)
PLAIN_USD = 3e-6
MISS_USD = 2000 * (1.25 - 0.1) * PLAIN_USD


def questions(usages, gap=20, **fields):
    return [record(gap * n, f"S2000* U100n{n}", usage=usage, **fields) for n, usage in enumerate(usages)]


def test_misses_that_the_log_does_not_explain_are_priced_as_that(tmp_path):
    result, requests = analysed(questions([MISS, HIT, HIT, MISS, HIT, MISS, HIT, HIT]), tmp_path)
    assert (result.totals.leak_usd, result.totals.unexplained_usd) == (0, pytest.approx(2 * MISS_USD))
    assert requests["cause"].to_list() == [None, None, None, "unexplained", None, "unexplained", None, None]
    (agreement,) = result.agreement
    assert (agreement.matched, agreement.billed_more, agreement.billed_less) == (6, 0, 2)


def test_the_replayed_read_owes_nothing_to_the_requests_own_cache_counts(tmp_path):
    lasts = {"hit": HIT, "miss": MISS, "half": billed(1000, 1000, 100), "uncached": billed(0, 0, 2100)}
    replayed = [analysed(questions([MISS, HIT, last]), tmp_path / name)[1] for name, last in lasts.items()]
    assert [requests["replayed_cached_tokens"][-1] for requests in replayed] == [2000] * 4


def test_a_first_request_that_hit_was_warmed_by_other_traffic(tmp_path):
    result, _ = analysed(questions([HIT] * 8), tmp_path)
    assert (result.totals.loss_usd, result.totals.cached_tokens) == (0, 16_000)


def test_a_sampled_log_gets_no_advice_on_lifetimes(tmp_path):
    lapsed, _ = analysed(questions([MISS] * 20, gap=600), tmp_path / "whole")
    sampled, _ = analysed(questions([HIT] * 20, gap=600), tmp_path / "sample")
    assert [finding.cause for finding in lapsed.groups[0].findings] == ["expired"]
    assert "lasts 5 minutes, but the same text comes back after about 10." in lapsed.groups[0].findings[0].title
    assert (sampled.groups[0].findings, sampled.groups[0].sampled) == ([], True)


def test_a_finding_is_confirmed_by_a_bill_and_predicted_without_one(tmp_path):
    for usage, confidence in (MISS, "confirmed"), (None, "predicted"):
        result, requests = analysed(questions([usage] * 20, gap=600), tmp_path / confidence)
        assert [finding.confidence for finding in result.groups[0].findings] == [confidence]
        assert set(requests["estimated"]) == {usage is None}


def test_a_model_with_no_price_is_ranked_in_tokens(tmp_path):
    (group,) = analysed(questions([MISS] * 20, gap=600, model="claude-unheard-of-9"), tmp_path)[0].groups
    assert (group.leak_usd, group.input_cost_usd, group.unpriced_requests) == (None, None, 20)
    assert group.leak_tokens == pytest.approx(20 * 2500 - 4000 - 19 * 200)


def test_impossible_usage_is_set_aside(tmp_path):
    impossible = {"prompt_tokens": 2100, "prompt_tokens_details": {"cached_tokens": 9000}}
    result, _ = analysed(questions([MISS, HIT, impossible, HIT]), tmp_path)
    assert (result.totals.requests, result.coverage.impossible_usage, result.totals.loss_usd) == (4, 1, 0)
    assert result.totals.hit_rate < 1


def test_a_window_starts_warm(tmp_path):
    window = Window(START + timedelta(seconds=30), None)
    _, requests = analysed(questions([None] * 4), tmp_path, window)
    assert [tokens > 0 for tokens in requests["cached_tokens"]] == [True, True]


def test_routes_that_share_a_prefix_share_its_cache_unless_their_deployments_differ(tmp_path):
    labels = [{"route": "/a"}, {"route": "/b"}, {"route": "/c", "deployment": "eu"}]
    _, requests = analysed([record(20 * n, f"S2000* U100n{n}", labels=own) for n, own in enumerate(labels)], tmp_path)
    assert [tokens > 0 for tokens in requests["cached_tokens"]] == [False, True, False]


def test_a_users_rule_changes_the_replay(tmp_path):
    rules = [RuleOverride(model="sonnet", short_seconds=900)]
    result, _ = analysed(questions([None] * 20, gap=600), tmp_path, rules=rules)
    assert (result.groups[0].findings, result.totals.hit_rate > 0.85) == ([], True)


@pytest.mark.parametrize(
    ("usages", "misses"),
    [
        pytest.param([MISS, *[HIT] * 9], 0, id="healthy"),
        pytest.param([MISS] * 10, 9, id="written again each time"),
        pytest.param([MISS, HIT, HIT, MISS, HIT, HIT, HIT, MISS, HIT, HIT], 2, id="now and then"),
    ],
)
def test_without_bodies_the_counters_show_the_loss(usages, misses, tmp_path):
    records = [each | {"request": {"model": each["request"]["model"]}} for each in questions(usages)]
    result, _ = analysed(records, tmp_path)
    assert (result.totals.leak_usd, result.totals.unexplained_usd) == (0, pytest.approx(misses * MISS_USD))
    assert result.coverage.unreplayed_requests == 10
