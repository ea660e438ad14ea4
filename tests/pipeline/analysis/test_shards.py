"""How the shards fall does not change the result."""

from random import Random

import msgspec
import pytest

from pipeline.demo.calls import Day
from pipeline.demo.routes import ROUTES
from tests.pipeline.analysis.prompts import START, analysed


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
