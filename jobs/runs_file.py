"""The FILE of runs that `check`, `diff` and `hash` take."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pipeline.desk.runs import Run
    from pipeline.settings import Settings

file_argument = click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def runs_of(file: str, settings: "Settings", *, lone_message: bool = False) -> Iterator["Run"]:
    from pipeline.desk.runs import read_runs

    with click.open_file(file, "rb") as stream:
        name = "standard input" if file == "-" else file
        yield from read_runs(stream, name, settings, lone_message=lone_message)  # type: ignore[arg-type]
