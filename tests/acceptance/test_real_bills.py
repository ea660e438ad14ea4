"""Recorded traffic against what the providers billed for it. Line numbers count from 1."""

import json
from functools import cache
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pytest

from tests.catalogue.product import report_on

TAPES, PI, GEMINI = "tapes-claude-code", "pi-large-session", "mini-swe-agent-gemini"
BILLED = [TAPES, PI, GEMINI, "braintrust-js", "chatlas", "fantasy", "openhands", "openllmetry", "paper-qa"]
BILLED += ["pydantic-ai", "rig", "tapes-codex"]
UNBILLED = ["agentsight-claude-code", "agentsight-gemini-cli", "lmcache-magagent", "lmcache-taubench"]
IN_THE_TEXT = {"timestamp", "random_id", "per_user_value", "dynamic_content", "tool_order", "list_order", "tool_set"}
IN_THE_TEXT |= {"key_order", "whitespace", "role_mismatch", "history_rewrite"}


class Recording(NamedTuple):
    records: list
    report: dict
    requests: pl.DataFrame

    @property
    def causes(self):
        return {finding["cause"] for group in self.report["groups"] for finding in group["findings"]}

    def request_at(self, line):
        record = self.records[line - 1]
        started = pl.lit(record["timestamp"]).str.to_datetime(time_zone="UTC")
        same_id = pl.col("request_id").eq_missing(record["response"].get("id"))
        return self.requests.filter(pl.col("timestamp") == started, same_id).row(named=True)


@pytest.fixture(scope="module")
def recording(shared, tmp_path_factory):
    """`recording(name)` is a file's records and the product's output on it, run once."""

    @cache
    def run(name, with_usage=True):
        (log,), folder = shared.glob(f"data/*billed/{name}.jsonl*"), tmp_path_factory.mktemp(name)
        records = [json.loads(line) for line in pa.input_stream(log).read().splitlines()]
        if not with_usage:
            log = folder / "stripped.jsonl"
            log.write_text("".join(json.dumps(record | {"response": None}) + "\n" for record in records))
        report = report_on(log, folder)
        envelopes = [record | {"request": None} for record in records]
        return Recording(envelopes, report, pl.read_parquet(folder / "out" / "requests.parquet"))

    return run


@pytest.mark.parametrize("name", BILLED)
def test_totals_are_the_billed_ones(shared, recording, name):
    files = json.loads((shared / "data" / "billed-totals.json").read_bytes())
    billed = {file.partition(".")[0]: totals for file, totals in files.items()}[name]
    assert {key: recording(name).report["totals"][key] for key in billed} == billed
    assert recording(name).requests["call_key"].n_unique() == billed["requests"]


@pytest.mark.parametrize("name", BILLED)
def test_a_loss_is_never_more_than_the_bill(recording, name):
    priced = [group for group in recording(name).report["groups"] if group["input_cost_usd"] is not None]
    assert [g["route"] for g in priced if not 0 <= g["leak_usd"] + g["unexplained_usd"] <= g["input_cost_usd"]] == []


@pytest.mark.parametrize("name", UNBILLED)
def test_without_usage_every_request_is_marked_as_estimated_or_not_replayed(recording, name):
    records, report, _ = recording(name)
    marked = report["totals"]["estimated_requests"] + report["coverage"]["unreplayed_requests"]
    assert marked == report["totals"]["requests"] == len(records)


def test_a_healthy_agent_run_is_replayed_as_billed_and_leaks_nothing(recording):
    tapes = recording(TAPES)
    error = (pl.col("replayed_cached_tokens") - pl.col("cached_tokens")).abs() / pl.col("input_tokens")
    assert tapes.requests.filter((error > 0.01).fill_null(True))["request_id"].to_list() == []
    assert (tapes.report["totals"]["leak_usd"], tapes.causes) == (0, set())


@pytest.mark.parametrize(
    ("name", "lines", "cause"),
    [
        pytest.param(PI, [5, 12, 156, 282], "expired", id="gaps over five minutes"),
        pytest.param(PI, [221, 228, 265, 268], "setting_change", id="thinking level changed"),
        pytest.param("braintrust-js", [75, 77], "tool_set", id="a tool removed, a description edited"),
        pytest.param("braintrust-js", range(89, 105), None, id="only the billing block changes"),
        pytest.param(TAPES, range(1, 18), None, id="a healthy run with a sub-agent"),
        pytest.param("openhands", range(2, 7), "no_breakpoint", id="Claude in OpenAI's shape without markers"),
        pytest.param("pydantic-ai", range(68, 72), None, id="tool choice spares Claude's system prompt"),
        pytest.param("pydantic-ai", range(344, 348), None, id="OpenAI's explicit breakpoints"),
    ],
)
def test_known_breaks_and_non_breaks(recording, name, lines, cause):
    assert {line: recording(name).request_at(line)["cause"] for line in lines} == dict.fromkeys(lines, cause)


def test_reads_that_fall_a_step_short_do_not_blame_the_markers(recording):
    assert "misplaced_breakpoint" not in set(recording("tapes-codex").requests["cause"])


@pytest.mark.parametrize("name", [GEMINI, PI])
def test_append_only_runs_blame_nothing_in_the_text(recording, name):
    assert (recording(name).causes | set(recording(name).requests["cause"])) & IN_THE_TEXT == set()


def test_misses_that_the_log_does_not_explain_lead_the_report(recording):
    report = recording(PI).report
    assert report["totals"]["unexplained_usd"] > 0.4 * report["totals"]["input_cost_usd"]
    assert report["totals"]["unexplained_usd"] > report["totals"]["leak_usd"]
    assert report["groups"][0]["unexplained_pattern"]


@pytest.mark.parametrize("name", [TAPES, PI])
def test_without_usage_the_replay_predicts_the_cached_share(recording, name):
    def shares(requests, cached):
        return requests.sort("timestamp").select(pl.col(cached) / pl.col("input_tokens")).to_series()

    billed = shares(recording(name).requests, "cached_tokens")
    replayed = shares(recording(name, with_usage=False).requests, "replayed_cached_tokens")
    assert ((replayed - billed).abs() <= 0.1).fill_null(False).mean() >= 0.9
