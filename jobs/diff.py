"""`cacheleak diff`: where two runs first differ."""

import json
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
@click.option(
    "--runs", "numbers", type=click.IntRange(0), nargs=2, default=(0, 1), metavar="I J", help="Of FILE, from 0. [0 1]"
)
@json_option
@click.option("--markdown", is_flag=True, help="Put the diff in a fence, for a pull request.")
@with_settings("store")
def diff(
    first: str, second: str | None, numbers: tuple[int, int], as_json: bool, markdown: bool, settings: "Settings"
) -> None:
    """Show the first differing character and a unified diff, with invisible differences made visible.

    It compares the first two runs of FILE, or two stored requests, each named by its call_key or request_id.

    \b
    cacheleak diff runs.jsonl
    cacheleak diff msg_01A msg_01B --store .cacheleak
    """
    found = _of_file(first, numbers, settings) if second is None else _of_store(first, second, settings)
    if as_json:
        click.echo(json.dumps(found._asdict()))
    elif not found.unified_diff:
        pair = "Runs {} and {}".format(*numbers) if second is None else "The requests"
        click.echo(f"{pair} are the same, as far as the cache is concerned.")
    elif markdown:
        click.echo(f"```diff\n# {_first_difference(found)}\n{found.unified_diff}```")
    else:
        click.echo(f"{_first_difference(found)}\n{found.unified_diff}", nl=False)


def _first_difference(found: "MessageDiff") -> str:
    from pipeline.desk.parting import Spot

    if found.path is None:
        return "The text is the same as far as the shorter run goes."
    characters = ": {} against {}".format(*found.characters) if found.characters else ""
    return printable(f"First difference: {Spot(found.message_index, found.path, found.offset)}{characters}.")


def _of_file(file: str, numbers: tuple[int, int], settings: "Settings") -> "MessageDiff":
    from pipeline.desk.diff import diff_runs

    chosen, count = {}, 0
    for count, run in enumerate(runs_of(file, settings), 1):  # to its end, so that a malformed file never passes
        if count - 1 in numbers:
            chosen[count - 1] = run
    a, b = numbers
    if count <= max(a, b):
        held = "only one run, and a diff needs two" if count == 1 else f"runs 0 to {count - 1:,} only"
        raise CacheleakError(f"{file} holds {held}.")
    return diff_runs(chosen[a], chosen[b], (f"run {a}", f"run {b}"))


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
