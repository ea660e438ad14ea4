import html
import re
import shlex
from pathlib import Path

import pytest

from tests.end_to_end.traffic import LOSS_A_MISS_USD, calls, night, report, write_log
from tests.reports.mail.server import all_text, mail_server

NIGHTLY = ("--email-to", "team@example.com", "--email-only-on-change", "--fail-on-new")


def test_a_week_of_nightly_runs(cacheleak, monkeypatch, tmp_path):
    # The support agent's calls, whether it leaks, and the billing agent's calls.
    nights = [(20, False, 60), (20, True, 60), (40, True, 60), (0, True, 60), (20, True, 60), (20, False, 60)]
    nights += [(5, False, 5), (0, False, 0)]
    seen = []
    with mail_server(monkeypatch, tmp_path) as mailbox:
        for number, (count, leaking, others) in enumerate(nights, 1):
            day = f"2026-12-{number:02}"
            records = calls("support", count, leaking=leaking, start=f"{day}T10:00:00Z")
            write_log(f"logs/{day}.jsonl", records + calls("billing", others, leaking=False, start=f"{day}T10:00:00Z"))
            code = cacheleak("run", "logs", "--day", day, *NIGHTLY).exit_code
            statuses = [finding["status"] for group in report()["groups"] for finding in group["findings"]]
            gone = [kind for kind in ("fixed", "unseen") for _ in report()[kind]]
            message = mailbox.messages.pop("team@example.com", None)
            seen.append((code, statuses + gone, message and message["Subject"]))
    assert seen == [
        (0, [], None),
        (1, ["new"], "[cacheleak] $0.26 lost, up from $0.00: 1 new (2 Dec)"),
        (0, ["ongoing"], None),
        (0, ["unseen"], None),
        (0, ["ongoing"], None),
        (0, ["fixed"], "[cacheleak] No cache leaks found, down from $0.26: 1 fixed (6 Dec)"),
        (0, [], "[cacheleak] Request volume fell 88%: check the logs (7 Dec)"),
        (2, [], "[cacheleak] No requests were logged (8 Dec)"),
    ]
    assert len(report()["trend"]) == 8
    assert report()["recovered_usd"] == pytest.approx(19 * LOSS_A_MISS_USD * 25 / 20, rel=0.05)


def test_a_muted_finding_counts_but_is_no_news(cacheleak):
    write_log("logs/a.jsonl", night())
    Path("cacheleak.toml").write_text('[[mute]]\nagent = "support"\nreason = "Next sprint"\nuntil = 2027-01-03\n')
    done = cacheleak("run", "logs", "--day", "2027-01-03", *NIGHTLY, "--email-dry-run")
    assert (done.exit_code, list(Path("out").glob("*.eml"))) == (0, [])
    assert "Next sprint" in Path("out/report.html").read_text("utf-8")
    assert cacheleak("report", "--fail-over", "0.1").exit_code == 1


def test_a_mute_takes_effect_without_a_new_analysis(cacheleak):
    cacheleak("run", write_log("night.jsonl", night()))
    codes = []
    for until in ("2027-01-03", "2027-01-02"):
        Path("cacheleak.toml").write_text(f'[[mute]]\ncause = "timestamp"\nreason = "Known"\nuntil = {until}\n')
        codes.append(cacheleak("report", "--fail-on-new").exit_code)
    assert codes == [0, 1]


def test_the_report_folder_can_be_under_the_home_folder(cacheleak, tmp_path):
    Path("cacheleak.toml").write_text('out = "~/reports"\n')
    cacheleak("run", write_log("night.jsonl", night()), env={"HOME": str(tmp_path / "home")})
    assert report("home/reports")["totals"]["requests"] == 40


def test_a_stricter_quote_setting_holds_in_every_output(cacheleak, monkeypatch, tmp_path):
    write_log("logs/a.jsonl", night())
    cacheleak("run", "logs", "--quote", "values")
    assert "refunds of class" in Path("out/report.html").read_text("utf-8")
    shown = cacheleak("report", "--quote", "none").output
    with mail_server(monkeypatch, tmp_path) as mailbox:
        cacheleak("send", "--email-to", "team@example.com")
    files = [path.read_text("utf-8", errors="replace") for path in Path("out").iterdir()]
    for text in (shown, all_text(mailbox.messages["team@example.com"]), *files):
        assert "refunds of class" not in text
        assert "parcel" not in text


def test_the_commands_on_a_card_work_from_any_folder(cacheleak, monkeypatch):
    write_log("logs/a.jsonl", night())
    cacheleak("run", "logs", "--store", "kept here")
    commands = re.findall(r"<code>cacheleak (.*?)</code>", Path("out/report.html").read_text("utf-8"))
    monkeypatch.chdir("logs")
    outputs = [cacheleak(*shlex.split(html.unescape(command))) for command in commands]
    assert [done.exit_code for done in outputs] == [0, 0]
    assert all("2027-01-03T10:" in done.output for done in outputs)


def test_report_needs_an_analysis(cacheleak):
    cacheleak("ingest", write_log("logs/a.jsonl", night()))
    done = cacheleak("report")
    assert done.exit_code == 2
    assert "Run `cacheleak analyze` first" in done.stderr
