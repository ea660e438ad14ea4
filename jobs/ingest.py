"""`cacheleak ingest`: logs into the store."""

from typing import TYPE_CHECKING

import click

from jobs.options import READING, WORK, sources_argument, with_settings, with_window
from pipeline.errors import CacheleakError

if TYPE_CHECKING:
    from pipeline.settings import Settings
    from pipeline.window import Window


@click.command()
@sources_argument
@with_settings("store", "timezone", *READING, "include", "exclude", *WORK)
@with_window
def ingest(sources: tuple[str, ...], settings: "Settings", window: "Window") -> None:
    """Read request logs into the store. What is already there is not read or counted again.

    A SOURCE is a file, a folder, a glob, - for standard input, or an s3://, gs:// or az:// address. A window only
    skips date folders that are far from it.

    \b
    cacheleak ingest logs/ --store .cacheleak
    """
    from jobs.stages import ingest_logs, ingest_trouble
    from pipeline.executors import open_executor
    from pipeline.store.store import Store

    with open_executor(settings.workers, settings.scheduler) as executor:
        summary = ingest_logs(sources, Store(settings.store), window, settings, executor)
    if trouble := ingest_trouble(summary, sources):
        raise CacheleakError(trouble)
