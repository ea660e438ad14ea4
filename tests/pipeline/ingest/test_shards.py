"""However the work is shared out, the store holds the same."""

import gc
import gzip
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.executors import Workers, open_executor
from pipeline.ingest.reading import Piece, Surroundings
from pipeline.ingest.run import ingest
from pipeline.ingest.shards import share_out
from pipeline.settings import Settings
from pipeline.store.files import Entry
from pipeline.store.store import Store
from tests.pipeline.ingest.logs import EVERYTHING, contents, day, ids, ids_of, lines, problems, put, read, records

MESSY = b"junk\n" + lines(records(25)) + b"\n\r\nnope\n" + lines(records(25, on=3)) + b'{"request": 5}\n{"time'


def outcome(store):
    return contents(store), [Store(store).coverage(window) for window in (EVERYTHING, day(2), day(3))]


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("workers", [2, 3, 7, 51])
def test_byte_ranges_give_the_same_calls_and_true_lines(workers, logs, tmp_path):
    log = put(logs / "log", MESSY)
    whole, split = tmp_path / "whole", tmp_path / "split"
    assert read(whole, logs) == read(split, logs, executor=Workers(count=workers))
    assert len(Store(split).files("requests")) >= min(workers, 40)
    assert outcome(split) == outcome(whole)
    assert problems(split, day(2)) == [("log", 1), ("log", 29)]
    assert problems(split, day(3)) == [("log", 55), ("log", 56)]

    put(log, MESSY + b'stamp": 1}\n' + lines(records(40, first=25, on=3)) + b"junk\n")
    assert read(split, logs, executor=Workers(count=workers)).calls == 40
    assert problems(split, day(3)) == [("log", 55), ("log", 56), ("log", 97)]


@pytest.mark.usefixtures("small_shards")
def test_worker_processes_give_the_same(logs, tmp_path):
    put(logs / "log", MESSY)
    put(logs / "more.gz", gzip.compress(lines(records(40))))
    read(tmp_path / "one", logs)
    with open_executor(2) as executor:
        read(tmp_path / "two", logs, executor=executor)
    assert outcome(tmp_path / "two") == outcome(tmp_path / "one")


def test_little_work_starts_no_process(logs, store):
    class NoPool:
        def submit(self, *_):
            raise AssertionError("a worker was started")

    assert read(store, put(logs / "log", MESSY), executor=Workers(NoPool(), 8)).calls == 50


def test_many_files_are_shared_evenly_and_in_order():
    files = [Piece(Entry(f"/logs/{number:06}.json", "file", 20_000), None) for number in range(40_000)]
    shards = share_out(files, 4, Surroundings(0, {}, {}))
    assert [len(shard) for shard in shards] == [10_000] * 4
    assert [piece for shard in shards for piece in shard] == files


def test_progress_ends_at_the_total(logs, store):
    told = []
    ingest([str(put(logs / "log", MESSY))], Store(store), Settings(), progress=lambda *step: told.append(step))
    assert told[0][1] == 0 < told[-1][1] == told[-1][2]


def test_bad_records_leave_nothing_for_the_collector_that_is_off(logs, tmp_path):
    def garbage(copies):
        gc.collect()
        gc.disable()
        try:
            read(tmp_path / f"store-{copies}", put(logs / "log", (MESSY[-200:] + b"\n{}{}\n") * copies))
            return gc.collect()
        finally:
            gc.enable()

    assert garbage(500) < garbage(1) + 100


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(0, 20))
def test_order_files_runs_and_repetition_change_nothing(tmp_path_factory, seed, files, repeats):
    folder, chance = tmp_path_factory.mktemp("property"), random.Random(seed)
    entries = records(10) + records(10, on=3)
    for entry in entries[::3]:
        del entry["response"]["id"]
    read(folder / "clean", put(folder / "clean.jsonl", lines(entries)))
    logged = entries + chance.choices(entries, k=repeats)
    chance.shuffle(logged)
    for number in range(files):
        put(folder / f"logs/{number}", chance.choice([bytes, gzip.compress])(lines(logged[number::files])))
        if chance.random() < 0.5:
            read(folder / "store", folder / "logs")
    read(folder / "store", folder / "logs")
    assert contents(folder / "store") == contents(folder / "clean")
    assert Store(folder / "store").coverage(EVERYTHING).duplicate_records == repeats


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(MESSY)), min_size=1, max_size=4))
def test_a_log_may_be_read_at_any_moments_of_its_growth(tmp_path_factory, sizes):
    folder = tmp_path_factory.mktemp("growth")
    for size in [*sorted(sizes), len(MESSY)]:
        read(folder / "store", put(folder / "log", MESSY[:size]))
    assert ids(folder / "store") == ids_of(records(25) + records(25, on=3))
    assert [line for _, line in problems(folder / "store")] == [1, 29, 55, 56]
    assert Store(folder / "store").coverage(EVERYTHING).duplicate_records == 0
