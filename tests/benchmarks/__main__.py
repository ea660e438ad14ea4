"""Measure the product and print Markdown tables."""

import compileall
import os
import platform
import tempfile
from functools import partial
from pathlib import Path

import click
import psutil

from tests.benchmarks import accuracy, desk, formats, inputs, scale, speed
from tests.benchmarks.bench import ROOT, Bench, Unavailable

QUICK = {"main": speed.main, "real": speed.real, "formats": formats.formats, "files": scale.files, "desk": desk.desk}
SLOW = {"growth": scale.growth, "shapes": scale.shapes, "nights": scale.nights}
ONE_SHAPE = {name: partial(scale.shapes, names=[name]) for name in inputs.SHAPES}
SECTIONS = QUICK | SLOW | ONE_SHAPE | {"agreement": accuracy.agreement}


@click.command(
    help=f"{__doc__}\n\nSections by default: {', '.join(QUICK)}. Slow ones, by name or with `all`: {', '.join(SLOW)}. "
    f"One shape alone: {', '.join(ONE_SHAPE)}. The replay against real bills: agreement."
)
@click.argument("names", metavar="[SECTION]...", nargs=-1, type=click.Choice([*SECTIONS, "all"]))
@click.option("--size", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies every input's size.")
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True, help="The best run counts.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT / "build" / "benchmarks",
    help="Where inputs are kept between runs.  [default: build/benchmarks]",
)
def main(names, size, repeats, cache):
    machine = f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}"
    print(f"{machine} on {platform.machine()}, Python {platform.python_version()}. Size {size:g}, best of {repeats}.")
    for package in ("cacheleak", "jobs", "pipeline", "reports"):  # as an installed wheel is
        compileall.compile_dir(ROOT / package, quiet=1)
    cache.mkdir(parents=True, exist_ok=True)
    for name in [*QUICK, *SLOW] if "all" in names else names or QUICK:
        print(f"\n### {(scale.shapes if name in ONE_SHAPE else SECTIONS[name]).__doc__}", flush=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            try:
                SECTIONS[name](Bench(cache, Path(work), size, repeats))
            except Unavailable as reason:
                print(f"\nSkipped: {reason}.")
            except RuntimeError as error:
                raise click.ClickException(str(error)) from error


main()
