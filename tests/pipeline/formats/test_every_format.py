"""What must hold of all formats alike."""

import csv
import json
import random

import polars as pl
import pytest

from pipeline.formats.base import Rejected
from pipeline.formats.registry import FORMATS
from tests.docs.pages import ROOT
from tests.formats.writers import WRITERS
from tests.pipeline.formats.reading import NATIVE, START_US, items, only_call, stored, texts

TIMED = [name for name in WRITERS if name != "batch"]
FACTS = ("agent", "route", "input_tokens", "read_tokens", "write_tokens", "output_tokens", "failed")
EXPECTED = ("support", "/chat", 9740, 9000, 700, 7, False)


def rows(name, record=NATIVE):
    return list(WRITERS[name](record, 0))


@pytest.mark.parametrize("name", TIMED)
def test_one_call_logged_twice_is_one_call(name, tmp_path):
    found = stored(tmp_path, rows(name) * 2, rows(name)[::-1])
    assert found.select("log_format", *FACTS).rows() == [(name, *EXPECTED)]
    assert found["timestamp"].dt.epoch("us").to_list() == [START_US]


@pytest.mark.parametrize("name", WRITERS)
def test_the_prompt_is_the_native_one_whether_or_not_the_format_is_forced(name):
    assert texts(only_call(*rows(name))) == texts(only_call(*rows(name), format=name)) == texts(only_call(NATIVE))


def as_csv(records, path, delimiter=",", respell=str):
    cells = [
        {respell(key): json.dumps(value) if isinstance(value, dict | list) else value for key, value in row.items()}
        for row in records
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in cells for key in row)), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(cells)
    return path


@pytest.mark.parametrize("name", [name for name in TIMED if "resourceSpans" not in rows(name)[0]])
def test_as_csv(name, tmp_path):
    assert stored(tmp_path, as_csv(rows(name), tmp_path / "log")).select(FACTS).rows() == [EXPECTED]


@pytest.mark.parametrize("respell", [str.upper, str.lower, lambda key: key.replace("_", " ").title()])
@pytest.mark.parametrize("name", ["litellm-spend", "langfuse", "langsmith", "helicone", "vertex", "databricks"])
def test_a_table_with_respelt_columns(name, respell, tmp_path):
    found = stored(tmp_path, as_csv(rows(name), tmp_path / "log", respell=respell))
    assert found.select(pl.col("timestamp").dt.epoch("us"), *FACTS).rows() == [(START_US, *EXPECTED)]


@pytest.mark.parametrize(
    ("delimiter", "tokens", "latency"),
    [(",", "9,000", "1,800.5"), (";", "9.000", "1.800,5"), (";", "9\u00a0000", "1800,5"), (";", "9000", "1800.5")],
)
def test_numbers_as_a_spreadsheet_shows_them(delimiter, tokens, latency, tmp_path):
    row = rows("helicone")[0] | {"response_body": None, "prompt_cache_read_tokens": tokens, "delay_ms": latency}
    found = stored(tmp_path, as_csv([row], tmp_path / "log", delimiter))
    assert found.select("read_tokens", "latency_ms").rows() == [(9000, 1800.5)]


@pytest.mark.parametrize("name", ["litellm-spend", "helicone"])
def test_a_row_of_totals_is_no_call(name):
    totals = dict.fromkeys(rows(name)[0], "") | {"request_id": "Total", "prompt_tokens": 9740}
    assert items(totals) == [Rejected("the record has neither a time nor a request body")]


def test_a_file_may_mix_them_in_any_order(tmp_path):
    records = []
    for second, name in enumerate(TIMED):
        native = NATIVE | {"timestamp": f"2027-01-02T22:00:{second:02}Z", "route": name}
        records += [*rows(name, native), native | {"timestamp": f"2027-01-02T23:00:{second:02}Z", "route": "native"}]
    random.Random(1).shuffle(records)
    found = stored(tmp_path, records)
    assert found["route"].to_list() == found["log_format"].to_list() == TIMED + ["native"] * len(TIMED)


def test_each_is_in_the_manual():
    page = (ROOT / "docs/getting-logs.md").read_text("utf-8")
    assert [name for name in FORMATS if f"| `{name}` |" not in page] == []


def test_wrappings_without_end_are_refused():
    record = NATIVE
    for _ in range(50):
        record = {"data": [record]}
    assert [type(item) for item in items(record)] == [Rejected]
