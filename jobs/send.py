"""`cacheleak send`, and the mail of every run."""

import os
from typing import TYPE_CHECKING

import click

from jobs.options import EMAIL, with_settings
from jobs.output import say
from pipeline.errors import CacheleakError

if TYPE_CHECKING:
    from pipeline.result import Result
    from pipeline.settings import Settings
    from reports.mail.post import Post

DRY_RUN_SENDER = "cacheleak@localhost"


@click.command()
@with_settings("out", "timezone", "quote", *EMAIL)
def send(settings: "Settings") -> None:
    """Email the report in the report folder.

    The server is CACHELEAK_SMTP_URL and the sender CACHELEAK_EMAIL_FROM. The login, if there is one, is
    CACHELEAK_SMTP_USER and CACHELEAK_SMTP_PASSWORD.

    \b
    cacheleak send --email-to team@example.com --email-dry-run
    """
    from reports.write import read_report

    if not (settings.email_to or settings.recipients):
        raise CacheleakError(
            "There is nobody to email. Give --email-to ADDRESS, or add [[recipients]] to the settings."
        )
    deliver(read_report(settings.out_folder), settings)


def deliver(result: "Result", settings: "Settings", trouble: str | None = None) -> None:
    """`trouble` is why the run will fail although it has a report."""
    from jobs.report import as_shown
    from reports.write import PAGE

    try:
        if post := _post(settings):
            say(*post.send_report(as_shown(result, settings), settings.email_only_on_change, trouble))
    except CacheleakError as error:
        page = settings.out_folder / PAGE
        raise CacheleakError(f"{error}\nThe report is in {page}, and `cacheleak send` tries again.") from error


def deliver_failure(message: str, settings: "Settings") -> None:
    if post := _post(settings):
        say(*post.send_failure(message))


def _post(settings: "Settings") -> "Post | None":
    if not (settings.email_to or settings.recipients):
        return None
    from reports.mail.audiences import audiences, parse_addresses
    from reports.mail.post import Post
    from reports.mail.smtp import server_from

    readers = audiences(settings.email_to, [(entry.to, entry.agents) for entry in settings.recipients])
    server = None if settings.email_dry_run else server_from(settings.smtp_url, os.environ)
    if server and not settings.email_from:
        raise CacheleakError("The email has no sender. Set CACHELEAK_EMAIL_FROM.")
    return Post(readers, parse_addresses(settings.email_from or DRY_RUN_SENDER)[0], server, settings.out_folder)
