"""`cacheleak report`, and the last steps of every run."""

from typing import TYPE_CHECKING

import click

from jobs.failures import GATE_TRIPPED
from jobs.options import GATES, with_settings
from jobs.output import say, warn
from pipeline.errors import CacheleakError

if TYPE_CHECKING:
    from pipeline.result import Result
    from pipeline.settings import Settings
    from pipeline.store.store import Store


@click.command()
@with_settings("store", "out", "timezone", "quote", *GATES)
def report(settings: "Settings") -> None:
    """Render the latest analysis in the store.

    \b
    cacheleak report --out out
    """
    from jobs.stages import existing_store
    from pipeline.analysis.history import with_mutes

    store = existing_store(settings)
    result = store.latest_result()
    if result is None:
        raise CacheleakError("The store holds no analysis. Run `cacheleak analyze` first, or set --store.")
    result = with_mutes(result, settings.mute)
    publish(result, store, settings)
    if not result.totals.requests:
        raise CacheleakError("The latest analysis found no request. Check the logs and its window, then analyze again.")
    enforce_gates(result, settings)


def publish(result: "Result", store: "Store", settings: "Settings") -> None:
    """Writes the report folder and prints the ranking."""
    from pipeline.store.files import full_address
    from reports.digest import Digest
    from reports.terminal import summary
    from reports.write import PAGE, write_reports

    digest = Digest(as_shown(result, settings))
    # The page's commands name the store in full, since its reader does not know where the job ran.
    write_reports(digest, store.outcomes(result), settings.out_folder, full_address(settings.store))
    click.echo(f"{summary(digest)}\n")
    say(f"Report: {settings.out_folder / PAGE}")


def as_shown(result: "Result", settings: "Settings") -> "Result":
    from reports.digest import in_zone
    from reports.privacy import with_quotes

    return in_zone(with_quotes(result, settings.quote), settings.timezone)


def enforce_gates(result: "Result", settings: "Settings") -> None:
    from reports.gates import tripped

    if lines := tripped(result, settings.fail_over, settings.fail_under_hit_rate, settings.fail_on_new):
        for line in lines:
            warn(line)
        raise SystemExit(GATE_TRIPPED)


def withdraw(message: str, settings: "Settings") -> None:
    """After a failed run, so that the earlier report is not taken for this one's."""
    from reports.write import write_failure

    write_failure(message, settings.out_folder)
