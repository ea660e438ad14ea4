"""The installed program as a process: under cron, on a terminal, in a pipe and under signals."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.end_to_end.traffic import as_lines, calls, night, report, write_log

pty = pytest.importorskip("pty", reason="needs POSIX terminals and signals")
MAIL = ["--email-to", "team@example.com", "--email-dry-run"]


@pytest.fixture
def run(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CACHELEAK_EMAIL_FROM", "cacheleak@example.com")
    write_log("night.jsonl", night())
    return [program("cacheleak"), "run"]


def test_cron_gets_the_summary_alone_in_any_encoding(run):
    write_log("night.jsonl", calls("客服", leaking=True))
    done = subprocess.run([*run, "night.jsonl"], capture_output=True, env={"PYTHONIOENCODING": "latin-1"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"\x1b" not in done.stdout
    assert 2 < len(done.stdout.splitlines()) < 20


def test_a_plain_run_imports_nothing_for_mail_or_progress_bars(run):
    done = subprocess.run([*run, "night.jsonl"], capture_output=True, text=True, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"jinja2", "smtplib", "css_inline", "rich", "reports.mail"} == {"jinja2"}


def test_a_terminal_gets_progress_bars(run):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*run, "night.jsonl"], stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        assert b"\x1b" not in process.stdout.read()
    assert (process.returncode, b"100%" in shown) == (0, True)


def test_a_closed_pipe_does_not_stop_the_job(run):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*run, "night.jsonl", *MAIL], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr, report()["totals"]["requests"]) == (0, b"", 40)
    assert len(list(Path("out").glob("*.eml"))) == 1


@pytest.mark.parametrize(
    ("stop", "code", "message", "emails"),
    [
        pytest.param(signal.SIGINT, 130, b"Error: Stopped by Ctrl-C.", 0, id="Ctrl-C"),
        pytest.param(signal.SIGTERM, 143, b"Error: Stopped by SIGTERM.", 1, id="SIGTERM is mailed"),
    ],
)
def test_a_signal_stops_the_job_and_loses_nothing(run, cacheleak, stop, code, message, emails):
    with subprocess.Popen(
        [*run, "-", *MAIL],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell job ignores it
    ) as process:
        # More than a pipe holds, so this returns only once the job is reading.
        process.stdin.write(as_lines(night()).encode())
        process.stdin.flush()
        process.send_signal(stop)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors.count(b"\n"), errors.startswith(message)) == (code, 1, True)
    assert len(list(Path("out").glob("*.eml"))) == emails
    assert (cacheleak("run", "night.jsonl").exit_code, report()["totals"]["requests"]) == (0, 40)


def test_two_runs_at_once_count_each_call_once(run):
    processes = [subprocess.Popen([*run, "night.jsonl"], stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait(timeout=120) for process in processes] == [0, 0]
    assert report()["totals"]["requests"] == 40
