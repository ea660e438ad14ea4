"""`cacheleak check`: the stable prefix of a few runs."""

import json
from typing import TYPE_CHECKING

import click

from jobs.options import with_settings
from jobs.runs_file import file_argument, json_option, runs_of
from reports.escaping import printable
from reports.quantities import counted

if TYPE_CHECKING:
    from pipeline.settings import Settings


@click.command()
@file_argument
@click.option("--threshold", type=click.IntRange(0), metavar="TOKENS", help="[the model's minimum, or else 1024]")
@json_option
@with_settings()
def check(file: str, threshold: int | None, as_json: bool, settings: "Settings") -> None:
    """Measure the longest prefix that all the runs in FILE share, and say what ends it.

    FILE has one run a line: a list of messages, a request body or a log record. Exits 1 if the prefix is below the
    threshold.

    \b
    cacheleak check runs.jsonl --threshold 2048
    """
    from pipeline.desk.check import check_runs

    prefix = check_runs(runs_of(file, settings), threshold, settings.rules)
    if as_json:
        click.echo(json.dumps(prefix._asdict()))
    else:
        click.echo(
            f"{'PASS' if prefix.passed else 'BELOW'}: {prefix.runs:,} runs share"
            f" {counted(prefix.stable_messages, 'message')}, about {counted(prefix.stable_tokens, 'token')}"
            f" (threshold {prefix.threshold:,}).\nReason: {printable(prefix.reason)}\nAdvice: {prefix.fix}"
        )
    if not prefix.passed:
        raise SystemExit(1)
