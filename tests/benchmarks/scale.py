"""How the cost grows with the traffic, its shape, the workers and the store's age."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta
from functools import partial

import psutil

from tests.benchmarks import inputs
from tests.benchmarks.bench import against, bytes_in, megabytes, table


def growth(bench):
    """Ten times the traffic, and two workers"""
    small, large = bench.acceptance(4), bench.acceptance(40)
    row, costs = table("Logs, MB", "Workers", "CPU s", "Clock s", "Peak MB", "Score"), []
    for traffic, workers in ((small, 1), (large, 1), (large, 2)):
        cost = bench.run(traffic / "logs", workers=workers)
        size = bytes_in(traffic / "logs")
        row(megabytes(size), workers, cost.cpu, cost.clock, megabytes(cost.memory), bench.score(traffic))
        costs.append(cost)
    tenth, one, two = costs
    times, memory = bytes_in(large / "logs") / bytes_in(small / "logs"), max(one.memory, two.memory)
    row = table("Measure", "Result", "Target")
    linear = against(f"at most {1.1 * times:.0f}", one.cpu <= 1.1 * times * tenth.cpu)
    row(f"CPU for {times:.0f} times the traffic", one.cpu / tenth.cpu, linear)
    row("Speed with two workers", one.clock / two.clock, against("at least 1.6", one.clock >= 1.6 * two.clock))
    row("Peak MB", megabytes(memory), against("under 1,000", memory < 1e9))


def shapes(bench, names=tuple(inputs.SHAPES)):
    """Awkward shapes, at a tenth of their size and in full"""
    row = table("Shape", "MB on disk", "CPU s, tenth", "CPU s, full", "Growth", "Peak MB", "Target")
    for name in names:
        (small, tenth), (large, full) = (_shape(bench, name, bench.size * share) for share in (0.1, 1))
        met = full.cpu / tenth.cpu <= 1.1 * large / small and full.memory < 2e9
        figures = (tenth.cpu, full.cpu, full.cpu / tenth.cpu, megabytes(full.memory))
        row(inputs.SHAPES[name][0], megabytes(large), *figures, against("linear, under 2 GB", met))


def files(bench):
    """Many small files"""
    count = bench.scaled(100_000)
    row, costs = table(f"{count:,} requests of 3 KB", "CPU s", "Clock s", "Times one file", "Peak MB"), []
    for name, write in (("In one file", inputs.one_file), ("A file each", inputs.a_file_each)):
        logs = bench.cached(f"{write.__name__}-{count}", partial(write, inputs.questions(count, shared=2200)))
        costs.append(cost := bench.run(logs))
        row(name, cost.cpu, cost.clock, cost.cpu / costs[0].cpu, megabytes(cost.memory))


def nights(bench):
    """A month in one store"""
    count, month = bench.scaled(10_000), bench.work / "month"

    def night(day, timed, onto):
        logs = bench.cached(f"night-{day}-{count}", partial(inputs.one_file, inputs.questions(count, day=day)))
        date = (inputs.START + timedelta(days=day)).date()
        return logs, (bench if timed else replace(bench, repeats=1)).run(logs, "--day", str(date), onto=onto)

    logs, first = night(0, True, None)
    for day in range(1, 30):
        shutil.rmtree(month, ignore_errors=True)
        (bench.work / "store").rename(month)
        logs, last = night(day, day == 29, month)
    read_before = _bytes_read()
    rerun = bench.cacheleak("ingest", logs, "--store", "store")
    read = (_bytes_read() - read_before) / bench.repeats

    print(f"\n{megabytes(bytes_in(logs))} MB of logs a night.")
    row = table("Run", "CPU s", "Times night 1", "Target")
    row("Night 1", first.cpu, 1.0, "")
    row("Night 30", last.cpu, last.cpu / first.cpu, against("at most 1.2", last.cpu <= 1.2 * first.cpu))
    again = f"`ingest` again, reading {megabytes(read)} MB with Python's own modules"
    row(again, rerun.cpu, rerun.cpu / first.cpu, against("reads no log", read < bytes_in(logs)))


def _shape(bench, name, share):
    """The bytes on disk, and the cost of a run that counted every request."""
    _, lines, write = inputs.SHAPES[name]
    logs = bench.cached(f"{name}-{share:g}", partial(write, lines(share)))
    cost = bench.run(logs)
    coverage = json.loads((bench.work / "out" / "report.json").read_bytes())["coverage"]
    if coverage["rejected_records"] or coverage["duplicate_records"]:
        raise RuntimeError(f"The run on {logs} left records out: {coverage}")
    return bytes_in(logs), cost


def _bytes_read():
    """By this process and its finished children. Linux alone counts them."""
    return psutil.Process().io_counters().read_chars
