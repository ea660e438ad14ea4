import gzip
import os
import select
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from pipeline import executors
from pipeline.errors import CacheleakError
from pipeline.executors import open_executor, run_shards, worker_count
from pipeline.ingest import shards
from pipeline.ingest.shards import read_shard
from tests.pipeline.ingest.logs import contents, lines, put, read, records
from tests.pipeline.store.servers import LOOPBACK, free_port, serving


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


@pytest.fixture
def scheduler(program, pytestconfig, tmp_path):
    port = free_port()
    address = f"tcp://{LOOPBACK}:{port}"
    common = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}}
    with ExitStack() as stack:
        stack.enter_context(serving([program("dask"), "scheduler", *common, "--port", port], port, **options))
        for own in free_port(), free_port():
            worker = ["worker", address, *common, "--worker-port", own, "--nthreads", 1, "--no-nanny"]
            stack.enter_context(serving([program("dask"), *worker], own, **options))
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2)
        yield address


def read_shard_and_die_once(shard):
    """Dies with its files written and its outcome untold."""
    outcome = read_shard(shard)
    try:
        os.mkdir(f"{shard.store.address}/died")  # noqa: PTH102
    except FileExistsError:
        return outcome
    return os.kill(os.getpid(), signal.SIGKILL)


def test_a_cluster_gives_the_local_result_even_if_a_worker_is_killed(scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.ingest.shards.LEAST_SHARD_BYTES", 1000)
    put(tmp_path / "logs/plain", lines(records(400)) + b"junk\n")
    put(tmp_path / "logs/packed.gz", gzip.compress(lines(records(50, on=3))))
    local = read(tmp_path / "local", tmp_path / "logs")
    for name, function in ("whole", read_shard), ("harmed", read_shard_and_die_once):
        monkeypatch.setattr(shards, "read_shard", function)
        with open_executor(scheduler=scheduler) as executor:
            assert worker_count(executor) == 2
            assert read(tmp_path / name, tmp_path / "logs", executor=executor) == local
        assert contents(tmp_path / name) == contents(tmp_path / "local")
    assert (tmp_path / "harmed/died").exists()
