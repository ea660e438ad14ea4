import re
from email import message_from_bytes, policy

import pytest

from pipeline.analysis.history import compare_with_history
from reports.digest import Digest
from reports.mail.audiences import parse_addresses
from reports.mail.letters import as_message, is_news, report_letter
from tests.reports.results import finding, group, many_groups, odd_result, result

[ADDRESS] = parse_addresses("team@example.com")
LEAKING = group(findings=[finding(10)])


def second_night(before, now):
    return compare_with_history(result(*now), [result(*before, day=-1)])


def received(night):
    message = as_message(report_letter(Digest(night), b"<p>page</p>"), ADDRESS, [ADDRESS])
    return message_from_bytes(message.as_bytes(), policy=policy.default)


@pytest.mark.parametrize(
    ("before", "now", "subject", "news"),
    [
        pytest.param([], [LEAKING], "$10.00 lost", True, id="a first night"),
        pytest.param([group()], [LEAKING], "$10.00 lost, up from $0.00: 1 new", True, id="new"),
        pytest.param([LEAKING], [LEAKING], "$10.00 lost, steady", False, id="ongoing"),
        pytest.param([LEAKING], [group()], "No cache leaks found, down from $10.00: 1 fixed", True, id="fixed"),
        pytest.param([group()], [group()], "No cache leaks found", False, id="healthy"),
        pytest.param([group()], [group(unexplained=8)], "$8.00 lost, up from $0.00", True, id="unexplained"),
        pytest.param(
            [LEAKING], [group("other")], "No cache leaks found, down from $10.00: 1 unseen", False, id="an idle route"
        ),
        pytest.param([LEAKING], [], "No requests were logged", True, id="no logs"),
        pytest.param([group()], [group(requests=100)], "Request volume fell 90%: check the logs", True, id="a drop"),
        pytest.param(
            [LEAKING],
            [group(findings=[finding(1, requests=90)], requests=100)],
            "Request volume fell 90%: $1.00 lost in the rest",
            True,
            id="a drop is no improvement",
        ),
    ],
)
def test_subject_and_whether_it_is_news(before, now, subject, news):
    night = second_night(before, now)
    assert received(night)["Subject"] == f"[cacheleak] {subject} (2 Jan)"
    assert is_news(Digest(night)) == news


def test_the_body_shows_the_guilty_slot_in_its_text():
    html = received(result(LEAKING)).get_body(("html",)).get_content()
    shown = re.sub("<[^>]*>", "", html.replace("<br>", "|"))
    assert "Current time: ‹timestamp›|Follow the refund policy below." in shown


def test_a_muted_finding_is_no_news():
    night = second_night([group()], [LEAKING])
    night.groups[0].findings[0].muted_reason = "known"
    assert not is_news(Digest(night))


@pytest.mark.parametrize(
    "night",
    [
        pytest.param(lambda: second_night(many_groups(40), many_groups(2000)), id="many groups"),
        pytest.param(lambda: second_night(many_groups(40, "𠮷" * 900), many_groups(99, "𠮷" * 900)), id="long labels"),
        pytest.param(lambda: odd_result("𠮷&" * 9000), id="long text"),
        pytest.param(odd_result, id="markup in labels"),
    ],
)
def test_the_body_is_small_and_plain(night):
    message = received(night())
    body, attachment = message.iter_parts()
    text, html = body.iter_parts()
    assert len(body.as_bytes()) < 100_000
    assert "lost to prompt-cache misses" in text.get_content()
    assert not re.search(r"<(script|svg|img|style|link)|display: ?(flex|grid)", html.get_content())
    assert (attachment.get_filename(), attachment.get_content()) == ("cacheleak-2027-01-02.html", "<p>page</p>")
    assert message["Bcc"] is None
