"""`cacheleak prune`: erases old prompt text."""

from datetime import UTC
from typing import TYPE_CHECKING

import click

from jobs.options import with_settings
from reports.quantities import counted, file_size

if TYPE_CHECKING:
    from pipeline.settings import Settings


@click.command()
@click.option("--before", metavar="DAY", required=True, help="The first UTC day to keep: YYYY-MM-DD or yesterday.")
@click.option("--dry-run", is_flag=True, help="Say what would be erased, and erase nothing.")
@with_settings("store")
def prune(before: str, dry_run: bool, settings: "Settings") -> None:
    """Erase the prompt text of earlier days from the store.

    Their counts and the history of results stay, and their logs are not ingested again. It is safe beside a running
    job.

    \b
    cacheleak prune --before 2027-01-01 --dry-run
    """
    from jobs.dates import start_of_day
    from jobs.stages import existing_store

    day = start_of_day(before, "--before", UTC).date()
    pruned = existing_store(settings).prune(day, dry_run)
    if not pruned.files and not pruned.results:
        click.echo(f"The store holds no prompt text from before {day}.")
        return
    click.echo(
        f"{'Would erase' if dry_run else 'Erased'} the prompt text of {counted(len(pruned.days), 'day')} before {day}:"
        f" {counted(pruned.files, 'file')} ({file_size(pruned.bytes)}),"
        f" and the quotations in {counted(pruned.results, 'result')}."
    )
