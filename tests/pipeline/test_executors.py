import os
import select
import signal
import subprocess
import sys

import pytest

from pipeline import executors
from pipeline.errors import CacheleakError
from pipeline.executors import open_executor, run_shards
from tests.pipeline.store.servers import LOOPBACK, free_port


def square_and_process(number):
    if number == "refuse":
        raise CacheleakError("refused")
    if number == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2, os.getpid()


@pytest.mark.parametrize(("workers", "shards", "here"), [(1, 9, True), (2, 1, True), (2, 19, False)])
def test_outcomes_come_in_order(workers, shards, here):
    with open_executor(workers) as executor:
        squares, processes = zip(*run_shards(executor, square_and_process, range(shards)), strict=True)
    assert squares == tuple(number**2 for number in range(shards))
    assert (os.getpid() in processes) == here


@pytest.mark.parametrize(("shard", "message"), [("refuse", "refused"), ("die", "worker process was killed")])
def test_a_workers_failure_is_the_jobs(shard, message):
    with pytest.raises(CacheleakError, match=message), open_executor(2) as executor:
        list(run_shards(executor, square_and_process, [1, shard]))


def test_no_worker_outlives_a_killed_job(pytestconfig):
    job = """
import os, time
from pipeline.executors import open_executor
with open_executor(2) as executor:
    executor.submit(abs, 1).result(), executor.submit(time.sleep, 600)
    os.kill(os.getpid(), 9)
"""
    options = {"cwd": pytestconfig.rootpath, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", job], **options) as process:
        # The pipe closes when the last process that inherited it has gone.
        assert select.select([process.stdout], [], [], 60)[0]


def test_no_scheduler_there(monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.2)
    address = f"tcp://{LOOPBACK}:{free_port()}"
    with pytest.raises(CacheleakError, match="Cannot reach a Dask scheduler"), open_executor(scheduler=address):
        pass
