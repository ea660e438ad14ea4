from datetime import date

import pytest

from pipeline.errors import CacheleakError
from pipeline.ingest.sample import sample_source
from pipeline.ingest.sources import folder_date, list_files
from tests.pipeline.ingest.logs import day, lines, put, read, records

TREE = ["a.jsonl", "b.gz", ".trace/c.jsonl", "x/d.jsonl", "x/y/e.jsonl", ".git/HEAD"]


def names(logs, *sources, window=None):
    listed = list_files([f"{logs}/{source}" for source in sources], window)
    return [entry.address.removeprefix(f"{logs}/") for entry in listed]


@pytest.mark.parametrize(
    ("sources", "found"),
    [
        ([""], [".trace/c.jsonl", "a.jsonl", "b.gz", "x/d.jsonl", "x/y/e.jsonl"]),
        (["x/", "x/y/../d.jsonl"], ["x/d.jsonl", "x/y/e.jsonl"]),
        (["*.jsonl"], ["a.jsonl"]),
        (["[ab].*"], ["a.jsonl", "b.gz"]),
        (["?/*.jsonl"], ["x/d.jsonl"]),
        (["x/**/*.jsonl"], ["x/d.jsonl", "x/y/e.jsonl"]),
        (["x/**"], ["x/d.jsonl", "x/y/e.jsonl"]),
    ],
    ids=str,
)
def test_each_file_is_listed_once(sources, found, logs):
    for name in TREE:
        put(logs / name, b"")
    (logs / "x/y/loop").symlink_to(logs / "x")
    (logs / "dangling").symlink_to(logs / "gone")
    assert names(logs, *sources) == found


@pytest.mark.parametrize(
    ("source", "message"),
    [("gone.jsonl", "no such file or folder"), ("gone/*.gz", "nothing matches"), ("ftp://host/a", "must be s3://")],
)
def test_a_missing_source_is_an_error(source, message):
    with pytest.raises(CacheleakError, match=message):
        list_files([source])


@pytest.mark.parametrize(
    ("folder", "found"),
    [
        ("s3://logs/team/2027-01-09", date(2027, 1, 9)),
        ("/logs/20270109", date(2027, 1, 9)),
        ("/logs/dt=2027-01-09", date(2027, 1, 9)),
        ("/logs/us-east-1/2027/01/09", date(2027, 1, 9)),
        ("/runs/year=2027/month=1/day=9", date(2027, 1, 9)),
        ("/logs/2027/01", None),
        ("/logs/20271399", None),
        ("/logs/export-2027-01-09", None),
        ("/accounts/202701091234", None),
        ("/logs/org=2027/team=1/user=9", None),
    ],
)
def test_folder_date(folder, found):
    assert folder_date(folder) == found


def test_only_date_folders_near_the_window_are_listed(logs):
    for number in range(7, 14):
        put(logs / f"2027/01/{number:02}/23/log", b"")
    put(logs / "2027-01-01.jsonl", b"")
    near = [f"2027/01/{number:02}/23/log" for number in (9, 10, 11)]
    assert names(logs, "", window=day(10)) == ["2027-01-01.jsonl", *near]
    assert names(logs, "*/*/*", window=day(10)) == near
    assert names(logs, "2027/01/07", window=day(10)) == ["2027/01/07/23/log"]


def test_a_store_among_the_logs_is_not_read(logs):
    put(logs / "log", lines(records(3)))
    read(logs / "store", logs)
    summary = read(logs / "store", logs)
    assert (summary.files_unchanged, summary.files_read, summary.skipped_files) == (1, 0, [])


def test_a_sample_is_spread_over_the_files(logs):
    for number in range(10):
        put(logs / f"{number}.jsonl", b"\n" + lines(records(5)))
    put(logs / "22/data/call_input.json.gz", b"{}")
    sample = sample_source([str(logs)], files=2, records=3)
    assert sample.files_listed == 10
    assert [(file.name[-7:], file.container, [line for line, _ in file.records]) for file in sample.files] == [
        ("0.jsonl", "JSON lines", [2, 3, 4]),
        ("5.jsonl", "JSON lines", [2, 3, 4]),
    ]
    attachment = sample.files[0].attachment
    assert (attachment("call_input.json.gz"), attachment("../0.jsonl"), attachment("..")) == (b"{}", None, None)
