"""The demo's bills are arithmetic of its own, so its report is also a check of the analysis."""

from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from jobs.cli import cli
from tests.end_to_end.traffic import report

SETTINGS = "store = 'mine'\nemail_to = ['a@example.com']\nemail_dry_run = true\nfail_over = 0"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A user's own folder, in which the demo has been run over the remains of an earlier one."""
    with chdir(tmp_path_factory.mktemp("demo")):
        Path("cacheleak.toml").write_text(SETTINGS)
        Path("out/demo/demo-logs").mkdir(parents=True)
        Path("out/demo/demo-logs/earlier.jsonl").write_text('{"messages": [{"role": "user", "content": "Hello"}]}')
        Path("out/report.html").write_text("mine")
        result = CliRunner().invoke(cli, ["demo"])
        assert (result.exit_code, result.stderr) == (0, "")
        assert "made up" in result.stdout
        return Path.cwd()


@pytest.fixture(scope="module")
def demo(folder):
    return report(folder / "out/demo")


def group_of(demo, route):
    return next(group for group in demo["groups"] if group["route"] == route)


def test_it_leaves_the_users_things_alone(folder):
    assert sorted(path.name for path in folder.iterdir()) == ["cacheleak.toml", "out"]
    assert (folder / "out/report.html").read_text() == "mine"
    assert not [*folder.rglob("*.eml"), *folder.rglob("earlier.jsonl")]


@pytest.mark.parametrize(
    ("route", "findings"),
    [
        pytest.param("/chat", {"timestamp": "new"}, id="a deploy"),
        pytest.param("/assess", {"tool_order": "ongoing", "random_id": "ongoing"}, id="stacked faults"),
        pytest.param("/quote", {"dynamic_content": "ongoing"}, id="retrieval ahead of the rules"),
        pytest.param("/portfolio", {"expired": "ongoing"}, id="slow readers"),
        pytest.param("/extract", {}, id="fixed"),
        pytest.param("/screen", {}, id="nothing in the prompt to blame"),
        pytest.param("/help-centre", {}, id="healthy automatic cache"),
        pytest.param("/summarise", {}, id="nothing to cache"),
        pytest.param("/inbox", {}, id="healthy breakpoint cache"),
    ],
)
def test_each_planted_fault_is_found_and_no_other(demo, route, findings):
    assert {finding["cause"]: finding["status"] for finding in group_of(demo, route)["findings"]} == findings


def test_the_deploy_is_named_with_what_it_did_to_latency(demo):
    group = group_of(demo, "/chat")
    assert group["findings"][0]["release"] == "4.18.0"
    assert group["first_token"]["miss_ms"] > 2 * group["first_token"]["hit_ms"]


def test_only_the_unreliable_cache_has_unexplained_loss(demo):
    assert [group["route"] for group in demo["groups"] if group["unexplained_usd"] > 0.5] == ["/screen"]


def test_it_has_a_history_and_full_coverage(demo):
    assert [(fixed["route"], fixed["cause"]) for fixed in demo["fixed"]] == [("/extract", "no_breakpoint")]
    assert (len(demo["trend"]), len(demo["agreement"])) == (14, 4)
    assert not any(demo["coverage"].values())
