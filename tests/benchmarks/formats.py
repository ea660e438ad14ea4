"""What each log format costs for a byte, beside native records of the same calls."""

from functools import partial

from tests.benchmarks.bench import against, bytes_in, megabytes, table
from tests.formats.writers import WHOLE_BODY, WRITERS, rewrite


def formats(bench):
    """Log formats"""
    traffic = bench.acceptance(2)
    native_size, native = bytes_in(traffic / "logs"), bench.run(traffic / "logs")
    row = table("Format", "MB", "CPU s", "Times native, a byte", "Peak MB", "Target")
    row("native", megabytes(native_size), native.cpu, 1.0, megabytes(native.memory), "")
    for name in WRITERS:
        logs = bench.cached(f"{traffic.name}-as-{name}", partial(_rewrite, traffic, name))
        size, cost = bytes_in(logs), bench.run(logs)
        ratio = (cost.cpu / size) / (native.cpu / native_size)
        target = against("at most 2", ratio <= 2) if name in WHOLE_BODY else "none: it keeps less"
        row(name, megabytes(size), cost.cpu, ratio, megabytes(cost.memory), target)


def _rewrite(traffic, name, folder):
    rewrite(traffic / "logs" / "traffic.jsonl", name, folder / "log.json")
