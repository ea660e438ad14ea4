"""How the shards fall does not change the result."""

from random import Random

import msgspec
import pytest

from pipeline.demo.calls import Day
from pipeline.demo.routes import ROUTES
from tests.pipeline.analysis.prompts import START, analysed, record


@pytest.fixture(scope="module")
def records():
    day = Day(START, True, Random(3))
    return [msgspec.to_builtins(record) for route in ROUTES for record in route(day)]


@pytest.fixture(scope="module")
def whole(records, tmp_path_factory):
    return analysed(records, tmp_path_factory.mktemp("whole"))


def savings(result):
    return {finding.id: finding.saving_usd for group in result.groups for finding in group.findings}


@pytest.mark.parametrize("most_size", [10_000, 2_500])
def test_smaller_shards_give_the_same_findings(records, whole, most_size, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.analysis.planning.MOST_SIZE", most_size)
    result, requests = analysed(records, tmp_path)
    billed = ["call_key", "input_tokens", "cached_tokens", "input_cost_usd"]
    assert requests.select(billed).sort("call_key").equals(whole[1].select(billed).sort("call_key"))
    assert len(savings(result)) >= 5
    assert savings(result) == pytest.approx(savings(whole[0]), rel=0.02)
    assert result.totals.unexplained_usd == pytest.approx(whole[0].totals.unexplained_usd, rel=0.02)


def open_conversations(count, longest_pause):
    """They all run at once, so that the turn before is many requests back."""
    random = Random(0)
    for number in range(count):
        at, history = random.uniform(0, 60), "S1200*"
        for turn in range(8):
            yield record(at, f"{history} U300c{number}t{turn}*")
            at += random.uniform(30, longest_pause)
            history += f" U300c{number}t{turn} A100c{number}t{turn}"


@pytest.mark.parametrize(("longest_pause", "causes"), [(200, []), (900, ["expired"])])
def test_conversations_go_on_across_slices_of_time(longest_pause, causes, tmp_path, monkeypatch):
    records = list(open_conversations(40, longest_pause))
    whole, requests = analysed(records, tmp_path / "whole")
    monkeypatch.setattr("pipeline.analysis.planning.MOST_SIZE", 1_100)
    sliced, sliced_requests = analysed(records, tmp_path / "sliced")
    assert sliced_requests["replayed_cached_tokens"].equals(requests["replayed_cached_tokens"])
    assert [finding.cause for finding in sliced.groups[0].findings] == causes
    assert savings(sliced) == pytest.approx(savings(whole), rel=0.02)


@pytest.mark.parametrize(("busy", "causes"), [(10, ["expired"]), (120, [])])
def test_a_longer_lifetime_is_charged_for_the_hours_that_gain_nothing(busy, causes, tmp_path, monkeypatch):
    by_day = [
        record(9000 + n + 20 * t, f"S1200* U2000b{n}{f' A50b{n} U50b{n}' * t}*") for n in range(busy) for t in range(3)
    ]
    records = [*open_conversations(20, 900), *by_day]
    whole, _ = analysed(records, tmp_path / "whole")
    monkeypatch.setattr("pipeline.analysis.planning.MOST_SIZE", 600)
    sliced, requests = analysed(records, tmp_path / "sliced")
    assert [finding.cause for finding in sliced.groups[0].findings] == causes
    assert savings(sliced) == pytest.approx(savings(whole), rel=0.02)
    assert requests["leak_usd"].sum() == pytest.approx(sliced.totals.leak_usd)
