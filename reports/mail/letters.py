"""What each email says, and whether there is anything to say."""

from collections.abc import Sequence
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import localtime, make_msgid
from typing import NamedTuple

import css_inline

from reports import overview, trust, wording
from reports.digest import Digest
from reports.escaping import label, printable
from reports.headline import failure_headline, previous_night
from reports.rendering import render
from reports.terminal import summary

TEXT_WIDTH = 78
NOTABLE_RISE = 0.05  # of the unexplained loss, as a share of input spend


class Letter(NamedTuple):
    subject: str
    text: str
    html: str
    page: bytes | None = None
    page_name: str = ""


def is_news(digest: Digest) -> bool:
    """Unexplained misses are no finding, so a jump in them counts too."""
    result = digest.result
    totals, before = result.totals, previous_night(result)
    if totals.input_tokens is None or digest.alerts:
        return True
    if result.fixed or any(overview.unmuted(result, ["new", "worse", "better"])):
        return True
    share_before = before.unexplained_usd / before.input_cost_usd if before and before.input_cost_usd else 0.0
    return (totals.unexplained_usd or 0.0) > (share_before + NOTABLE_RISE) * (totals.input_cost_usd or 0.0)


def report_letter(digest: Digest, page: bytes, agents: Sequence[str] = ()) -> Letter:
    result = digest.result
    html = _inlined(headline=digest.headline, digest=digest, agents=agents)
    text = summary(digest, len(digest.actions), TEXT_WIDTH)
    subject = f"{_tag(agents)} {_news(digest)} ({wording.period(result.window, brief=True)})"
    if not result.totals.requests:
        return Letter(subject, text, html)
    text += f"\n\n{trust.agreement_line(result)}\nThe full report is attached."
    day = f"-{result.window.start:%Y-%m-%d}" if result.window.start else ""
    return Letter(subject, text, html, page, f"cacheleak{day}.html")


def failure_letter(message: str, agents: Sequence[str] = ()) -> Letter:
    """The message can name other teams' files, so recipients by agent are not given it."""
    opening = failure_headline()
    cause = "" if agents else printable(message[:4000], keep="\n")
    text = "\n\n".join(filter(None, (f"{opening.lead}. {opening.detail}", cause)))
    html = _inlined(headline=opening, digest=None, agents=agents, cause=cause)
    return Letter(f"{_tag(agents)} The run failed: no report was made", text, html)


def _news(digest: Digest) -> str:
    figure, changes = digest.headline.figure, digest.changes
    news = f"{figure.replace('≈', 'About ')} lost" if figure else digest.headline.title
    if digest.alerts and digest.result.totals.requests:
        return f"{digest.alerts[0].title}: {f'{news[0].lower()}{news[1:]} in the rest' if figure else 'check the logs'}"
    news += f", {digest.direction}" if digest.direction else ""
    return f"{news}: {changes.tally}" if changes and changes.counts else news


def _tag(agents: Sequence[str]) -> str:
    return f"[cacheleak {label(', '.join(agents), 40)}]" if agents else "[cacheleak]"


def _inlined(**values: object) -> str:
    return css_inline.inline(render("email.html", **values), link_tags="remove")


def as_message(letter: Letter, sender: Address, to: Sequence[Address]) -> EmailMessage:
    message = EmailMessage(SMTP.clone(refold_source="none"))
    # The policy's own folding moves a subject of 70 to 77 characters to a second line, where it gains a space.
    message.set_raw("Subject", Header(letter.subject, header_name="Subject").encode())
    message["From"] = sender
    message["To"] = to
    message["Date"] = localtime()
    message["Message-ID"] = make_msgid(domain=sender.domain.encode("idna").decode())
    message["Auto-Submitted"] = "auto-generated"  # asks for no out-of-office replies
    message.set_content(letter.text + "\n", cte="quoted-printable")
    message.add_alternative(letter.html, subtype="html", cte="quoted-printable")
    if letter.page:
        message.add_attachment(letter.page, "text", "html", filename=letter.page_name, params={"charset": "utf-8"})
    return message
