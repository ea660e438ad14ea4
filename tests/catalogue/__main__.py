"""Print one line a scenario, with what is wrong with its diagnosis."""

import shutil
import tempfile
from pathlib import Path

import click

from tests.catalogue.scenarios import SCENARIOS
from tests.catalogue.trial import Trial, applies, diagnose
from tests.catalogue.verdict import complaints


@click.command(help=__doc__ + " A NAME picks the scenarios whose names contain it.")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--seed", default=1, show_default=True)
@click.option("--no-usage", "mode", flag_value="unbilled", help="Log the requests without what was billed.")
@click.option("--fixed", "mode", flag_value="fixed", help="Log the fixed traffic, in which the finding must be gone.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Keep logs, store and report here.")
def main(names, seed, mode, keep):
    mode = mode or "billed"
    chosen = sorted(name for name in SCENARIOS if not names or any(part in name for part in names))
    trials = [Trial.of(SCENARIOS[name], seed) for name in chosen if applies(SCENARIOS[name], mode)]
    if not trials:
        raise click.UsageError("No scenario matches.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep / mode if keep else Path(scratch)
        for earlier in ("logs", "store"):
            shutil.rmtree(folder / earlier, ignore_errors=True)
        groups = diagnose(trials, mode, folder)
    right = 0
    for trial in trials:
        wrong = complaints(trial, mode, groups[trial.scenario.name])
        right += not wrong
        click.echo(f"{trial.scenario.name:40}{'; '.join(wrong) or 'right'}")
    click.echo(f"{right} of {len(trials)} scenarios right")
    raise SystemExit(right < len(trials))


main()
