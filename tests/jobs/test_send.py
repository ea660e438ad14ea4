from email import message_from_bytes, policy
from functools import partial
from urllib.parse import quote

import pytest

from jobs.send import deliver, deliver_failure
from pipeline.analysis.history import compare_with_history
from pipeline.result import Coverage, Problem
from pipeline.settings import load_settings
from reports.digest import Digest
from reports.write import write_reports
from tests.reports.mail.server import PASSWORD, USER, all_text, mail_server
from tests.reports.results import finding, group, outcomes, result

SEND = ("send", "--email-to", "team@example.com")
RECIPIENTS = """
email_to = ["all@example.com"]
[[recipients]]
to = ["support@example.com"]
agents = ["supp*"]
[[recipients]]
to = ["steady@example.com"]
agents = ["steady"]
[[recipients]]
to = ["silent@example.com"]
agents = ["silent"]
"""
STEADY = group("steady", "/faq", [finding(2, id="steady")])
NIGHT = compare_with_history(
    result(
        group(findings=[finding(10)]),
        group(
            "merger", "/merger", [finding(771, "expired", fix="A merger fix.")], models=["merger-1"], requests=77_000
        ),
        STEADY,
        coverage=Coverage(rejected_records=7, problems=[Problem(source="merger.jsonl", line=3, cause="not JSON")]),
    ),
    [
        result(
            group(findings=[finding(4)]),
            group("merger", "/merger", [finding(555, "tool_order")], requests=77_000),
            STEADY,
            group("silent"),
            day=-1,
        )
    ],
)


@pytest.fixture(autouse=True)
def out(tmp_path):
    write_reports(Digest(NIGHT), outcomes(NIGHT), tmp_path / "out", "the-store")
    return tmp_path / "out"


@pytest.fixture
def server(monkeypatch, tmp_path):
    return partial(mail_server, monkeypatch, tmp_path)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_it_is_delivered_with_a_login(security, server, cacheleak, out):
    with server(security) as mailbox:
        done = cacheleak(*SEND)
    assert (done.exit_code, done.output) == (0, "Emailed team@example.com.\n")
    assert mailbox.logins == [(USER, PASSWORD)]
    message = mailbox.messages["team@example.com"]
    assert message["Subject"] == "[cacheleak] $783.00 lost, up from $561.00: 1 new, 1 worse, 1 fixed (2 Jan)"
    assert next(message.iter_attachments()).get_content() == (out / "report.html").read_text()


@pytest.mark.parametrize(("security", "login"), [("none", ""), ("starttls", f"{USER}:{quote(PASSWORD, safe='')}@")])
def test_no_login_or_one_in_the_url(security, login, server, cacheleak, monkeypatch):
    with server(security) as mailbox:
        monkeypatch.delenv("CACHELEAK_SMTP_USER")
        monkeypatch.delenv("CACHELEAK_SMTP_PASSWORD")
        monkeypatch.setenv("CACHELEAK_SMTP_URL", mailbox.url.replace("//", f"//{login}"))
        assert cacheleak(*SEND).exit_code == 0
    assert (len(mailbox.messages), len(mailbox.logins)) == (1, bool(login))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        pytest.param({"security": "none"}, "no STARTTLS, so the login was not sent", id="no encryption"),
        pytest.param({"trusted": False}, "is not trusted", id="an unknown authority"),
        pytest.param({"security": "tls", "certified_name": "other.test"}, "is not trusted", id="another host's name"),
    ],
)
def test_the_login_needs_verified_tls(options, reason, server, cacheleak, out):
    with server(**options) as mailbox:
        done = cacheleak(*SEND)
    assert (done.exit_code, mailbox.logins, mailbox.messages) == (2, [], {})
    assert reason in done.stderr
    assert (out / "report.html").exists()


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("SMTP_PASSWORD", "s3cret-but-wrong", "refused the login (535)"),
        ("SMTP_PASSWORD", "", "lacks CACHELEAK_SMTP_PASSWORD"),
        ("SMTP_URL", "smtp://nightly:s3cret/p@ss@127.0.0.1", "percent-encode"),
        ("SMTP_URL", "nightly:s3cret@127.0.0.1", "must look like smtp://"),
        ("SMTP_URL", "", "No mail server is set"),
        ("EMAIL_FROM", "", "Set CACHELEAK_EMAIL_FROM"),
    ],
)
def test_errors_name_the_cause_and_never_the_password(variable, value, reason, server, cacheleak, monkeypatch):
    with server():
        monkeypatch.setenv(f"CACHELEAK_{variable}", value)
        done = cacheleak(*SEND)
    assert done.exit_code == 2
    assert reason in done.stderr
    assert "s3cret" not in done.output


def test_a_server_that_is_down(server, cacheleak):
    with server():
        pass
    done = cacheleak(*SEND)
    assert done.exit_code == 2
    assert "cannot reach 127.0.0.1" in done.stderr


def test_one_refused_address_fails_the_job_but_not_the_others(server, cacheleak):
    with server() as mailbox:
        done = cacheleak(*SEND, "--email-to", "gone@example.com")
    assert (done.exit_code, list(mailbox.messages)) == (2, ["team@example.com"])
    assert "gone@example.com" in done.stderr


def test_recipients_by_agent_see_only_their_own(server, cacheleak, tmp_path):
    (tmp_path / "cacheleak.toml").write_text(RECIPIENTS)
    with server() as mailbox:
        assert cacheleak("send").exit_code == 0
    assert {to.partition("@")[0]: message["Subject"] for to, message in mailbox.messages.items()} == {
        "all": "[cacheleak] $783.00 lost, up from $561.00: 1 new, 1 worse, 1 fixed (2 Jan)",
        "support": "[cacheleak supp*] $10.00 lost, up from $4.00: 1 worse (2 Jan)",
        "steady": "[cacheleak steady] $2.00 lost, steady (2 Jan)",
        "silent": "[cacheleak silent] No requests were logged (2 Jan)",
    }
    everything, own = (all_text(mailbox.messages[f"{name}@example.com"]) for name in ("all", "support"))
    for secret in ("merger", "/faq", "$783", "$771", "$561", "$555", "79,000", "$1,580", "7 records"):
        assert secret in everything
        assert secret not in own
    assert all(shown in own for shown in ("claude-sonnet-4-5", "highest $10.00", "--store the-store"))


def test_only_on_change_is_judged_for_each_audience(server, cacheleak, tmp_path):
    (tmp_path / "cacheleak.toml").write_text(RECIPIENTS)
    with server() as mailbox:
        done = cacheleak("send", "--email-only-on-change")
    assert sorted(mailbox.messages) == ["all@example.com", "silent@example.com", "support@example.com"]
    assert "no email went to steady@example.com" in done.output


@pytest.mark.parametrize(
    ("send", "subject"),
    [
        pytest.param(lambda *rest: deliver_failure("merger.jsonl is gone", *rest), "The run failed", id="a failure"),
        pytest.param(
            lambda *rest: deliver(NIGHT, *rest, trouble="merger.jsonl is gone"), "could not be read", id="unreadable"
        ),
    ],
)
def test_bad_nights_reach_everyone_without_naming_others(send, subject, server, tmp_path, out):
    (tmp_path / "cacheleak.toml").write_text(RECIPIENTS)
    with server() as mailbox:
        send(load_settings({"email_only_on_change": True, "out": str(out)}, tmp_path / "cacheleak.toml"))
    assert subject in mailbox.messages["steady@example.com"]["Subject"]
    assert "merger" not in all_text(mailbox.messages["steady@example.com"])
    assert "merger.jsonl is gone" in all_text(mailbox.messages["all@example.com"])


def test_a_dry_run_needs_no_server_and_follows_the_quote_setting(cacheleak, out):
    (out / "email-7.eml").write_text("from an earlier run")
    assert cacheleak(*SEND, "--email-dry-run", "--quote", "none").exit_code == 0
    [path] = out.glob("*.eml")
    text = all_text(message_from_bytes(path.read_bytes(), policy=policy.default))
    assert "‹timestamp›" in text
    assert "refund policy" not in text


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(["send"], "nobody to email"), ([*SEND, "--out", "elsewhere"], "Run `cacheleak report` first")],
)
def test_wrong_use(arguments, reason, cacheleak):
    done = cacheleak(*arguments)
    assert done.exit_code == 2
    assert reason in done.stderr
