"""The stages that `run` shares with `ingest` and `analyze`: each calls the pipeline and says what it did."""

from collections.abc import Sequence
from concurrent.futures import Executor
from datetime import datetime
from zoneinfo import ZoneInfo

import click

from jobs.output import warn
from jobs.progress import progress_bars
from pipeline.errors import CacheleakError
from pipeline.ingest.run import ingest
from pipeline.ingest.summary import IngestSummary
from pipeline.result import Result
from pipeline.settings import Settings
from pipeline.store.store import Store
from pipeline.window import Window
from reports.quantities import counted, file_size

MOST_LISTED = 5
INSPECT = "`cacheleak inspect` says what a log holds and how it would be read."


def existing_store(settings: Settings) -> Store:
    store = Store(settings.store)
    if not store.commits:
        raise CacheleakError(f"There is no store at {settings.store}. Set --store, or run `cacheleak ingest` first.")
    return store


def ingest_logs(
    sources: Sequence[str], store: Store, window: Window, settings: Settings, executor: Executor | None
) -> IngestSummary:
    with progress_bars() as progress:
        summary = ingest(sources, store, settings, window, executor, progress)
    click.echo(_ingest_sentence(summary))
    _list_problems(summary)
    return summary


def ingest_trouble(summary: IngestSummary, sources: Sequence[str]) -> str | None:
    """What must end in exit 2, once whatever could be read has been reported."""
    if summary.too_many_unreadable:
        return f"{summary.too_many_unreadable.rstrip('.')}, which is over a tenth. {INSPECT}"
    if summary.found_requests:
        return None
    names = ["standard input" if source == "-" else source for source in sources]
    named = ", ".join(names[:MOST_LISTED]) + (", ..." if len(names) > MOST_LISTED else "")
    return f"Found no request in {named}. {INSPECT}"


def analyze_window(store: Store, window: Window, settings: Settings, executor: Executor | None) -> Result:
    """Windows that got late records go first, so that this one is compared with them and is the latest."""
    from pipeline.analysis.run import analyze

    for stale in store.stale_windows():
        if stale != window:
            with progress_bars() as progress:
                analyze(store, stale, settings, executor, progress)
            click.echo(f"Analysed the window {_span(stale, settings)} again, as it received late records.")
    with progress_bars() as progress:
        return analyze(store, window, settings, executor, progress)


def nothing_analysed(result: Result, store: Store, window: Window, settings: Settings) -> str | None:
    """Why the result is empty, and what to do. None if it is not."""
    if result.totals.requests:
        return None
    if failed := result.coverage.failed_requests:
        return f"Found no request that the provider served, only {counted(failed, 'failed call')}."
    days = store.days()
    if window == Window():
        finding = f"Found no request in the store {settings.store}."
    else:
        finding = f"Found no request {_span(window, settings)}."
    if settings.include or settings.exclude:
        return f"{finding} Check that --include and --exclude leave something in."
    if days:
        return f"{finding} The store has requests from {min(days)} to {max(days)}; check that the logs are arriving."
    if window == Window():
        return f"{finding} Read some logs into it with `cacheleak ingest`."
    return f"{finding} Check that the logs are arriving. Logs without times can be analysed only without a window."


def _ingest_sentence(summary: IngestSummary) -> str:
    if summary.files_unchanged and not summary.files_read:
        return f"Nothing new in {counted(summary.files_unchanged, 'file')}."
    sentence = (
        f"Read {counted(summary.calls, 'call')} from {counted(summary.files_read, 'file')}"
        f" ({file_size(summary.bytes_read)})"
    )
    if summary.files_unchanged:
        sentence += f"; nothing new in {counted(summary.files_unchanged, 'other file')}"
    if summary.late_records:
        sentence += f"; {summary.late_records:,} came after their window was analysed"
    return f"{sentence}."


def _list_problems(summary: IngestSummary) -> None:
    unreadable = {"record": summary.rejected_records, "file": summary.unreadable_files}
    if any(unreadable.values()):
        warn(f"Could not read {' and '.join(counted(n, noun) for noun, n in unreadable.items() if n)}:")
    for problem in summary.problems[:MOST_LISTED]:
        warn(f"  {problem.source}{f':{problem.line}' if problem.line else ''}: {problem.cause}")
    if skipped := summary.skipped_files:
        warn(f"Skipped {counted(len(skipped), 'file')} with no request log in {'it' if len(skipped) == 1 else 'them'}:")
        for name in skipped[:MOST_LISTED]:
            warn(f"  {name}")


def _span(window: Window, settings: Settings) -> str:
    def local(instant: datetime) -> str:
        return f"{instant.astimezone(ZoneInfo(settings.timezone)):%Y-%m-%d %H:%M}"

    sides = [f"{word} {local(side)}" for word, side in (("from", window.start), ("until", window.end)) if side]
    return " ".join([*sides, settings.timezone])
