"""`cacheleak run`: the nightly job."""

from typing import TYPE_CHECKING

import click

from jobs.failures import Stopped, describe, report_failure
from jobs.options import ANALYSIS, EMAIL, GATES, READING, WORK, sources_argument, with_settings, with_window
from jobs.output import say
from jobs.report import enforce_gates, publish, withdraw
from jobs.send import deliver, deliver_failure
from pipeline.errors import CacheleakError

if TYPE_CHECKING:
    from pipeline.result import Result
    from pipeline.settings import Settings
    from pipeline.window import Window


def announce_failure(error: BaseException, settings: "Settings") -> None:
    """Tells those who read the report folder or the email, since nobody reads cron's output."""
    for tell in (withdraw, deliver_failure):
        try:
            tell(describe(error), settings)
        except Exception as second_error:  # it must not hide the first
            report_failure(second_error)


@click.command()
@sources_argument
@with_settings("store", "out", "timezone", *READING, *ANALYSIS, *EMAIL, *GATES, *WORK, on_failure=announce_failure)
@with_window
def run(sources: tuple[str, ...], settings: "Settings", window: "Window") -> None:
    """Read the logs, find the leaks, write the report and email it.

    A SOURCE is a file, a folder, a glob, - for standard input, or an s3://, gs:// or az:// address. Exits 1 if a
    --fail-* gate trips. Exits 2 on a failure, if there is no request, or if over a tenth of the logs is unreadable.

    \b
    cacheleak run logs/
    cacheleak run s3://bucket/logs --day yesterday --email-to team@example.com
    """
    try:
        result, trouble = _write_report(sources, window, settings)
    except BaseException as error:
        # Whoever pressed Ctrl-C knows already.
        if isinstance(error, Stopped) or not isinstance(error, KeyboardInterrupt):
            announce_failure(error, settings)
        raise

    try:
        # An empty result is mailed as that, and needs no warning that it is incomplete.
        deliver(result, settings, trouble if result.totals.requests else None)
    except CacheleakError:
        if trouble:
            report_failure(CacheleakError(trouble))
        raise
    if trouble:
        raise CacheleakError(trouble)
    enforce_gates(result, settings)


def _write_report(sources: tuple[str, ...], window: "Window", settings: "Settings") -> tuple["Result", str | None]:
    """Gives the result, and the trouble for which the run has failed although there is a report."""
    from jobs.stages import analyze_window, ingest_logs, ingest_trouble, nothing_analysed
    from pipeline.executors import open_executor
    from pipeline.store.store import Store

    store = Store(settings.store)
    with open_executor(settings.workers, settings.scheduler) as executor:
        summary = ingest_logs(sources, store, window, settings, executor)
        trouble = ingest_trouble(summary, sources)
        if not (summary.found_requests or window.start or window.end):
            # A report on what the store held before would pass for a report on these logs.
            raise CacheleakError(trouble)
        result = analyze_window(store, window, settings, executor)
    if not (window.start or window.end or summary.files_unchanged) and result.totals.requests > summary.calls:
        say(f"The report also covers earlier logs in {settings.store}. To leave them out, set --day or --store.")
    publish(result, store, settings)
    if summary.too_many_unreadable:
        return result, trouble
    return result, nothing_analysed(result, store, window, settings) or trouble
