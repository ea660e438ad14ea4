"""Logs that the vendors' own software wrote, and the acceptance traffic re-written in each format."""

import json

import polars as pl
import pytest

from tests.acceptance.judge import make_traffic, score
from tests.formats.writers import WHOLE_BODY, rewrite
from tests.pipeline.formats.reading import stored


@pytest.mark.parametrize(
    ("sample", "served", "failed", "input_tokens", "read_tokens", "fidelities"),
    [
        ("litellm/s3-per-request", 10, 1, 14_980, 10_060, "exact partial"),
        ("litellm/spend-log-rows.jsonl", 10, 0, 14_980, 10_060, "truncated"),
        ("litellm", 10, 1, 14_980, 10_060, "exact partial"),
        ("otel-genai/openai-v2-new-style.jsonl", 3, 0, 4_290, None, "normalised"),
        ("otel-genai/openai-v2-log-events.jsonl", 3, 0, 4_290, None, "normalised"),
        ("otel-genai/openllmetry-anthropic-new-style.jsonl", 3, 1, 4_590, 3_000, "normalised"),
        ("openinference/anthropic.jsonl", 3, 1, 4_590, 3_000, "exact"),
        ("openinference/openai-attribute-overflow.jsonl", 1, 0, 1_420, 0, "exact"),
        ("langfuse/sdk-spans-otlp.jsonl", 4, 0, 5_710, 2_560, "exact"),
        ("langfuse/trace-claude-agent-2025-12-22.json", 4, 0, 34, None, "absent"),
        ("langfuse/trace-langgraph-python-2025-08-22.json", 2, 0, 168, 0, "exact"),
        ("langfuse/trace-openai-agents-2025-09-30.json", 2, 0, 140, 0, "normalised"),
        ("imitations/langfuse-observations_v2.jsonl.gz", 8, 0, 342, 0, "absent exact partial"),
        ("imitations/langfuse-observations_v2.parquet", 8, 0, 342, 0, "absent exact partial"),
        ("langsmith/sdk-runs.jsonl", 9, 1, 13_410, 8_560, "exact"),
        ("imitations/langsmith-runs.parquet", 9, 1, 13_410, 8_560, "exact"),
        ("har/mitmproxy.har", 7, 1, 10_300, 5_560, "exact"),
        ("claude-trace", 3, 1, 4_590, 3_000, "exact"),
        ("batch/anthropic-create-body.json", 3, 0, None, None, "exact"),
        ("bedrock/five-records-2026.json.gz", 4, 1, 49_081, 48_632, "exact"),
        ("bedrock/converse-stream-2025.json", 1, 0, 4, 0, "exact"),
        ("openrouter/webhook-privacy-mode.json", 1, 0, 29, 8, "absent"),
    ],
)
def test_totals(shared, tmp_path, sample, served, failed, input_tokens, read_tokens, fidelities):
    found = stored(tmp_path, shared / "data" / "formats" / sample)
    calls = found.filter(~pl.col("failed"))
    sums = [calls[name].sum() if calls[name].count() else None for name in ("input_tokens", "read_tokens")]
    assert [calls.height, found.height - calls.height, *sums] == [served, failed, input_tokens, read_tokens]
    assert sorted(set(calls["fidelity"])) == fidelities.split()


@pytest.fixture(scope="module")
def traffic(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traffic")
    make_traffic(shared, folder)
    yield folder
    (folder / "logs" / "traffic.jsonl").unlink()


def report_on(cacheleak, log):
    assert cacheleak("run", log, "--workers", 1).exit_code == 0
    log.unlink()
    return log.parent / "out" / "report.json"


@pytest.mark.parametrize("name", WHOLE_BODY)
def test_the_acceptance_traffic_scores_as_it_does_natively(shared, traffic, cacheleak, tmp_path, name):
    report = report_on(cacheleak, rewrite(traffic / "logs" / "traffic.jsonl", name, tmp_path / "log"))
    all_right, verdict = score(shared, traffic / "truth.json", report)
    assert all_right, verdict
    assert json.loads(report.read_bytes())["coverage"]["rejected_records"] == 0


def test_without_labels_it_falls_into_its_routes(traffic, cacheleak, tmp_path):
    with (traffic / "logs" / "traffic.jsonl").open() as lines, (tmp_path / "log").open("w") as out:
        out.writelines(json.dumps(json.loads(line) | {"agent": None, "route": None}) + "\n" for line in lines)
    report = json.loads(report_on(cacheleak, tmp_path / "log").read_bytes())
    truth = json.loads((traffic / "truth.json").read_bytes())["groups"]
    assert len(report["groups"]) == len(truth) + 1  # one route is an A/B test of two prompts
    assert report["totals"]["leak_usd"] == pytest.approx(sum(group["leak_usd"] for group in truth), rel=0.05)
