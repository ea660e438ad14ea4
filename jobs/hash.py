"""`cacheleak hash`: each message's canonical hash."""

import json
from itertools import islice
from typing import TYPE_CHECKING

import click

from jobs.options import with_settings
from jobs.runs_file import file_argument, json_option, runs_of

if TYPE_CHECKING:
    from pipeline.settings import Settings

_RUNS_AT_ONCE = 200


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
    from pipeline.desk.hashes import MessageHash, hash_runs

    runs = runs_of(file, settings, lone_message=True)
    hashes: list[MessageHash] = []
    while batch := list(islice(runs, _RUNS_AT_ONCE)):
        hashes += hash_runs(batch, hashes[-1].run + 1 if hashes else 0)
    if as_json:
        click.echo(json.dumps([found._asdict() for found in hashes]))
        return
    rows = (f"{run:<5}{'-' if index is None else index:<9}{role:<11}{value}" for run, index, role, value in hashes)
    click.echo("\n".join(["run  message  role       hash", *rows]))
