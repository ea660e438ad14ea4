"""Whatever stops a run, nothing half done shows, and the next run gives the clean result."""

import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from pipeline.errors import CacheleakError
from pipeline.ingest import shards
from pipeline.store.store import Store
from tests.pipeline.ingest.logs import EVERYTHING, contents, day, ids, ids_of, lines, put, read, records
from tests.pipeline.store.test_store import save

FIRST = lines(records(5)) + b"junk\n"
LOG = FIRST + lines(records(5, first=5) + records(5, on=3)) + b"junk\n"
WRITES = 8  # three tables for each of two days, the checkpoints and the commit

# Dies at the nth of the steps that put a file in place: before or after its bytes, its rename or its folder's sync.
KILLED_INGEST = """
import itertools, os, signal, sys
from tests.pipeline.ingest.logs import read
steps, sync = itertools.count(), os.fsync
os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == int(sys.argv[1]) else sync(file)
read(*sys.argv[2:])
"""


def outcome(store):
    return contents(store), Store(store).coverage(EVERYTHING)


@pytest.fixture
def clean(logs, store, tmp_path):
    """Leaves `store` holding the log's first lines."""
    read(store, put(logs / "log", FIRST))
    read(tmp_path / "clean", put(logs / "log", LOG))
    return outcome(tmp_path / "clean")


def test_killed_at_every_step(clean, logs, store, pytestconfig):
    before, step = outcome(store), 0
    while outcome(store) == before:
        command = [sys.executable, "-c", KILLED_INGEST, str(step), store, logs]
        assert subprocess.run(command, cwd=pytestconfig.rootpath, check=False).returncode == -9
        assert all(pl.read_parquet(path).height for path in store.rglob("*.parquet"))
        step += 1
    assert step >= 2 * WRITES
    assert read(store, logs).files_read == 0
    assert outcome(store) == clean


@pytest.mark.parametrize("writes", range(WRITES))
def test_a_full_disk(writes, clean, logs, store, monkeypatch):
    before, room, real = sorted(store.rglob("*.*")), iter(range(writes)), os.fdopen

    def filling(descriptor, mode):
        if next(room, None) is None:
            os.close(descriptor)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(descriptor, mode)

    with monkeypatch.context() as patch, pytest.raises(CacheleakError, match=r"store.*No space left on device"):
        patch.setattr(os, "fdopen", filling)
        read(store, logs)
    assert sorted(store.rglob("*.*")) == before
    read(store, logs)
    assert outcome(store) == clean


@pytest.mark.parametrize("seen_by_first", [LOG, LOG[:-500]], ids=["the same log", "a shorter log"])
def test_two_runs_at_once(seen_by_first, clean, logs, store, monkeypatch):
    real = shards.read_shard

    def overtaken(shard, **options):
        monkeypatch.setattr(shards, "read_shard", real)
        first = real(shard, **options)
        read(store, put(logs / "log", LOG))
        return first

    monkeypatch.setattr(shards, "read_shard", overtaken)
    read(store, put(logs / "log", seen_by_first))
    assert len(Store(store).commits) == 3
    assert outcome(store) == clean


def flip(path):
    data = bytearray(path.read_bytes())
    data[0] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("which", [0, -1], ids=["older", "newer"])
@pytest.mark.parametrize(
    ("folder", "harm"),
    [
        ("requests", flip),
        ("requests", Path.unlink),
        ("blocks", flip),
        ("texts", flip),
        ("checkpoints", flip),
        ("commits", flip),
    ],
)
def test_a_damaged_file_is_named_and_the_advice_rebuilds_it(folder, harm, which, clean, logs, store):
    read(store, logs)
    harm(damaged := sorted(store.rglob(f"{folder}/*"))[which])
    with pytest.raises(CacheleakError, match=re.escape(str(damaged))) as raised:
        read(store, logs), outcome(store)
    Path(re.findall(r"\S+/commits/\S+\.json", str(raised.value))[0]).unlink()
    read(store, logs)
    assert outcome(store) == clean
    assert ids(store, day(3)) == ids_of(records(5, on=3))


@pytest.mark.parametrize("suffix", ["json", "parquet"])
def test_a_damaged_result_is_named(suffix, store):
    save(store, day(2))
    damaged = put(next(store.rglob(f"*.{suffix}")), b"PAR1")
    with pytest.raises(CacheleakError, match=f"{re.escape(str(damaged))}.*cacheleak analyze"):
        Store(store).outcomes(Store(store).latest_result()).collect()
