"""What every section works with: cached inputs, repeated measurements and Markdown tables."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.acceptance import judge
from tests.benchmarks.measure import best, measure
from tests.catalogue.product import COMMAND, clean_environment

ROOT = Path(__file__).parents[2]
YARDSTICK = """
import json, pathlib, sys
for log in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    with log.open("rb", buffering=1 << 20) as lines:
        for line in lines:
            json.loads(line)
"""


class Unavailable(Exception):
    """A section cannot run here, for the reason given."""


@dataclass(frozen=True)
class Bench:
    cache: Path  # inputs, kept between runs
    work: Path  # where commands run
    size: float
    repeats: int

    @property
    def shared(self):
        if not (ROOT.parent / "shared" / "acceptance").is_dir():
            raise Unavailable("needs the real logs and acceptance traffic in ../shared")
        return ROOT.parent / "shared"

    def scaled(self, count):
        return max(round(count * self.size), 1)

    def cached(self, name, make):
        """The folder of that name, filled by `make(folder)` unless an earlier run finished doing so."""
        folder, partial = self.cache / name, self.cache / f"{name}.partial"
        if not folder.exists():
            print(f"Making {folder}", file=sys.stderr)
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial)
            partial.rename(folder)
        return folder

    def acceptance(self, scale):
        """A folder with logs/ and truth.json; scale 1 is 125 MB."""
        shared, scale = self.shared, str(self.scaled(scale))
        return self.cached(f"acceptance-{scale}", lambda folder: judge.make_traffic(shared, folder, "--scale", scale))

    def score(self, traffic):
        """The scorer's summary of the latest run."""
        return judge.score(self.shared, traffic / "truth.json", self.work / "out" / "report.json")[1].splitlines()[-1]

    def command(self, arguments, before=lambda: None, exits=(0,), **variables):
        costs = []
        for _ in range(self.repeats):
            before()
            costs.append(measure(arguments, self.work, clean_environment() | variables, exits))
        return best(costs)

    def cacheleak(self, *arguments, **options):
        return self.command([COMMAND, *arguments], **options)

    def run(self, logs, *options, workers=1, onto=None):
        """The whole nightly job, into an empty store or a copy of the store `onto`."""

        def reset():
            for earlier in ("store", "out"):
                shutil.rmtree(self.work / earlier, ignore_errors=True)
            if onto:
                shutil.copytree(onto, self.work / "store")

        options = ("--store", "store", "--out", "out", "--workers", str(workers), *options)
        return self.cacheleak("run", logs, *options, before=reset)

    def yardstick(self, logs):
        return self.command([sys.executable, "-c", YARDSTICK, logs])


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def megabytes(count):
    return f"{count / 1e6:,.{1 if count < 1e7 else 0}f}"


def against(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def table(*headings):
    """Print a table's head, and return a function that prints a row as soon as it is measured."""

    def row(*cells):
        print("| " + " | ".join(f"{c:,.2f}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)

    print()
    row(*headings)
    print("|---" * len(headings) + "|")
    return row
