"""`cacheleak analyze`: stored requests into a stored result."""

from typing import TYPE_CHECKING

import click

from jobs.options import ANALYSIS, WORK, with_settings, with_window
from pipeline.errors import CacheleakError

if TYPE_CHECKING:
    from pipeline.settings import Settings
    from pipeline.window import Window


@click.command()
@with_settings("store", "timezone", *ANALYSIS, *WORK)
@with_window
def analyze(settings: "Settings", window: "Window") -> None:
    """Find the leaks in the stored requests, and keep the result in the store for `report`.

    Earlier windows that have since received late records are analysed again first.

    \b
    cacheleak analyze --day yesterday
    """
    from jobs.stages import analyze_window, existing_store, nothing_analysed
    from pipeline.executors import open_executor
    from pipeline.formats.filters import require_stored_fields
    from reports.digest import Digest, in_zone
    from reports.terminal import summary

    require_stored_fields([*settings.include, *settings.exclude])
    store = existing_store(settings)
    with open_executor(settings.workers, settings.scheduler) as executor:
        result = analyze_window(store, window, settings, executor)
    if trouble := nothing_analysed(result, store, window, settings):
        raise CacheleakError(trouble)
    click.echo(summary(Digest(in_zone(result, settings.timezone))))
