"""How the records are ordered, split, repeated or shared among workers changes nothing in the report."""

import os
from contextlib import chdir
from pathlib import Path
from random import Random

import polars as pl
import pytest
from click.testing import CliRunner

from jobs.cli import cli
from tests.end_to_end.outcomes import assert_same_as, demo_lines, outcome, scatter
from tests.end_to_end.traffic import report


@pytest.fixture(scope="module")
def lines():
    return demo_lines()


@pytest.fixture(scope="module")
def clean(lines, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("clean")):
        Path("night.jsonl").write_bytes(b"".join(lines))
        assert CliRunner().invoke(cli, ["run", "night.jsonl", "--workers", "1"]).exit_code == 0
        assert len({finding["cause"] for group in report()["groups"] for finding in group["findings"]}) >= 3
        return outcome()


@pytest.mark.parametrize("seed", range(3))
def test_order_split_and_repetition(cacheleak, lines, clean, seed):
    random = Random(seed)
    repeats = random.choices(lines, k=seed * 100)
    scatter(random.sample(lines + repeats, len(lines + repeats)), random, files=1 + seed * 6)
    assert cacheleak("run", "logs").exit_code == 0
    assert report()["coverage"]["duplicate_records"] == len(repeats)
    assert_same_as(clean)


def test_one_ingest_or_many(cacheleak, lines, clean):
    for path in scatter(reversed(lines), Random(0), files=4):
        assert cacheleak("ingest", path).exit_code == 0
    assert cacheleak("run", "logs").exit_code == 0
    assert_same_as(clean)


def test_a_log_that_grows_and_is_rotated(cacheleak, lines, clean):
    content, log = b"".join(lines[:200]), Path("logs/app.log")
    log.parent.mkdir()
    log.write_bytes(content[: len(content) // 2])  # caught in the middle of a line
    cacheleak("ingest", "logs")
    log.write_bytes(content)
    log.rename("logs/app.log.1")
    log.write_bytes(b"".join(lines[200:]))
    assert cacheleak("run", "logs").exit_code == 0
    assert report()["totals"] == clean[0]["totals"]
    assert report()["groups"] == clean[0]["groups"]


def test_savings_add_up_and_never_exceed_the_cost(cacheleak, lines):
    assert cacheleak("run", "-", input=b"".join(lines)).exit_code == 0
    for group in report()["groups"]:
        savings = [finding["saving_usd"] for finding in group["findings"]]
        assert all(saving > 0 for saving in savings)
        assert sum(savings) == pytest.approx(group["leak_usd"])
        assert group["leak_usd"] + group["unexplained_usd"] < group["input_cost_usd"]
    assert pl.read_parquet("out/requests.parquet")["leak_usd"].sum() == pytest.approx(report()["totals"]["leak_usd"])


def test_the_number_of_workers(cacheleak, lines, monkeypatch):
    # Shards this small make a few megabytes into work for several processes.
    monkeypatch.setattr("pipeline.ingest.shards.LEAST_SHARD_BYTES", 1 << 20)
    monkeypatch.setattr("pipeline.analysis.planning.MOST_SIZE", 1_000)
    scatter(lines, Random(0), files=3)
    assert cacheleak("run", "logs", "--workers", 1, "--store", "alone").exit_code == 0
    alone, children_before = outcome(), os.times().children_user
    assert cacheleak("run", "logs", "--workers", 3, "--store", "together").exit_code == 0
    assert os.times().children_user > children_before
    assert_same_as(alone)
