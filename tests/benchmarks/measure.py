"""The CPU time, clock time and peak memory of a command and every process that it starts."""

import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

SAMPLE_SECONDS = 0.05
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, user and system
    clock: float
    memory: int  # bytes


def measure(arguments, folder, environment, exits=(0,)):
    """Run the command once in `folder`. An exit code outside `exits` is an error, since a failure is fast."""
    finished, peaks, seconds = threading.Event(), [0], {}
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = psutil.Popen(arguments, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=errors)
        sampler = threading.Thread(target=_sample, args=(process, finished, peaks, seconds))
        sampler.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            clock = time.perf_counter() - started
        finally:
            finished.set()
            sampler.join()
        if (code := os.waitstatus_to_exitcode(status)) not in exits:
            errors.seek(0)
            raise RuntimeError(f"{' '.join(map(str, arguments))} exited with {code}:\n{errors.read().decode()}")
    # The kernel's peak is exact for one process, but starts from that of its parent, this one.
    if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peaks.append(usage.ru_maxrss * MAXRSS_BYTES)
    # The kernel's CPU total leaves out workers that nobody waited for; the samples leave out the last moment.
    return Cost(max(usage.ru_utime + usage.ru_stime, sum(seconds.values())), clock, max(peaks))


def best(costs):
    """The least times and the most memory."""
    return Cost(min(c.cpu for c in costs), min(c.clock for c in costs), max(c.memory for c in costs))


def _sample(process, finished, peaks, seconds):
    while not finished.wait(SAMPLE_SECONDS):
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peaks.append(sum(member.memory_info().rss for member in family))
            seconds.update({member.pid: sum(member.cpu_times()[:2]) for member in family})
