"""`cacheleak diff`: where two runs first differ."""

import json
from itertools import islice
from typing import TYPE_CHECKING

import click

from jobs.options import with_settings
from jobs.runs_file import json_option, runs_of
from pipeline.errors import CacheleakError
from reports.escaping import printable

if TYPE_CHECKING:
    from pipeline.desk.diff import MessageDiff
    from pipeline.settings import Settings


@click.command()
@click.argument("first", metavar="FILE|ID", type=click.Path(readable=False, allow_dash=True))
@click.argument("second", metavar="[ID]", required=False)
@json_option
@click.option("--markdown", is_flag=True, help="Put the diff in a fence, for a pull request.")
@with_settings("store")
def diff(first: str, second: str | None, as_json: bool, markdown: bool, settings: "Settings") -> None:
    """Show the first differing character and a unified diff, with invisible differences made visible.

    It compares the first two runs of FILE, or two stored requests, each named by its call_key or request_id.

    \b
    cacheleak diff runs.jsonl
    cacheleak diff msg_01A msg_01B --store .cacheleak
    """
    found = _of_file(first, settings) if second is None else _of_store(first, second, settings)
    if as_json:
        click.echo(json.dumps(found._asdict()))
    elif not found.unified_diff:
        click.echo("The runs are the same, as far as the cache is concerned.")
    elif markdown:
        click.echo(f"```diff\n# {first_difference(found)}\n{found.unified_diff}```")
    else:
        click.echo(f"{first_difference(found)}\n{found.unified_diff}", nl=False)


def first_difference(found: "MessageDiff") -> str:
    if found.path is None:
        return "The text is the same as far as the shorter run goes."
    place = "the tools" if found.message_index is None else f"message {found.message_index}"
    place += "" if found.offset is None else f", character {found.offset}"
    characters = ": {} against {}".format(*found.characters) if found.characters else ""
    return printable(f"First difference: {place} ({found.path}){characters}.")


def _of_file(file: str, settings: "Settings") -> "MessageDiff":
    from pipeline.desk.diff import diff_runs

    runs = list(islice(runs_of(file, settings), 2))
    if len(runs) < 2:
        raise CacheleakError(f"{file} holds only one run, and a diff needs two.")
    return diff_runs(runs[0], runs[1])


def _of_store(first: str, second: str, settings: "Settings") -> "MessageDiff":
    from pipeline.desk.diff import diff_runs
    from pipeline.desk.stored import find_request, stored_run
    from pipeline.store.store import Store

    store = Store(settings.store)
    a, b = (stored_run(store, find_request(store, name)) for name in (first, second))
    for name, run in ((first, a), (second, b)):
        if not run.has_text:
            raise CacheleakError(
                f"The text of {name} has been pruned. `cacheleak explain` still says where it differs."
            )
    return diff_runs(a, b, (first, second))
