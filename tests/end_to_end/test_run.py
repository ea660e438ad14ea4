"""The nightly job on good nights."""

from pathlib import Path

import polars as pl
import pytest

from tests.end_to_end.traffic import LOSS_A_MISS_USD, as_lines, calls, causes, night, report, write_log


@pytest.fixture
def logs(tmp_path):
    return write_log(tmp_path / "logs" / "night.jsonl", night()).parent


def test_run_finds_the_leak_and_prices_it(cacheleak, logs):
    result = cacheleak("run", logs)
    assert (result.exit_code, result.stderr) == (0, "")
    assert "support" in result.stdout
    assert causes() == {"support": ["timestamp"], "billing": []}
    totals = report()["totals"]
    assert (totals["requests"], totals["input_tokens"], totals["cached_tokens"]) == (40, 40 * 4_010, 19 * 4_000)
    assert totals["input_cost_usd"] == pytest.approx((40 * 10 * 3 + 21 * 4_000 * 3.75 + 19 * 4_000 * 0.30) / 1e6)
    assert totals["leak_usd"] == pytest.approx(19 * LOSS_A_MISS_USD, rel=0.02)
    assert pl.read_parquet("out/requests.parquet")["call_key"].n_unique() == 40
    assert "support" in Path("out/report.html").read_text("utf-8")


def test_the_stages_one_by_one_give_what_run_gives(cacheleak, logs):
    cacheleak("run", logs, "--store", "whole", "--out", "at-once")
    assert [cacheleak(*stage).exit_code for stage in (["ingest", logs], ["analyze"], ["report"])] == [0, 0, 0]
    assert report("out") == report("at-once")


def test_a_rerun_reads_nothing_and_reports_the_same(cacheleak, logs):
    cacheleak("run", logs, "--day", "2027-01-03")
    first = report()
    result = cacheleak("run", logs, "--day", "2027-01-03")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "Nothing new in 1 file.")
    assert report() == first


def test_a_report_that_includes_earlier_logs_says_so(cacheleak, logs):
    outputs = [cacheleak("run", log).stdout for log in (logs, write_log("other.jsonl", night("2027-01-04")))]
    assert ["also covers earlier logs in .cacheleak" in output for output in outputs] == [False, True]
    assert report()["totals"]["requests"] == 80


@pytest.mark.parametrize("source", ["logs", "logs/night.jsonl", "logs/*.jsonl", "**/night.*", "-", "."])
def test_sources(cacheleak, logs, source):
    for _ in range(2):  # by the second run, the folder holds the report and the store too
        assert cacheleak("run", source, input=as_lines(night())).exit_code == 0
        assert report()["totals"]["requests"] == 40


@pytest.mark.parametrize(
    ("flags", "requests"),
    [
        pytest.param([], 60, id="all that is stored"),
        pytest.param(["--day", "2027-01-03"], 40, id="a day"),
        pytest.param(["--day", "2027-01-03", "--timezone", "America/New_York"], 60, id="a day that ends at 05:00 UTC"),
        pytest.param(["--since", "2027-01-03T10:15"], 30, id="since"),
        pytest.param(["--until", "2027-01-03T10:15"], 30, id="until, which is left out"),
        pytest.param(["--include", "support"], 20, id="include"),
        pytest.param(["--exclude", "b*", "--exclude", "agent=night*"], 20, id="exclude"),
    ],
)
def test_flags_choose_the_requests(cacheleak, logs, flags, requests):
    write_log(logs / "small-hours.jsonl", calls("nightshift", leaking=False, start="2027-01-04T02:00:00Z"))
    assert cacheleak("run", logs, *flags).exit_code == 0
    assert report()["totals"]["requests"] == requests


def test_other_fields_can_name_the_groups(cacheleak):
    write_log("night.jsonl", [record | {"meta": {"team": "blue", "page": "/home"}} for record in night()])
    cacheleak("run", "night.jsonl", "--format", "native", "--agent", "meta.team", "--route", "meta.page")
    assert [(group["agent"], group["route"]) for group in report()["groups"]] == [("blue", "/home")]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        pytest.param(["--fail-over", "0.20"], 1, id="a loss of $0.26 is over"),
        pytest.param(["--fail-over", "0.30"], 0, id="a loss of $0.26 is under"),
        pytest.param(["--fail-over", "0", "--include", "billing"], 0, id="no loss is not over zero"),
        pytest.param(["--fail-under-hit-rate", "0.5"], 1, id="a hit rate of 47% is under"),
        pytest.param(["--fail-under-hit-rate", "0.4"], 0, id="a hit rate of 47% is over"),
        pytest.param(["--fail-on-new"], 1, id="a new finding"),
        pytest.param(["--fail-on-new", "--include", "billing"], 0, id="no finding"),
    ],
)
def test_gates(cacheleak, logs, flags, code):
    result = cacheleak("run", logs, *flags)
    assert (result.exit_code, bool(result.stderr)) == (code, bool(code))
    assert report()["totals"]["requests"]


def test_the_file_and_the_variables_reach_the_job(cacheleak, logs):
    Path("cacheleak.toml").write_text('store = "kept"\nout = "from-file"\nfail_over = 0.1\n')
    assert cacheleak("run", logs, env={"CACHELEAK_OUT": "from-variable"}).exit_code == 1
    assert {path.name for path in Path().iterdir()} == {"cacheleak.toml", "logs", "kept", "from-variable"}


def test_a_fault_appears_persists_and_goes(cacheleak):
    seen = []
    for day, leaking in enumerate([False, True, True, False], 1):
        write_log(f"logs/{day}.jsonl", calls("support", 40, leaking=leaking, start=f"2027-01-0{day}T10:00:00Z"))
        code = cacheleak("run", "logs", "--day", f"2027-01-0{day}", "--fail-on-new").exit_code
        statuses = [finding["status"] for finding in report()["groups"][0]["findings"]]
        seen.append((code, statuses, [fixed["cause"] for fixed in report()["fixed"]]))
    assert seen == [(0, [], []), (1, ["new"], []), (0, ["ongoing"], []), (0, [], ["timestamp"])]


def test_a_window_that_gets_late_records_is_analysed_again(cacheleak):
    first = night("2027-01-02")
    write_log("logs/on-time.jsonl", first[5:])
    cacheleak("run", "logs", "--day", "2027-01-02")
    write_log("logs/next.jsonl", first[:5] + night("2027-01-03"))
    result = cacheleak("run", "logs", "--day", "2027-01-03")
    assert "from 2027-01-02 00:00 until 2027-01-03 00:00 UTC again" in result.stdout
    assert [point["requests"] for point in report()["trend"]] == [40, 40]
    assert "UTC again" not in cacheleak("run", "logs", "--day", "2027-01-03").stdout
    assert (cacheleak("report").exit_code, report()["window"]["start"]) == (0, "2027-01-03T00:00:00Z")


def test_prune_erases_old_text_and_keeps_the_history(cacheleak):
    for day in ("2027-01-02", "2027-01-03"):
        write_log(f"logs/{day}.jsonl", night(day))
        cacheleak("run", "logs", "--day", day)
    before, files = report(), set(Path(".cacheleak").rglob("*"))

    assert "Would erase the prompt text of 1 day" in cacheleak("prune", "--before", "2027-01-03", "--dry-run").stdout
    assert set(Path(".cacheleak").rglob("*")) == files
    assert cacheleak("prune", "--before", "2027-01-03").stdout.startswith("Erased the prompt text of 1 day")
    assert "holds no prompt text" in cacheleak("prune", "--before", "2027-01-03").stdout
    assert cacheleak("run", "logs", "--day", "2027-01-03").stdout.startswith("Nothing new in 2 files.")
    assert report() == before
