"""Decides what each audience is sent, and sends it or writes it down."""

from collections.abc import Sequence
from email.headerregistry import Address
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import CacheleakError
from pipeline.result import Result
from reports.digest import Digest
from reports.escaping import printable
from reports.files import replace_file
from reports.headline import UNREAD_LOGS, Alert, alerts
from reports.mail.audiences import Audience, narrowed
from reports.mail.letters import Letter, as_message, failure_letter, is_news, report_letter
from reports.mail.smtp import Server, send_all
from reports.page import render_page
from reports.write import EMAILS, REQUESTS, read_store_address


class Post(NamedTuple):
    """Each method gives lines that say what was done, or raises CacheleakError once all else is sent."""

    audiences: Sequence[Audience]
    sender: Address
    server: Server | None  # None: a dry run
    out: Path

    def send_report(self, result: Result, only_on_change: bool = False, trouble: str | None = None) -> list[str]:
        unread = any(alert.title == UNREAD_LOGS for alert in alerts(result))
        store = read_store_address(self.out)
        letters, skipped = [], []
        for audience in self.audiences:
            if audience.agents:
                part = narrowed(result, audience.agents, self.out / REQUESTS)
                extra = [Alert(UNREAD_LOGS, "These figures may be incomplete.")] if trouble or unread else []
            else:
                part = result
                extra = [Alert(UNREAD_LOGS, printable(trouble[:1000], keep="\n"))] if trouble and not unread else []
            digest = Digest(part, extra)
            if only_on_change and not is_news(digest):
                skipped.append(f"Nothing changed, so no email went to {_names(audience)}.")
            else:
                page = render_page(digest, store, audience.agents).encode()
                letters.append((audience, report_letter(digest, page, audience.agents)))
        return [*skipped, *self._dispatch(letters)]

    def send_failure(self, message: str) -> list[str]:
        return self._dispatch([(audience, failure_letter(message, audience.agents)) for audience in self.audiences])

    def _dispatch(self, letters: Sequence[tuple[Audience, Letter]]) -> list[str]:
        messages = [as_message(letter, self.sender, audience.to) for audience, letter in letters]
        if self.server:
            if failures := send_all(self.server, messages):
                raise CacheleakError("\n".join(f"The email was not sent to {failure}" for failure in failures))
            return [f"Emailed {_names(audience)}." for audience, _ in letters]
        self.out.mkdir(parents=True, exist_ok=True)
        for earlier in (path for pattern in EMAILS for path in self.out.glob(pattern)):
            earlier.unlink()
        lines = []
        for number, ((audience, _), message) in enumerate(zip(letters, messages, strict=True), 1):
            path = self.out / ("email.eml" if number == 1 else f"email-{number}.eml")
            replace_file(path, message.as_bytes())
            lines.append(f"Dry run: wrote the email for {_names(audience)} to {path}.")
        return lines


def _names(audience: Audience) -> str:
    return ", ".join(address.addr_spec for address in audience.to)
