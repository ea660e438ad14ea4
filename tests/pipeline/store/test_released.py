"""The stores that releases have written, which every later one must open whole."""

import json
import shutil
from pathlib import Path

import pytest
from xxhash import xxh3_64_intdigest

from pipeline.store.schema import FORMAT_VERSION
from pipeline.store.store import Store
from tests.end_to_end.traffic import causes, night, report, write_log
from tests.pipeline.ingest.logs import EVERYTHING, contents

RELEASED = Path(__file__).with_name("released")
CAUSES = {"claims": ["random_id", "tool_order"], "underwriting": ["dynamic_content"]}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def store(request, tmp_path):
    return shutil.copytree(RELEASED / f"format-{request.param}", tmp_path / ".cacheleak")


@pytest.fixture
def totals(store):
    return json.loads((store / "totals.json").read_bytes())


def reported():
    return {name: report()["totals"][name] for name in ("requests", "input_tokens")}


def test_every_prompt_is_whole(store):
    calls = contents(store)
    blocks = [block for call in calls for part in call["parts"] for block in part]
    assert (len(calls), Store(store).coverage(EVERYTHING).rejected_records) == (32, 2)
    assert {block["kind"] for block in blocks} == {"tool", "text", "tool_use", "tool_result"}
    assert [block for block in blocks if xxh3_64_intdigest(block["text"].encode()) != block["rendered_hash"]] == []


def test_its_results_are_rendered(cacheleak, store, totals):
    assert [result.totals.input_tokens for result in Store(store).results()] == [
        day["input_tokens"] for day in totals.values()
    ]
    assert cacheleak("report").exit_code == 0
    assert (reported(), {agent: sorted(found) for agent, found in causes().items()}) == (totals["2027-01-03"], CAUSES)


def test_its_days_are_analysed_again(cacheleak, totals):
    for day, logged in totals.items():
        assert cacheleak("analyze", "--day", day).exit_code == cacheleak("report").exit_code == 0
        assert (reported(), {agent: sorted(found) for agent, found in causes().items()}) == (logged, CAUSES)


def test_it_takes_another_night_and_is_pruned(cacheleak, store):
    assert cacheleak("run", write_log("log", night("2027-01-04")), "--day", "2027-01-04").exit_code == 0
    assert cacheleak("prune", "--before", "2027-01-04").exit_code == 0
    assert [result.totals.requests for result in Store(store).results()] == [16, 16, 40]
    assert [path.parts[-3] for path in store.rglob("texts/*")] == ["2027-01-04"]
