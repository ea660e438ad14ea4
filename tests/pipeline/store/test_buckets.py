"""Logs and the store in buckets, on emulators."""

import base64
import gzip
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from urllib.request import Request, urlopen

import pytest

from pipeline.errors import CacheleakError
from pipeline.store import buckets
from pipeline.store.files import files_at
from pipeline.store.store import Store
from tests.end_to_end.traffic import report
from tests.pipeline.ingest.logs import EVERYTHING, contents, day, ids, ids_of, lines, put, read, record, records
from tests.pipeline.ingest.test_containers import as_parquet
from tests.pipeline.store.servers import LOOPBACK, Line, free_port, serving
from tests.pipeline.store.test_store import save


@pytest.fixture(scope="module")
def s3_port(program):
    port = free_port()
    with serving([program("moto_server"), "--host", LOOPBACK, "--port", port], port):
        urlopen(Request(f"http://{LOOPBACK}:{port}/bucket", method="PUT")).close()
        yield port


@pytest.fixture(autouse=True)
def fresh_clients(monkeypatch):
    monkeypatch.setattr(buckets, "RETRY_SECONDS", (0.0, 0.0))
    buckets.connect.cache_clear()
    yield
    buckets.connect.cache_clear()


@pytest.fixture
def line(s3_port, monkeypatch):
    with Line(s3_port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        yield relay
        relay.shutdown()


@pytest.fixture
def s3(line, tmp_path):
    return f"s3://bucket/{tmp_path.name}"


@pytest.fixture
def azure(program, monkeypatch):
    port, key = free_port(), base64.b64encode(b"dummy").decode()
    monkeypatch.setenv("AZURITE_ACCOUNTS", f"dummy:{key}")
    monkeypatch.setenv(
        "AZURE_STORAGE_CONNECTION_STRING",
        f"AccountName=dummy;AccountKey={key};BlobEndpoint=http://{LOOPBACK}:{port}/dummy;",
    )
    options = ["--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent"]
    with serving([program("azurite-blob"), "--blobHost", LOOPBACK, "--blobPort", port, *options], port):
        buckets.CONNECTORS["az"]("bucket").create_dir("bucket")
        yield "az://bucket/night"


@pytest.fixture
def gcs(monkeypatch, tmp_path):
    port = free_port()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{LOOPBACK}:{port}")
    options = ["--host", LOOPBACK, "--port", port, "--default-bucket", "bucket", "--in-memory"]
    with serving([sys.executable, "-m", "gcp_storage_emulator", "start", *options], port, cwd=tmp_path):
        yield "gs://bucket/night"


def upload(folder, objects):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: files_at(folder).write(f"{folder}/{name}", objects[name]), objects))


@pytest.mark.parametrize(("cloud", "objects"), [("s3", 1001), ("azure", 50), ("gcs", 50)])
def test_logs_and_store_in_a_bucket(cloud, objects, request, cacheleak, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.ingest.shards.FETCHED_WHOLE_BYTES", 1000)
    root, small = request.getfixturevalue(cloud), records(objects)
    logs = {f"2027-01-02/time {number}+é.json": lines([entry]) for number, entry in enumerate(small)}
    logs["2027-01-03/batch.jsonl.gz"] = gzip.compress(lines(records(200, on=3)) + b"junk\n")
    logs["2027-01-03/export.parquet"] = as_parquet(records(9, first=200, on=3))
    upload(f"{root}/logs", logs)
    store = f"{root}/store"
    assert cacheleak("run", f"{root}/logs/", "--store", store).exit_code == 0
    assert report()["totals"]["requests"] == objects + 209
    read(tmp_path / "store", put(tmp_path / "log", lines(small + records(209, on=3))))
    assert contents(store) == contents(tmp_path / "store")
    assert [problem.line for problem in Store(store).coverage(EVERYTHING).problems] == [201]
    assert read(store, f"{root}/logs/*/*.gz", f"{root}/logs/2027-01-03/export.parquet").files_unchanged == 2
    assert read(tmp_path / "near", f"{root}/logs", window=day(4)).calls == 209

    result = save(store, day(2))
    assert Store(store).latest_result() == result
    assert Store(store).outcomes(result).collect().height == 1
    assert Store(store).prune(date(2027, 1, 3))[::3] == ([date(2027, 1, 2)], 1)
    assert Store(store).prune(date(2027, 1, 3)).files == 0
    with pytest.raises(CacheleakError, match="no such file or folder"):
        read(store, f"{root}/gone")


def test_nothing_is_downloaded_twice_and_far_days_are_not_listed(s3, line, store):
    upload(s3, {f"2027/01/{on:02}/log": lines([record(1, on)]) for on in range(1, 8)})
    line.requests.clear()
    for on in 2, 3:
        read(store, s3, window=day(on))
    assert ids(store) == ids_of(record(1, on) for on in range(1, 5))
    downloads = [request[-6:] for request in line.requests if request.startswith("GET") and request.endswith("/log")]
    assert sorted(downloads) == ["01/log", "02/log", "03/log", "04/log"]
    assert not [request for request in line.requests if "01%2F05" in request]


def test_a_short_outage_is_outlasted(s3, line, store):
    upload(s3, {"log": lines(records(3))})
    failures = iter(range(4))  # more than the client's own attempts
    line.breaks = lambda request: request.startswith("GET") and next(failures, None) is not None
    assert read(store, f"{s3}/log").calls == 3


def test_a_log_that_cannot_be_downloaded_is_reported_and_read_next_time(s3, line, store):
    upload(s3, {"a": lines(records(3)), "b": lines(records(3, first=3))})
    line.breaks = lambda request: request.endswith("/b")
    assert read(store, s3).too_many_unreadable.startswith("1 of 2 log files")
    line.breaks = lambda request: False
    assert read(store, s3).too_many_unreadable is None
    assert (ids(store), Store(store).coverage(EVERYTHING).problems) == (ids_of(records(6)), [])


@pytest.mark.parametrize("table", ["texts", "commits"])
def test_a_broken_upload_fails_the_run_and_loses_nothing(table, s3, line, logs):
    put(logs / "log", lines(records(3)))
    line.breaks = lambda request: request.startswith(("PUT", "POST")) and f"/{table}/" in request
    with pytest.raises(CacheleakError, match="Cannot write to the store at s3://"):
        read(s3, logs)
    line.breaks = lambda request: False
    read(s3, logs)
    assert (len(contents(s3)), Store(s3).coverage(EVERYTHING).duplicate_records) == (3, 0)


def test_an_upload_to_azure_that_never_ended_is_not_seen(azure, logs):
    read(azure, put(logs / "log", lines(records(3))))
    result = save(azure, day(2))
    system = buckets.CONNECTORS["az"]("bucket")
    names = ["commits/29990101T000000000000-0.json", "results/open_open_29990101T000000000000-0.json"]
    uploads = [system.open_output_stream(f"bucket/night/v1/{name}") for name in names]
    assert (ids(azure), Store(azure).latest_result()) == (ids_of(records(3)), result)
    for unfinished in uploads:
        unfinished.close()
