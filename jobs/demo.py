"""`cacheleak demo`: the whole job on made-up traffic."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from jobs.progress import progress_bars


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out/demo",
    metavar="FOLDER",
    help="The folder for the report, the made-up logs and their store. [out/demo]",
)
def demo(out: Path) -> None:
    """Write a report on a made-up insurer's traffic: nine routes on four providers, some of them leaking.

    It ignores your settings, keeps to a store of its own and sends no email.

    \b
    cacheleak demo
    """
    from jobs.report import publish
    from pipeline.demo.nights import analyze_demo
    from pipeline.settings import Settings
    from pipeline.store.store import Store

    logs, address = out / "demo-logs", out / "demo-store"
    for earlier in (logs, address):
        if earlier.exists():
            shutil.rmtree(earlier)
    store = Store(str(address))
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    with progress_bars() as progress:
        result = analyze_demo(yesterday, logs, store, progress)
    click.echo(f"This traffic is made up. Its logs are in {logs}.\n")
    publish(result, store, Settings(store=str(address), out=str(out)))
