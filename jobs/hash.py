"""`cacheleak hash`: each message's canonical hash."""

import json
from typing import TYPE_CHECKING

import click

from jobs.options import with_settings
from jobs.runs_file import file_argument, json_option, runs_of

if TYPE_CHECKING:
    from pipeline.settings import Settings


@click.command("hash")
@file_argument
@json_option
@with_settings()
def hash(file: str, as_json: bool, settings: "Settings") -> None:
    """Print the canonical hash of each message of each run in FILE.

    It is the same for every spelling of one message, and is what the nightly run compares.

    \b
    cacheleak hash runs.jsonl
    """
    from pipeline.desk.hashes import hash_runs

    hashes = hash_runs(runs_of(file, settings, lone_message=True))
    if as_json:
        click.echo(json.dumps([found._asdict() for found in hashes]))
        return
    rows = (f"{run:<5}{'-' if index is None else index:<9}{role:<11}{value}" for run, index, role, value in hashes)
    click.echo("\n".join(["run  message  role       hash", *rows]))
