"""The same records, saved in the ways that people and tools save them."""

import csv
import gzip
import io
import json
import lzma
import os
import sys
import threading
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.store.store import Store
from tests.pipeline.ingest.logs import EVERYTHING, contents, ids, ids_of, lines, problems, put, read, record, records

RECORDS = records(30)
CLEAN = lines(RECORDS)
BOM = b"\xef\xbb\xbf"


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def as_csv(entries, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerow(entries[0])
    writer.writerows([[v if isinstance(v, str) else json.dumps(v, indent=1) for v in e.values()] for e in entries])
    return text.getvalue().encode()


def as_parquet(entries, **columns):
    table = pa.Table.from_pylist(entries)
    for name, column in columns.items():
        table = table.set_column(table.schema.get_field_index(name), name, column)
    file = io.BytesIO()
    pq.write_table(table, file, row_group_size=7)
    return file.getvalue()


TYPED_COLUMNS = {
    "timestamp": pa.array([datetime.fromisoformat(entry["timestamp"]) for entry in RECORDS], pa.timestamp("ns")),
    "request": pa.array([json.dumps(entry["request"]).encode() for entry in RECORDS]),
}
SAME = {
    "byte-order mark": BOM + CLEAN,
    "marked files joined": BOM + lines(RECORDS[:9]) + BOM + lines(RECORDS[9:]),
    "CRLF": CLEAN.replace(b"}\n", b"}\r\n"),
    "CR alone": CLEAN.replace(b"}\n", b"}\r"),
    "blank lines": b"\n \n" + CLEAN.replace(b"}\n", b"}\n\n\t\r\n"),
    "indented lines": b"  " + CLEAN.replace(b"}\n", b"}\n  "),
    "no last line end": CLEAN.rstrip(),
    "truncated while open": b"\0" * 5000 + CLEAN,
    "backwards": lines(RECORDS[::-1]),
    "joined without a line end": lines(RECORDS[:9]).rstrip() + lines(RECORDS[9:]),
    "commas after lines": CLEAN.replace(b"}\n", b"},\n"),
    "array": json.dumps(RECORDS).encode(),
    "indented array": BOM + json.dumps(RECORDS, indent=2).replace("\n", "\r\n").encode(),
    "array with a trailing comma": b"[\n" + CLEAN.replace(b"}\n", b"},\n") + b"]",
    "an envelope with a record on each line": b'{"data": [\n' + CLEAN.replace(b"}\n", b"},\n")[:-2] + b"\n]}\n",
    "arrays joined": (json.dumps(RECORDS[:9]) + "\n[]" + json.dumps(RECORDS[9:])).encode(),
    "concatenated": CLEAN.replace(b"}\n", b"}"),
    "indented objects": "\n".join(json.dumps(entry, indent=4) for entry in RECORDS).encode(),
    "gzip": gzip.compress(CLEAN),
    "gzip members": gzip.compress(CLEAN[:1000]) + gzip.compress(b"") + gzip.compress(CLEAN[1000:]) + b"\0" * 512,
    "gzip twice": gzip.compress(gzip.compress(CLEAN)),
    "gzipped array": gzip.compress(json.dumps(RECORDS, indent=1).encode()),
    "zstd": zstd(CLEAN),
    "zstd frames": b"\x50\x2a\x4d\x18\4\0\0\0abcd" + zstd(CLEAN[:1000]) + zstd(CLEAN[1000:]),
    "CSV": as_csv(RECORDS),
    "CSV from a spreadsheet": BOM + as_csv(RECORDS, delimiter=";") + b";;;;;\r\n",
    "CSV, all quoted, with tabs": as_csv(RECORDS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "CSV under a title": b"sep=,\nCalls, by day\n\nWhen,,,,What,\n" + as_csv(RECORDS) + b"   \n",
    "CSV with a last empty column": as_csv([entry | {"": ""} for entry in RECORDS]),
    "CSV with CR alone": as_csv(RECORDS, lineterminator="\r").replace(b"\n", b""),
    "CSV with spaces": as_csv(RECORDS, delimiter="|", quoting=csv.QUOTE_ALL).replace(b"|", b", "),
    "CSV with names in capitals": as_csv([{f"{k.upper()} ": v for k, v in entry.items()} for entry in RECORDS]),
    "CSV files joined": as_csv(RECORDS[:9]) + as_csv(RECORDS[9:]),
    "gzipped CSV": gzip.compress(as_csv(RECORDS)),
    "Parquet": as_parquet(RECORDS),
    "Parquet with typed times and bytes": as_parquet(RECORDS, **TYPED_COLUMNS),
    "gzipped Parquet": gzip.compress(as_parquet(RECORDS)),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    read(folder / "store", put(folder / "log.jsonl", CLEAN))
    assert ids(folder / "store") == ids_of(RECORDS)
    return contents(folder / "store")


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """A large file is streamed through buffers, which these shrink to a few records."""
    if request.param == "large":
        monkeypatch.setattr("pipeline.ingest.shards.FETCHED_WHOLE_BYTES", 0)
        monkeypatch.setattr("pipeline.ingest.content.SMALL_FILE_BYTES", 6000)
        monkeypatch.setattr("pipeline.ingest.content.LONGEST_FIRST_LINE", 7000)
        monkeypatch.setattr("pipeline.ingest.compression.PACKED_CHUNK_BYTES", 100)
        monkeypatch.setattr("pipeline.ingest.documents.CHUNK_BYTES", 300)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("name", SAME)
def test_gives_what_the_clean_log_gives(name, clean, logs, store):
    summary = read(store, put(logs / "EXPORT", SAME[name]).parent)
    assert (summary.calls, summary.problems, summary.skipped_files) == (30, [], [])
    assert contents(store) == clean


@pytest.mark.parametrize("name", ["LOG.JSONL.GZ", "log.csv", "a [1] *.txt", os.fsdecode(b"caf\xe9.log")])
def test_a_name_says_nothing_about_the_content(name, clean, logs, store):
    read(store, put(logs / name, CLEAN))
    assert contents(store) == clean
    assert read(store, logs).files_unchanged == 1


@pytest.mark.parametrize("name", ["CRLF", "zstd", "indented array", "Parquet"])
def test_standard_input(name, clean, store, monkeypatch):
    for _ in range(2):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME[name])))
        read(store, "-")
    assert contents(store) == clean
    assert Store(store).coverage(EVERYTHING).duplicate_records == 0


def test_named_pipe(clean, tmp_path, store):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN], daemon=True).start()
    read(store, pipe)
    assert contents(store) == clean


def with_line(number, line):
    return lines(RECORDS[: number - 1]) + line + b"\n" + lines(RECORDS[number:])


def in_array(number, item, indent):
    return json.dumps([*RECORDS[: number - 1], "X", *RECORDS[number:]], indent=indent).encode().replace(b'"X"', item)


DEEP = b'{"request": {"messages": ' + b"[" * 200_000 + b"]" * 200_000 + b"}}"
LINE = len(lines(RECORDS[:1]))
INDENTED_LINES = json.dumps(RECORDS[0], indent=2).count("\n") + 1


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize(
    ("data", "lost", "line"),
    [
        pytest.param(CLEAN[:-40], 30, 30, id="cut last line"),
        pytest.param(CLEAN[40:], 1, 1, id="cut first line"),
        pytest.param(with_line(1, CLEAN[:90]), 1, 1, id="first line cut short"),
        pytest.param(with_line(7, b"\xff\x00\x9c{]junk"), 7, 7, id="junk bytes"),
        pytest.param(with_line(1, b"\xff\x00\x9c{]junk"), 1, 1, id="junk bytes first"),
        pytest.param(with_line(7, b"{}{}{}{}"), 7, 7, id="junk objects"),
        pytest.param(with_line(7, b"17"), 7, 7, id="no object"),
        pytest.param(lines(RECORDS[:7])[:-90] + lines(RECORDS[7:]), 7, 7, id="writer restarted in mid-line"),
        pytest.param(with_line(7, DEEP), 7, 7, id="200,000 brackets"),
        pytest.param(with_line(1, b"[" * 200_000), 1, 1, id="200,000 open brackets first"),
        pytest.param(in_array(7, DEEP, None), 7, 1, id="200,000 brackets in an array"),
        pytest.param(in_array(7, b'{"a": nope, "b": "}"}', None), 7, 1, id="bad item in an array"),
        pytest.param(in_array(7, b'{"request": {"a', 2), 7, 2 + 6 * INDENTED_LINES, id="cut item in an array"),
        pytest.param(json.dumps(RECORDS).encode()[:-40], 30, 1, id="cut array"),
        pytest.param(json.dumps(RECORDS[:29]).encode()[:-1], 30, 1, id="array cut between items"),
        pytest.param(gzip.compress(CLEAN, 0)[:-40], 30, 30, id="cut gzip"),
        pytest.param(gzip.compress(lines(RECORDS[:29])) + lines(RECORDS[29:]), 30, 29, id="text after gzip"),
        pytest.param(zstd(lines(RECORDS[:29])) + zstd(lines(RECORDS[29:]))[:-9], 30, 29, id="cut zstd"),
        pytest.param(as_csv(RECORDS[:29]) + b"2027,anthropic", 30, as_csv(RECORDS[:29]).count(b"\n") + 1, id="cut CSV"),
    ],
)
def test_damage_costs_one_record(data, lost, line, logs, store):
    summary = read(store, put(logs / "log", data))
    assert ids(store) == ids_of(RECORDS[: lost - 1] + RECORDS[lost:])
    assert (summary.rejected_records, summary.unreadable_files, summary.too_many_unreadable) == (1, 0, None)
    assert problems(store) == [("log", line)]


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_content_that_exactly_fills_a_buffer_is_not_the_end(pack, logs, store, monkeypatch):
    monkeypatch.setattr("pipeline.ingest.compression.PACKED_CHUNK_BYTES", 7)
    monkeypatch.setattr("pipeline.ingest.compression.CHUNK_BYTES", 128 << 10)
    read(store, put(logs / "log", pack(b"".join(lines([entry]).ljust(50_000) for entry in RECORDS))))
    assert (ids(store), problems(store)) == (ids_of(RECORDS), [])


@pytest.mark.parametrize("cut", [4, 9, 50, 200, 333])
@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_a_cut_member_invents_nothing_and_the_next_is_read(pack, cut, logs, store):
    first, later = records(1000), records(300, first=1000)
    read(store, put(logs / "log", pack(lines(first))[:-cut] + pack(lines(later))))
    assert set(ids_of(first[:600] + later)) <= set(ids(store)) <= set(ids_of(first + later))
    assert " stream is " in Store(store).coverage(EVERYTHING).problems[-1].cause


@pytest.mark.parametrize(
    ("name", "data", "verdict"),
    [
        ("README.md", b"# Logs\n\nOne looks like this:\n" + lines([record(99)]), "skipped"),
        ("notes.txt", b"Exported on Monday, by hand\n", "skipped"),
        ("server.log", b"[INFO] started\n[INFO] stopped\n", "skipped"),
        ("chart.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "skipped"),
        (".DS_Store", b"\0\0\0\1Bud1\0\0", "skipped"),
        ("manifest.json", b'{\n "files": ["a"],\n "input_tokens": 3\n}', "skipped"),
        ("metrics.jsonl", b'{"cpu": 1}\n{"cpu": 2}\n', "skipped"),
        ("users.csv", b"name,plan\nAda,free\n", "skipped"),
        ("prices.parquet", as_parquet([{"usd": 1}]), "skipped"),
        ("_SUCCESS", b"", None),
        ("quiet-hour.json", b"[]\n", None),
        ("quiet-hour.csv", b"timestamp,request\n", "skipped"),
        ("quiet-hour.jsonl.gz", gzip.compress(b""), None),
        ("unknown.jsonl", b'{"call": {"in": {"messages": [{"role": "user"}]}}}\n', "unreadable"),
        ("junk.jsonl", b"\x00\x01\x02\xff", "unreadable"),
        ("log.jsonl.xz", lzma.compress(CLEAN), "unreadable"),
        ("one-call.json", CLEAN[:200], "unreadable"),
        ("cut.gz", gzip.compress(CLEAN)[:12], "unreadable"),
        ("cut.parquet", as_parquet(RECORDS)[:-9], "unreadable"),
        ("powershell.log", CLEAN.decode().encode("utf-16"), "unreadable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_calls(name, data, verdict, logs, store):
    put(logs / "log.jsonl", CLEAN)
    path = str(put(logs / name, data))
    for summary in read(store, logs), read(store, logs):
        assert bool(summary.too_many_unreadable) == (verdict == "unreadable")
    coverage = Store(store).coverage(EVERYTHING)
    assert ids(store) == ids_of(RECORDS)
    assert coverage.skipped_files == [path] * (verdict == "skipped")
    assert coverage.unreadable_files == (verdict == "unreadable")
    assert [problem.source for problem in coverage.problems] == [path] * (verdict == "unreadable")


def test_the_only_file_is_never_skipped_without_a_reason(logs, store):
    summary = read(store, put(logs / "log.txt", CLEAN.decode().encode("utf-16")))
    assert "UTF-16" in summary.too_many_unreadable
    assert not summary.found_requests
