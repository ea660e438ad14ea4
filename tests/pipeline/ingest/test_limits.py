"""Input past the limits, and input that is mangled at random, never stops a run."""

import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.store.store import Store
from tests.pipeline.ingest.logs import EVERYTHING, ids, ids_of, lines, problems, put, read, record, records
from tests.pipeline.ingest.test_containers import SAME, as_csv

# A process's peak starts from that of its parent, so a small one stands between the ingest and the tests.
INGEST = """
import resource, subprocess, sys
ingest = "import sys; from tests.pipeline.ingest.logs import read; read(*sys.argv[1:])"
subprocess.run([sys.executable, "-c", ingest, *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


@pytest.mark.parametrize(("before", "gigabytes"), [(10, 4), (0, 1)], ids=["among others", "first"])
def test_a_line_of_gigabytes_in_a_small_gzip_is_refused_in_little_memory(before, gigabytes, logs, store, pytestconfig):
    entries = records(20)
    line = gzip.compress(b'{"request": "') + gzip.compress(b"x" * 2**24) * 64 * gigabytes + gzip.compress(b'"}\n')
    put(logs / "log.gz", gzip.compress(lines(entries[:before])) + line + gzip.compress(lines(entries[before:])))
    command = [sys.executable, "-c", INGEST, store, logs]
    assert int(subprocess.check_output(command, cwd=pytestconfig.rootpath)) < 10**9
    assert ids(store) == ids_of(entries)
    [problem] = Store(store).coverage(EVERYTHING).problems
    assert (problem.line, problem.cause) == (before + 1, "the record is larger than the limit of 128 MB")


@pytest.mark.parametrize("save", [lines, as_csv])
def test_a_record_past_the_limit_costs_only_itself(save, logs, store, monkeypatch):
    monkeypatch.setattr("pipeline.ingest.record.MAX_RECORD_BYTES", 2000)
    read(store, put(logs / "log", save([record(0), record(1, route="x" * 9000), record(2)])))
    assert (ids(store), len(problems(store))) == (ids_of([record(0), record(2)]), 1)


def test_a_line_of_millions_of_empty_objects_is_one_bad_record(logs, store):
    joined = lines(records(1500, first=2)).replace(b"\n", b"")
    read(store, put(logs / "log", lines(records(2)) + b"{}" * 5_000_000 + b"\n" + joined + b"\n"))
    assert (ids(store), len(problems(store))) == (ids_of(records(1502)), 1)


def test_a_request_of_tens_of_megabytes_is_kept(logs, store):
    large = record(1)
    large["request"]["messages"][0]["content"] = "A picture in words. " * 2_000_000
    read(store, put(logs / "log", lines([large, record(2)])))
    assert (ids(store), problems(store)) == (ids_of([large, record(2)]), [])


@pytest.mark.parametrize("odd", ["\ud800", "\0", 1e400, 10**30, -1, [], {"a": None}, True], ids=ascii)
@pytest.mark.parametrize("in_array", [False, True])
def test_an_odd_value_in_any_field_spares_its_neighbours(odd, in_array, logs, store):
    entries = [record(0)]
    for field in [*record(0), "session", "release", "deployment", "latency_ms", "ttft_ms"]:
        entries.append(record(len(entries), **{field: odd}))
    for part, field in [("request", "system"), ("request", "model"), ("response", "id"), ("response", "usage")]:
        entries.append(record(len(entries)))
        entries[-1][part][field] = odd
    entries.append(record(99))
    text = json.dumps(entries) if in_array else "\n".join(map(json.dumps, entries))
    summary = read(store, put(logs / "log", text.encode()))
    assert summary.calls + summary.rejected_records == len(entries)
    assert {"msg_2_00000", "msg_2_00099"} <= set(Store(store).scan_requests(EVERYTHING).collect()["request_id"])


EDITS = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 300),
        st.binary(max_size=4) | st.sampled_from([b'"', b"\\", b"{", b"[", b"]", b"}", b"\n", b"\r", b"\x1f\x8b\x08"]),
    ),
    min_size=1,
    max_size=4,
)


@settings(max_examples=150)
@given(st.sampled_from(sorted(SAME)), EDITS)
def test_a_mangled_file_spares_its_neighbour_and_is_never_passed_in_silence(tmp_path_factory, name, edits):
    folder, data = tmp_path_factory.mktemp("fuzz"), SAME[name]
    for share, removed, inserted in edits:
        at = int(share * len(data))
        data = data[:at] + inserted + data[at + removed :]
    put(folder / "logs/mangled", data)
    put(folder / "logs/sound", lines(records(2, on=9)))
    summary = read(folder / "store", folder / "logs")
    assert set(ids_of(records(2, on=9))) <= set(
        Store(folder / "store").scan_requests(EVERYTHING).collect()["request_id"]
    )
    assert summary.calls > 22 or summary.problems or summary.skipped_files or len(data) < 9
