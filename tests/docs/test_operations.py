"""Runs the scheduling recipes as the page has them, with their folders moved under a temporary one."""

import os
import re
import shlex
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.docs.pages import ROOT, blocks
from tests.end_to_end.traffic import causes, night, write_log


@pytest.fixture
def recipe(tmp_path, program):
    """`recipe(title)` is the block that opens with that comment."""
    programs = Path(program("cacheleak")).parent

    def find(title):
        (code,) = (code for code in blocks(ROOT / "docs/operations.md") if code.partition("\n")[0].endswith(title))
        code = re.sub(r"/var/l|/etc/cacheleak", lambda folder: f"{tmp_path}{folder[0]}", code)
        return code.replace("/opt/cacheleak/bin", str(programs)).replace("mail.example.com", "127.0.0.1")

    # Today too, in case midnight passes during the test.
    days = (datetime.now(UTC).date() - timedelta(days=back) for back in (0, 1))
    write_log(tmp_path / "var/log/llm/requests.jsonl", [record for day in days for record in night(day)])
    (tmp_path / "var/lib/cacheleak").mkdir(parents=True)
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/cacheleak.env").write_text(f"{find('cacheleak.env')}CACHELEAK_EMAIL_DRY_RUN=true\n")
    return find


def assert_reported_and_mailed(done, tmp_path):
    out = tmp_path / "var/lib/cacheleak/out"
    assert (done.returncode, done.stderr, causes(out)["support"]) == (0, b"", ["timestamp"])
    assert [b"To: team@example.com" in file.read_bytes() for file in out.glob("*.eml")] == [True]


def test_cron(recipe, tmp_path):
    *_, command = recipe("crontab -e").splitlines()[1].split(maxsplit=5)
    assert "%" not in command  # cron would end the line there
    done = subprocess.run(["/bin/sh", "-c", command], env={"PATH": "/usr/bin:/bin"}, capture_output=True)
    assert done.stdout == b""
    assert_reported_and_mailed(done, tmp_path)


def test_the_systemd_service(recipe, tmp_path):
    service = dict(re.findall(r"(?m)^(\w+)=(.*)$", recipe("cacheleak.service")))
    variables = dict(pair.split("=", 1) for pair in shlex.split(Path(service["EnvironmentFile"]).read_text(), True))
    command = shlex.split(service["ExecStart"])
    done = subprocess.run(command, cwd=service["WorkingDirectory"], env=variables, capture_output=True)
    assert_reported_and_mailed(done, tmp_path)


def test_systemd_accepts_the_units(recipe, tmp_path, program):
    units = [tmp_path / "cacheleak.service", tmp_path / "cacheleak.timer"]
    for unit in units:
        unit.write_text(recipe(unit.name))
    done = subprocess.run([program("systemd-analyze"), "verify", *units], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "cacheleak" in line]) == (0, [])


def test_github_actions(recipe, tmp_path, program):
    steps = yaml.safe_load(recipe("cacheleak.yml"))["jobs"]["nightly"]["steps"]
    _install, *scripts = (step["run"] for step in steps if "run" in step)
    path = f"{Path(program('cacheleak')).parent}{os.pathsep}{os.defpath}"
    variables = {"PATH": path, "LOGS": "var/log/llm", "STORE": "store", "GITHUB_STEP_SUMMARY": "page.md"}
    codes = [subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=variables).returncode for script in scripts]
    assert codes == [1, 0]  # the timestamp is a new finding
    assert "support" in (tmp_path / "page.md").read_text("utf-8")
    assert (tmp_path / steps[-1]["with"]["path"]).exists()
