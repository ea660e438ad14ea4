import errno
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import click
import pytest

from jobs.cli import SUMMARIES, cli
from jobs.failures import Stopped
from jobs.options import FLAGS
from pipeline.errors import CacheleakError
from pipeline.settings import Settings

HEAVY = {"polars", "pyarrow", "numpy", "rich", "jinja2", "genai_prices", "distributed", "css_inline", "smtplib"}


def imported_by(script, *arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("command", [[], *([name] for name in SUMMARIES)], ids=["cacheleak", *SUMMARIES])
def test_help_imports_nothing_heavy(program, command):
    assert not imported_by(program("cacheleak"), *command, "--help") & HEAVY


def test_settings_import_nothing_heavy():
    assert not imported_by("-c", "import pipeline.settings") & HEAVY


def test_every_command_module_is_listed():
    modules = Path(sys.modules["jobs"].__file__).parent.glob("*.py")
    assert {module.stem for module in modules if "@click.command(" in module.read_text()} == set(SUMMARIES)


@pytest.mark.parametrize("name", SUMMARIES)
def test_help_has_an_example_and_explains_each_flag(name):
    command = cli.get_command(click.Context(cli), name)
    assert f"cacheleak {name}" in command.help
    assert [option.name for option in command.params if isinstance(option, click.Option) and not option.help] == []


@pytest.mark.parametrize("name", FLAGS)
def test_a_flag_is_a_setting_and_its_help_has_the_true_default(name):
    default = getattr(Settings(), name)
    assert not default or FLAGS[name]["help"].endswith(f"[{default}]")


def test_version(cacheleak):
    assert re.fullmatch(r"cacheleak \d+\.\d+\.\d+\n", cacheleak("--version").output)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        pytest.param(["analyse"], "Did you mean 'analyze'?", id="a command"),
        pytest.param(["run", "logs", "--stor", "s"], "--store", id="a flag"),
        pytest.param(["run"], "Missing argument 'SOURCE...'", id="no source"),
        pytest.param(["analyze", "--quote", "nnoe"], "Did you mean 'none'?", id="a value"),
        pytest.param(["analyze", "--day", "yesteday"], "Did you mean 'yesterday'?", id="a day"),
        pytest.param(["analyze", "--config", "absent.toml"], "absent.toml: cannot read", id="a settings file"),
    ],
)
def test_wrong_use_is_exit_2_with_a_way_forward(cacheleak, arguments, message):
    result = cacheleak(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        pytest.param("cacheleak in", {"ingest", "inspect", "init"}, id="commands"),
        pytest.param("cacheleak run --fail-o", {"--fail-over", "--fail-on-new"}, id="flags"),
        pytest.param("cacheleak run --quote n", {"none"}, id="values"),
    ],
)
def test_shell_completion(program, words, expected):
    shell = {"_CACHELEAK_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    output = subprocess.check_output([program("cacheleak")], env=os.environ | shell, text=True)
    assert {line.partition(",")[2] for line in output.splitlines()} == expected


class Panic(BaseException):
    pass


def fail_with(error, monkeypatch):
    def load_settings(*arguments):
        raise error

    monkeypatch.setattr("pipeline.settings.load_settings", load_settings)


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        pytest.param(CacheleakError("a\x1b[2J.log: is cut."), 2, ".log: is cut.", id="ours, with a hostile name"),
        pytest.param(OSError(errno.ENOSPC, "No space", "out/x"), 2, "out/x: The disk is full.", id="full disk"),
        pytest.param(OSError("No space left on device (os error 28)"), 2, "The disk is full.", id="as Polars says it"),
        pytest.param(PermissionError(errno.EACCES, "Permission denied", "s"), 2, "s: Permission denied.", id="denied"),
        pytest.param(MemoryError(), 2, "Out of memory. Try fewer --workers", id="memory"),
        pytest.param(ImportError("No module named 'isal'"), 2, "No module named 'isal'. Install", id="a library"),
        pytest.param(KeyboardInterrupt(), 130, "Stopped by Ctrl-C.", id="Ctrl-C"),
        pytest.param(Stopped(signal.SIGTERM), 143, "Stopped by SIGTERM.", id="SIGTERM"),
        pytest.param(KeyError("a customer's words"), 2, "fault in cacheleak: KeyError at options.py:", id="a bug"),
        pytest.param(Panic("a customer's words"), 2, "fault in cacheleak: Panic at", id="a panic in a library"),
    ],
)
def test_a_failure_is_one_line(cacheleak, monkeypatch, error, code, message):
    fail_with(error, monkeypatch)
    result = cacheleak("analyze")
    assert (result.exit_code, result.stderr.count("\n")) == (code, 1)
    assert message in result.stderr
    assert "customer" not in result.stderr
    assert "\x1b" not in result.stderr


def test_the_traceback_is_there_on_request(cacheleak, monkeypatch):
    fail_with(KeyError("detail"), monkeypatch)
    assert "KeyError: 'detail'" in cacheleak("analyze", env={"CACHELEAK_TRACEBACK": "1"}).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["--help", "init"])
def test_output_to_a_full_disk_is_a_plain_failure(program, tmp_path, command):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([program("cacheleak"), command], stdout=full, stderr=subprocess.PIPE, cwd=tmp_path)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert done.stderr.startswith(b"Error: The disk is full.")
