"""The examples in docs/desk-tools.md print what the page shows; `...` stands for any text."""

import doctest
import json
import re
import shlex
from datetime import timedelta

import pytest
import yaml

from pipeline.lint.rules import RULES
from tests.docs.pages import ROOT, blocks, prose
from tests.jobs.test_explain import record
from tests.jobs.test_warm import SPARSE, START, claude

PAGE = ROOT / "docs/desk-tools.md"
STEPS = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(PAGE, "console")))
LOGS = {
    "explain": [record(number) for number in range(10)],
    "warm": [
        {"timestamp": (START + timedelta(seconds=time)).isoformat(), "request": claude(number)}
        for number, time in enumerate(SPARSE)
    ],
}


@pytest.mark.parametrize(
    ("command", "shown"), [pytest.param(*step, id=step[0]) for step in STEPS if step[0].startswith("cacheleak ")]
)
def test_example(cacheleak, tmp_path, monkeypatch, command, shown):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    for earlier, content in STEPS:
        if earlier.startswith("cat "):
            (tmp_path / earlier.removeprefix("cat ")).write_text(content)
    _, name, *arguments = shlex.split(command)
    if name in LOGS:
        entries = (entry | {"agent": "support", "route": "/chat"} for entry in LOGS[name])
        (tmp_path / "log.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        assert cacheleak("run", "log.jsonl", "--workers", 1).exit_code == 0
    printed = cacheleak(name, *arguments).stdout
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_every_rule_is_listed():
    assert [rule for rule in RULES if f"| `{rule}` |" not in prose(PAGE)] == []


def test_the_local_hook_runs_what_the_published_one_does():
    [published] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    [local] = yaml.safe_load(blocks(PAGE, "yaml")[-1])["repos"][0]["hooks"]
    assert (local["id"], local["entry"]) == (published["id"], published["entry"])
