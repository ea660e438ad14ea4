"""Erasing the prompt text of earlier days. Hashes, lengths, checkpoints and figures stay."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from pipeline.store.commits import UNDATED
from pipeline.store.files import UNFINISHED, Entry
from pipeline.store.folder import StoreFolder
from pipeline.store.results import Results

# An unfinished file younger than this may be one that a running job is about to put in place.
ABANDONED_AFTER = timedelta(hours=1)


class Pruned(NamedTuple):
    days: list[date]
    files: int
    bytes: int
    results: int  # saved results that quoted prompts


def prune(folder: StoreFolder, before: date, dry_run: bool) -> Pruned:
    """Goes by the files that are there and not by commits, so that what a crashed run left is erased too."""
    cutoff = datetime(before.year, before.month, before.day, tzinfo=UTC)
    days = [entry.name for entry in folder.listing("days") if entry.name < str(before) or entry.name == UNDATED]
    texts = {
        entry: day
        for day in days
        for entry in folder.listing(f"days/{day}/texts")
        # Calls with no time are as old as their ingest.
        if (day != UNDATED or _modified(entry) < cutoff) and (UNFINISHED not in entry.name or _is_abandoned(entry))
    }
    abandoned = [entry for entry in folder.listing("results") if UNFINISHED in entry.name and _is_abandoned(entry)]
    if not dry_run:
        with folder.failing_to("prune"):
            list(folder.files.map(folder.files.delete, [entry.address for entry in (*texts, *abandoned)]))
    return Pruned(
        days=sorted({date.fromisoformat(day) for day in texts.values() if day != UNDATED}),
        files=len(texts),
        bytes=sum(entry.size for entry in texts),
        results=_erase_quotes(Results(folder), cutoff, dry_run),
    )


def _erase_quotes(results: Results, cutoff: datetime, dry_run: bool) -> int:
    windows = set()
    for file in results.all():
        if (file.window.start or file.saved) >= cutoff:
            continue
        saved = results.load(file)
        quoting = [finding for group in saved.result.groups for finding in group.findings if finding.template]
        for finding in quoting:
            finding.template = []
            windows.add(file.window)
        if quoting and not dry_run:
            results.save_pruned(file, saved)
    return len(windows)


def _modified(entry: Entry) -> datetime:
    return datetime.fromtimestamp(entry.modified_ns / 1e9, UTC)


def _is_abandoned(entry: Entry) -> bool:
    return datetime.now(UTC) - _modified(entry) > ABANDONED_AFTER
