"""`cacheleak report`, and the last steps of every run."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from jobs.failures import GATE_TRIPPED
from jobs.options import GATES, with_settings
from pipeline.errors import CacheleakError

if TYPE_CHECKING:
    import polars as pl

    from pipeline.result import Result
    from pipeline.settings import Settings


@click.command()
@with_settings("store", "out", "timezone", "quote", *GATES)
def report(settings: "Settings") -> None:
    """Render the latest analysis in the store.

    Example: cacheleak report --out out
    """
    from jobs.stages import existing_store

    store = existing_store(settings)
    result = store.latest_result()
    if result is None:
        raise CacheleakError("The store holds no analysis. Run `cacheleak analyze` first, or set --store.")
    publish(result, store.outcomes(result), Path(settings.out), settings)
    if not result.totals.requests:
        raise CacheleakError("The latest analysis found no request. Check the logs and its window, then analyze again.")
    if lines := tripped_gates(result, settings):
        click.echo("\n".join(lines), err=True)
        raise click.exceptions.Exit(GATE_TRIPPED)


def publish(result: "Result", outcomes: "pl.LazyFrame", out: Path, settings: "Settings") -> None:
    """Writes the report folder and prints the ranking."""
    from reports.privacy import with_quotes
    from reports.terminal import printable, summary
    from reports.write import PAGE, in_zone, write_reports

    result = with_quotes(result, settings.quote)
    write_reports(result, outcomes, out, settings.store, settings.timezone)
    click.echo(f"{summary(in_zone(result, settings.timezone))}\n\nReport: {printable(str(out / PAGE))}")


def tripped_gates(result: "Result", settings: "Settings") -> list[str]:
    from reports.gates import tripped

    return tripped(result, settings.fail_over, settings.fail_under_hit_rate, settings.fail_on_new)


def withdraw(message: str, out: Path, settings: "Settings") -> None:
    """After a failed run, so that the earlier report is not taken for this one's."""
    from reports.write import write_failure

    write_failure(message, out)
