"""Whatever goes wrong, the exit code, the report folder and the email all say so."""

import email
import email.policy
import socket
from pathlib import Path

import pytest

from tests.end_to_end.traffic import as_lines, causes, night, report, write_log

MAIL = ["--email-to", "team@example.com", "--email-dry-run"]


@pytest.fixture(autouse=True)
def sender(monkeypatch):
    monkeypatch.setenv("CACHELEAK_EMAIL_FROM", "cacheleak@example.com")


def mailed():
    (file,) = Path("out").glob("*.eml")
    message = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
    return message["Subject"].lower(), " ".join(message.get_body(("plain",)).get_content().split())


def test_a_few_bad_records_are_named_and_the_rest_analysed(cacheleak):
    records = night()
    Path("night.jsonl").write_text(as_lines(records[:10]) + "junk\n" + as_lines(records[10:]) + '{"timestamp": "20')
    result = cacheleak("run", "night.jsonl")
    assert result.exit_code == 0
    assert all(text in result.stderr for text in ("Could not read 2 records", "night.jsonl:11: ", "night.jsonl:42: "))
    assert (report()["totals"]["requests"], report()["coverage"]["rejected_records"]) == (40, 2)


def test_many_bad_records_are_exit_2_with_a_report_every_time(cacheleak):
    Path("night.jsonl").write_text(as_lines(night()) + "junk\n" * 10)
    for _ in range(2):
        result = cacheleak("run", "night.jsonl", "--fail-over", "0", *MAIL)
        assert (result.exit_code, causes()["support"]) == (2, ["timestamp"])
        assert "could not be read" in mailed()[0]
    assert cacheleak("ingest", "night.jsonl").exit_code == 2


def test_files_that_are_not_logs_are_listed(cacheleak):
    write_log("logs/night.jsonl", night())
    Path("logs/README.md").write_text("# Logs\nCopied here each night.\n")
    result = cacheleak("run", "logs")
    assert result.exit_code == 0
    assert "README.md" in result.stderr


@pytest.mark.parametrize("job", ["run", "ingest"])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        pytest.param("absent", "absent", id="missing"),
        pytest.param("*.absent", "*.absent", id="a glob that matches nothing"),
        pytest.param("empty.jsonl", "Found no request in empty.jsonl", id="an empty file"),
        pytest.param("folder", "Found no request in folder", id="an empty folder"),
        pytest.param("-", "Found no request in standard input", id="empty input"),
    ],
)
def test_no_request_is_exit_2_whatever_the_store_holds(cacheleak, job, source, message):
    cacheleak("ingest", write_log("earlier.jsonl", night()))
    Path("empty.jsonl").touch()
    Path("folder").mkdir()
    result = cacheleak(job, source)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not Path("out/report.json").exists() or not report()["groups"]


def test_a_misspelt_format_is_corrected(cacheleak):
    result = cacheleak("ingest", write_log("night.jsonl", night()), "--format", "litelm")
    assert result.exit_code == 2
    assert "Did you mean 'litellm'?" in result.stderr


@pytest.mark.parametrize("command", [["analyze"], ["report"], ["prune", "--before", "2027-01-01"]], ids=lambda c: c[0])
def test_a_mistyped_store_is_not_made(cacheleak, command):
    result = cacheleak(*command, "--store", "mistyped")
    assert (result.exit_code, Path("mistyped").exists()) == (2, False)
    assert "mistyped" in result.stderr


def test_a_night_without_logs_replaces_the_report_and_is_mailed_as_that(cacheleak):
    write_log("logs/night.jsonl", night())
    cacheleak("run", "logs", "--day", "2027-01-03", *MAIL)
    result = cacheleak("run", "logs", "--day", "2027-01-04", "--email-only-on-change", *MAIL)
    assert result.exit_code == 2
    assert "The store has requests from 2027-01-03 to 2027-01-03" in result.stderr
    assert (report()["window"]["start"], report()["groups"], report()["fixed"]) == ("2027-01-04T00:00:00Z", [], [])
    assert "no requests were logged" in mailed()[0]


@pytest.mark.parametrize(
    ("settings", "source", "cause"),
    [
        pytest.param("", "unmounted", "unmounted", id="the logs are gone"),
        pytest.param("stroe = 'x'", "logs", "Did you mean 'store'?", id="the settings are broken"),
        pytest.param("timezone = 'Mars'", "logs", "not a time zone", id="the window cannot be worked out"),
        pytest.param("store = 'logs/night.jsonl'", "logs", "night.jsonl", id="the store cannot be written"),
    ],
)
def test_a_failed_run_withdraws_the_last_report_and_is_mailed_as_that(cacheleak, settings, source, cause):
    write_log("logs/night.jsonl", night())
    cacheleak("run", "logs", *MAIL)
    Path("cacheleak.toml").write_text(settings)

    assert cacheleak("run", source, *MAIL).exit_code == 2
    subject, body = mailed()
    assert "failed" in subject
    assert cause in body
    page = Path("out/report.html").read_text("utf-8")
    assert ("failed" in page, "/chat" in page, Path("out/report.json").exists()) == (True, False, False)
    assert cacheleak("send", *MAIL).exit_code == 2


def test_a_mistake_in_the_settings_is_mailed_to_those_whom_the_same_file_names(cacheleak):
    Path("cacheleak.toml").write_text('email_to = ["team@example.com"]\nemail_dry_run = true\nfail_ovre = 5\n')
    assert cacheleak("run", write_log("night.jsonl", night())).exit_code == 2
    assert "cacheleak.toml:3: fail_ovre: there is no such setting. Did you mean 'fail_over'?" in mailed()[1]


@pytest.fixture
def dead_mail_server():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {"CACHELEAK_SMTP_URL": f"smtp://user:hunter2@127.0.0.1:{closed.getsockname()[1]}"}


def test_a_failed_send_is_exit_2_and_leaves_the_report(cacheleak, dead_mail_server):
    result = cacheleak("run", write_log("night.jsonl", night()), "--email-to", "a@example.com", env=dead_mail_server)
    assert (result.exit_code, causes()["support"]) == (2, ["timestamp"])
    assert "hunter2" not in result.output


def test_a_failure_that_cannot_be_mailed_names_both(cacheleak, dead_mail_server):
    result = cacheleak("run", "unmounted", "--email-to", "a@example.com", env=dead_mail_server)
    assert (result.exit_code, "unmounted" in result.stderr, "127.0.0.1" in result.stderr) == (2, True, True)
