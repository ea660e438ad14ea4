"""Logs that grow, rotate or are replaced. The store must end as if it had read them once, whole."""

import gzip
import json
import os

import pytest

from pipeline.executors import Workers
from pipeline.ingest import reading, shards
from pipeline.store.files import LocalFiles
from pipeline.store.store import Store
from tests.pipeline.ingest.logs import EVERYTHING, day, ids, ids_of, lines, problems, put, read, record, records

FIRST, MORE, NEXT = records(20), records(20, first=20), records(20, on=3)
JUNK = b"junk\n"


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def counts(store, window=EVERYTHING):
    coverage = Store(store).coverage(window)
    return coverage.rejected_records, coverage.duplicate_records


def test_a_rerun_opens_no_log_and_writes_nothing(logs, store, monkeypatch):
    put(logs / "a.jsonl", lines(FIRST) + JUNK + lines(MORE)[:-9])
    put(logs / "notes.txt", b"no log")
    read(store, logs)
    before, opened, real = sorted(store.rglob("*")), [], LocalFiles.open
    monkeypatch.setattr(LocalFiles, "open", lambda self, address: opened.append(address) or real(self, address))
    summary = read(store, logs)
    assert not [address for address in opened if address.startswith(str(logs))]
    assert (summary.files_unchanged, summary.calls, summary.found_requests) == (2, 0, True)
    assert sorted(store.rglob("*")) == before
    assert counts(store) == (2, 0)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_only_what_was_added_is_read(pack, logs, store):
    log = put(logs / "log", pack(lines(FIRST) + JUNK))
    read(store, logs)
    append(log, pack(lines(MORE) + JUNK))
    assert read(store, logs).calls == 20
    assert ids(store) == ids_of(FIRST + MORE)
    assert problems(store) == [("log", 21), ("log", 42)]


@pytest.mark.parametrize("cut", [5, 100, -1, -2], ids=["first line", "later", "before the line end", "last brace"])
@pytest.mark.parametrize("before", [[], FIRST], ids=["alone", "after others"])
def test_a_half_written_line_is_picked_up_next_time(cut, before, logs, store):
    line = lines(MORE[:1])
    log = put(logs / "log.jsonl", lines(before) + line[:cut])
    read(store, logs)
    assert counts(store) == (0 if cut == -1 else 1, 0)
    append(log, line[cut:] + lines(MORE[1:]))
    assert read(store, logs).too_many_unreadable is None
    assert ids(store) == ids_of(before + MORE)
    assert counts(store) == (0, 0)


def rename(log):
    log.rename(log.with_suffix(".1"))


def compress(log):
    put(log.with_suffix(".1.gz"), gzip.compress(log.read_bytes()))
    log.unlink()


def copy_and_truncate(log):
    put(log.with_suffix(".1"), log.read_bytes())
    log.write_bytes(b"")


@pytest.mark.parametrize("rotate", [rename, compress, copy_and_truncate])
def test_rotation_between_runs(rotate, logs, store):
    log = put(logs / "app.log", lines(FIRST) + JUNK)
    read(store, logs)
    append(log, lines(MORE))
    rotate(log)
    append(log, lines(NEXT))
    assert read(store, logs).calls == 40
    assert ids(store) == ids_of(FIRST + MORE + NEXT)
    assert (counts(store, day(2)), counts(store, day(3))) == ((1, 0), (0, 0))


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("pieces_before", [0, 1, 2])
@pytest.mark.parametrize("successor", [b"", lines(NEXT * 3), None], ids=["empty", "longer", "none"])
def test_rotation_during_a_run(pieces_before, successor, logs, store, monkeypatch):
    log = put(logs / "app.log", lines(FIRST) + JUNK + lines(MORE))
    real, calls = shards.read_shard, iter(range(99))

    def rotating(shard, **options):
        if next(calls) == pieces_before:
            rename(log)
            if successor is not None:
                put(log, successor)
        return real(shard, **options)

    monkeypatch.setattr(shards, "read_shard", rotating)
    assert read(store, logs, executor=Workers(count=3)).too_many_unreadable is None
    read(store, logs)
    assert ids(store) == ids_of(FIRST + MORE + (NEXT if successor else []))
    assert counts(store, day(2)) == (1, 0)


def test_growth_during_a_run(logs, store, monkeypatch):
    log = put(logs / "app.log", lines(FIRST))
    real = reading.open_content
    with monkeypatch.context() as patch:
        patch.setattr("pipeline.ingest.shards.FETCHED_WHOLE_BYTES", 0)
        patch.setattr(reading, "open_content", lambda *given: append(log, lines(MORE)[:-50]) or real(*given))
        read(store, logs)
    append(log, lines(MORE)[-50:])
    read(store, logs)
    assert (ids(store), counts(store)) == (ids_of(FIRST + MORE), (0, 0))


@pytest.mark.parametrize(
    "new",
    [
        pytest.param(MORE, id="other records, same size"),
        pytest.param(FIRST[:1] + MORE + NEXT, id="same first line, longer"),
        pytest.param(FIRST[:1] + MORE[:3], id="same first line, shorter"),
        pytest.param([*FIRST[:10], record(77), *FIRST[11:]], id="one record changed in place"),
    ],
)
def test_a_replaced_log_loses_nothing(new, logs, store):
    log = put(logs / "log", lines(FIRST))
    os.utime(log, (0, 1))
    read(store, logs)
    put(log, lines(new))
    read(store, logs)
    assert ids(store) == sorted(set(ids_of(FIRST + new)))


@pytest.mark.parametrize("line", [0, 10])
def test_a_corrected_log_is_no_longer_reported(line, logs, store):
    log = put(logs / "log", lines(FIRST[:line]) + JUNK + lines(FIRST[line + 1 :]))
    read(store, logs)
    put(log, lines(FIRST))
    read(store, logs)
    assert (ids(store), problems(store)) == (ids_of(FIRST), [])


def test_the_last_logs_trouble_outlives_its_replacement(logs, store):
    read(store, put(logs / "log", lines(FIRST) + JUNK))
    read(store, put(logs / "log", lines(MORE)))
    assert counts(store) == (1, 0)


def test_a_rewritten_document_repeats_nothing(logs, store):
    for entries in FIRST, FIRST + MORE:
        read(store, put(logs / "log.json", json.dumps([*entries[:5], 7, *entries[5:]], indent=1).encode()))
    assert (ids(store), counts(store)) == (ids_of(FIRST + MORE), (1, 0))


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("together", [True, False])
def test_a_copy_is_counted_as_duplicates(timed, together, logs, store):
    data = lines(FIRST if timed else [entry["request"] for entry in FIRST + FIRST[:1]])
    put(logs / "a.jsonl", data)
    if not together:
        read(store, logs)
    put(logs / "b.jsonl.gz", gzip.compress(data))
    read(store, logs)
    calls = 20 if timed else 21
    assert (Store(store).scan_requests(EVERYTHING).collect().height, counts(store)) == (calls, (0, calls))


def test_other_settings_relabel_and_never_repeat(logs, store):
    unnamed = [entry | {"response": {}, "team": "parcels", "stage": f"s{n % 2}"} for n, entry in enumerate(FIRST)]
    put(logs / "log", lines(unnamed) + JUNK)
    for settings, agents in [
        ({}, ["support"] * 20),
        ({"agent": "team"}, ["parcels"] * 20),
        ({"format": "har"}, ["parcels"] * 20),
        ({"exclude": ["stage=s1"]}, ["support"] * 10),
        ({}, ["support"] * 20),
    ]:
        read(store, logs, **settings)
        assert Store(store).scan_requests(EVERYTHING).collect()["agent"].to_list() == agents
    assert counts(store) == (1, 0)


def test_a_file_that_could_not_be_opened_is_tried_again(logs, store, monkeypatch):
    log = put(logs / "log", lines(FIRST))
    read(store, logs)
    append(log, lines(MORE))
    real = LocalFiles.open

    def refusing(self, address):
        if address == str(log):
            raise PermissionError(13, "Permission denied")
        return real(self, address)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFiles, "open", refusing)
        assert "Permission denied" in read(store, logs).too_many_unreadable
    summary = read(store, logs)
    assert (summary.calls, summary.too_many_unreadable, problems(store)) == (20, None, [])
