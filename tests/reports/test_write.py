import json
from pathlib import Path

import jsonschema
import polars as pl
import pytest
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families

from pipeline.analysis.history import compare_with_history
from pipeline.errors import CacheleakError
from reports.digest import Digest
from reports.schema import json_schema
from reports.terminal import summary
from reports.write import read_report, read_store_address, write_failure, write_reports
from tests.reports.results import ODD_TEXT, finding, group, many_groups, odd_result, outcomes, result

PUBLISHED_SCHEMA = Path(__file__).parents[2] / "docs" / "report.schema.json"
FILES = ["metrics.prom", "report.html", "report.json", "requests.parquet", "summary.md"]
NIGHT = compare_with_history(
    result(group(findings=[finding(10)], unexplained=1), group("local", "/x", [finding(None, id="x")], priced=False)),
    [result(group(findings=[finding(3, "expired")]), day=-1)],
)


def written(night, out, **options):
    write_reports(Digest(night), outcomes(night), out, **options)
    return {path.name: path.read_bytes() for path in sorted(out.iterdir())}


def samples(text):
    families = text_string_to_metric_families(text.decode())
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


@pytest.mark.parametrize("night", [NIGHT, result()], ids=["a full night", "an empty night"])
def test_the_folder_reads_back_and_follows_the_schema(night, tmp_path):
    files = written(night, tmp_path, store="my store & co")
    assert list(files) == FILES
    assert read_report(tmp_path) == night
    assert read_store_address(tmp_path) == "my store & co"
    assert pl.read_parquet(tmp_path / "requests.parquet").height == len(night.groups)
    jsonschema.validate(json.loads(files["report.json"]), json.loads(PUBLISHED_SCHEMA.read_bytes()))


def test_the_published_schema_is_current():
    assert PUBLISHED_SCHEMA.read_bytes() == json_schema(), "run: python -m reports.schema > docs/report.schema.json"


def test_a_failed_write_leaves_the_earlier_report_whole(tmp_path):
    before = written(NIGHT, tmp_path)
    failing = pl.LazyFrame({"text": ["x"]}).select(pl.col("text").cast(pl.Int64))
    with pytest.raises(pl.exceptions.PolarsError):
        write_reports(Digest(result()), failing, tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_failed_run_sets_the_report_aside_until_the_next(tmp_path):
    write_failure("nothing to set aside", tmp_path)
    assert list(tmp_path.iterdir()) == []
    before = written(NIGHT, tmp_path)
    write_failure("first failure", tmp_path)
    write_failure("logs/ does not exist", tmp_path)
    assert "logs/ does not exist" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "previous-report.html").read_bytes() == before["report.html"]
    assert samples((tmp_path / "metrics.prom").read_bytes()) == {("cacheleak_run_success",): 0}
    with pytest.raises(CacheleakError, match="does not exist"):
        read_report(tmp_path)
    assert written(NIGHT, tmp_path) == before


def test_metrics_leave_unknowns_out(tmp_path):
    found = samples(written(NIGHT, tmp_path)["metrics.prom"])
    assert found["cacheleak_group_leak_usd", "support", "/chat"] == 10
    assert found["cacheleak_group_hit_rate", "local", "/x"] == 0.2
    assert ("cacheleak_group_leak_usd", "local", "/x") not in found
    assert (found["cacheleak_findings", "new"], found["cacheleak_findings", "fixed"]) == (2, 1)


def test_logged_text_stays_text(tmp_path):
    night = odd_result()
    files = written(night, tmp_path)
    assert ("cacheleak_group_requests", ODD_TEXT, ODD_TEXT) in samples(files["metrics.prom"])
    assert summary(Digest(night)).replace("\n", "").isprintable()
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(files["summary.md"].decode())
    assert not any(tag in html for tag in ("<script", "<img", "<a ", "<em>", "<s>"))
    assert html.count("<code>&lt;script&gt;") == 3  # the change, the ranking and the action
    assert '<td style="text-align:right">$10.00</td>' in html


def test_the_outputs_for_people_do_not_grow_with_the_groups(tmp_path):
    night = result(*many_groups(3000))
    files = written(night, tmp_path)
    assert len(files["report.html"]) < 150_000
    assert len(files["summary.md"]) < 5_000
    assert len(summary(Digest(night)).splitlines()) < 25
    assert samples(files["metrics.prom"])["cacheleak_groups_left_out",] == 2000


def test_terminal_summary():
    assert summary(Digest(NIGHT)).splitlines() == [
        "$11.00 lost to prompt-cache misses, up from $3.00: Sat 2 Jan 2027 (UTC).",
        "That is 55% of $20.00 input spend, and a projected $330 a month at this rate. $10.00 has a named",
        "fix, and the rest is unexplained. Models with no known price lost another 2.5M tokens.",
        "",
        "Since 1 Jan: 2 new, 1 fixed.",
        "  new     support /chat: Timestamp in the prefix ($10.00)",
        "  new     local /x: Timestamp in the prefix (2.5M tokens)",
        "  fixed   support /chat: Cache expires between uses (was $3.00)",
        "",
        "  LOSS  HIT  PREFIX  GROUP          MAIN CAUSE",
        "$11.00  20%     310  support /chat  Timestamp in the prefix",
        "",
        "       LOSS  HIT  PREFIX  UNPRICED GROUP  MAIN CAUSE",
        "2.5M tokens  20%     310  local /x        Timestamp in the prefix",
        "",
        "Fix support /chat ($10.00)",
        "  A clock near the top of the system prompt changes on every request. At `system[0].text`, character",
        "  1,249. Confirmed by the bill. Move the clock after the last `cache_control` marker.",
        "",
        "1,000 requests had no known price (model in-house-1): set [[prices]] to count them in dollars.",
    ]
