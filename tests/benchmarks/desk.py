"""The commands that an engineer waits for, on small and large input."""

import sys
from functools import partial

import polars as pl

from tests.benchmarks import inputs
from tests.benchmarks.bench import against, bytes_in, megabytes, table

BARE_CLICK = "import click; click.command()(lambda: None)()"
BUILDER = '''
from datetime import datetime

SYSTEM_PROMPT = """{rules}"""


def answer_{number}(client, question):
    system = f"Now: {{datetime.now()}}\\n" + SYSTEM_PROMPT
    return client.messages.create(system=system, messages=[{{"role": "user", "content": question}}])
'''
# Most files of an LLM application mention a model somewhere, so they have to be parsed.
PLAIN_CODE = "def total_{number}(rows):\n    return sum(row.amount * {number} for row in rows if row.model)\n\n\n"


def desk(bench):
    """Desk commands"""
    bare, ours = bench.command([sys.executable, "-c", BARE_CLICK, "--help"]), bench.cacheleak("--help")
    row = table("Start-up", "Clock s", "Times bare Click", "Target")
    row("A bare Click program", bare.clock, 1.0, "")
    row("`cacheleak --help`", ours.clock, ours.clock / bare.clock, against("under 3", ours.clock < 3 * bare.clock))

    row = table("Command", "Input", "CPU s", "Clock s", "Peak MB")

    def time(name, given, *arguments):
        cost = bench.cacheleak(name, *arguments, exits=(0, 1))  # 1 is a verdict
        row(f"`{name}`", given, cost.cpu, cost.clock, megabytes(cost.memory) if cost.memory else "")

    for count in (3, bench.scaled(10_000)):
        runs = bench.cached(f"runs-{count}", partial(inputs.one_file, inputs.questions(count, routes=1)))
        for name in ("check", "diff", "hash"):
            time(name, f"{count:,} runs, {megabytes(bytes_in(runs))} MB", runs / "log.jsonl")
    for count in (1, bench.scaled(500)):
        code = bench.cached(f"modules-{count}", partial(_write_code, count))
        time("lint", f"{count:,} Python {'file' if count == 1 else 'files'}, {megabytes(bytes_in(code))} MB", code)
    for count in (200, bench.scaled(50_000)):
        bench.run(bench.cached(f"questions-{count}", partial(inputs.one_file, inputs.questions(count))))
        requests = pl.read_parquet(bench.work / "out" / "requests.parquet").filter(pl.col("route") == "/g")
        earlier, later = requests.sort("timestamp")["call_key"].tail(2)
        given = f"a store of {count:,} requests"
        time("explain", given, later, "--store", "store")
        time("diff", given, earlier, later, "--store", "store")
        time("warm", given, "--store", "store", "--out", "warming")
        time("analyze", given, "--store", "store")
        time("report", given, "--store", "store", "--out", "out")


def _write_code(count, folder):
    """One file in ten builds a prompt."""
    for number in range(count):
        builder = BUILDER.format(rules="Answer briefly and name your source.\n" * 200, number=number)
        plain = "".join(PLAIN_CODE.format(number=function) for function in range(100))
        (folder / f"module_{number}.py").write_text(plain if number % 10 else builder)
