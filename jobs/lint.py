"""`cacheleak lint`: cache-breaking patterns in prompts and code."""

import json
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jobs.output import warn
from pipeline.lint.rules import RULES
from reports.escaping import printable
from reports.quantities import counted

if TYPE_CHECKING:
    from pipeline.lint.hits import Hit


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the hits as JSON.")
@click.option("--github", is_flag=True, help="Print GitHub annotations. [on in GitHub Actions]")
@click.option("--model", metavar="NAME", help="The model, for token estimates and prices.")
@click.option("--calls-per-day", type=click.FloatRange(0), metavar="N", help="Price each hit; needs --model.")
@click.option("--ignore", type=click.Choice(list(RULES)), metavar="RULE", multiple=True, help="Repeatable.")
@click.option("--min-tokens", type=click.IntRange(0), default=0, metavar="N", help="Leave out hits that cost fewer.")
@click.option("--detect", is_flag=True, help="Skip named files that hold no prompt, as in a folder. For hooks.")
def lint(
    paths: tuple[Path, ...],
    as_json: bool,
    github: bool,
    model: str | None,
    calls_per_day: float | None,
    ignore: tuple[str, ...],
    min_tokens: int,
    detect: bool,
) -> None:
    """Find what would break the cache in prompts, templates, and the Python and JavaScript that builds them.

    Exits 1 if it finds something. The comment `cacheleak: ignore[RULE]` silences a line.

    \b
    cacheleak lint prompts/ src/ --model claude-sonnet-4-5 --calls-per-day 20000
    """
    from pipeline.executors import open_executor
    from pipeline.lint.run import lint_paths

    if calls_per_day is not None and not (model and math.isfinite(calls_per_day)):
        raise click.UsageError("--calls-per-day takes a number, and needs --model to find the price.")
    # A hook is given a few files at a time, by a program that runs several hooks at once.
    with open_executor(None if any(path.is_dir() for path in paths) else 1) as executor:
        report = lint_paths(paths, model, detect=detect, executor=executor)
    hits = [
        hit for hit in report.hits if hit.rule not in ignore and (hit.tokens_after >= min_tokens or hit.more_follows)
    ]
    if hits and model and calls_per_day is not None:
        hits = _with_prices(hits, model, calls_per_day)

    if as_json:
        click.echo(json.dumps([hit._asdict() for hit in hits], indent=2))
    else:
        lines = [_line(hit) for hit in hits]
        if github or os.environ.get("GITHUB_ACTIONS") == "true":
            lines = [_annotation(hit) for hit in hits] if github else [*lines, *map(_annotation, hits)]
        click.echo("\n".join([*lines, f"{counted(len(hits), 'hit')} in {counted(report.files, 'file')}."]))
    for complaint in report.complaints():
        warn(f"{'Error' if report.failed else 'Warning'}: {complaint}")
    if report.failed or hits:
        raise SystemExit(2 if report.failed else 1)


def _with_prices(hits: list["Hit"], model: str, calls_per_day: float) -> list["Hit"]:
    from pipeline.lint.cost import miss_premium, priced
    from pipeline.settings import load_settings

    settings = load_settings({}, None)
    premium = miss_premium(model, settings.prices, settings.discounts)
    if premium is None:
        warn(f"No price is known for {model}, so hits are in tokens only. Add one under [[prices]] in cacheleak.toml.")
        return hits
    return priced(hits, premium, calls_per_day)


def _message(hit: "Hit") -> str:
    subject = RULES[hit.rule].problem + (f" ({hit.text})" if hit.text.strip() else "")
    behind = f"about {counted(hit.tokens_after, 'token')}"
    if hit.more_follows:
        behind = f"{behind} and more text of unknown length" if hit.tokens_after else "text of unknown length"
    money = "" if hit.usd_per_day is None else f", up to ${hit.usd_per_day:,.2f} a day"
    return printable(f"{subject} is ahead of {behind}{money}. {hit.fix}")


def _line(hit: "Hit") -> str:
    return f"{printable(hit.path)}:{hit.line}:{hit.column}: {hit.rule}: {_message(hit)}"


def _annotation(hit: "Hit") -> str:
    path = printable(hit.path).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
    place = f"file={path},line={hit.line},col={hit.column},title=cacheleak {hit.rule}"
    # GitHub shows ten of each level, so white space must not crowd out the rest.
    level = "notice" if RULES[hit.rule].strikes == "edit" else "warning"
    return f"::{level} {place}::{_message(hit).replace('%', '%25')}"
