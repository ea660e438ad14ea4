"""The whole job on a real Dask scheduler with two workers."""

import os
import signal
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from random import Random

import pytest
from distributed import Client

from tests.end_to_end.outcomes import assert_same_as, demo_lines, outcome, scatter
from tests.pipeline.store.servers import LOOPBACK, free_port, serving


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
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2)
        yield address


def die_once(module, name, grave, shard):
    """The first worker to finish a shard dies with its files written and its outcome untold."""
    done = getattr(import_module(module), name)(shard)
    try:
        grave.mkdir()
    except FileExistsError:
        return done
    return os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(
    ("module", "name"), [("pipeline.ingest.shards", "read_shard"), ("pipeline.analysis.run", "_analyse_shard")]
)
def test_a_cluster_gives_the_local_report_even_if_a_worker_is_killed(module, name, scheduler, cacheleak, monkeypatch):
    # Shards this small make a few megabytes into work for several processes.
    monkeypatch.setattr("pipeline.ingest.shards.LEAST_SHARD_BYTES", 1 << 20)
    monkeypatch.setattr("pipeline.analysis.planning.MOST_SIZE", 1_000)
    scatter([*demo_lines(), b"junk\n"], Random(0), files=3)
    assert cacheleak("run", "logs", "--workers", 1, "--store", "local").exit_code == 0
    local = outcome()

    assert cacheleak("run", "logs", "--scheduler", scheduler, "--store", "whole").exit_code == 0
    assert_same_as(local)

    monkeypatch.setattr(f"{module}.{name}", partial(die_once, module, name, grave := Path("died").absolute()))
    assert cacheleak("run", "logs", "--scheduler", scheduler, "--store", "harmed").exit_code == 0
    assert grave.exists()
    assert_same_as(local)
