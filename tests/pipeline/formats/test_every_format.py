"""What must hold of all formats alike."""

import copy
import csv
import json
import random

import polars as pl
import pytest

from pipeline.call import Call
from pipeline.errors import BadRecord
from pipeline.formats.base import Link, Rejected
from pipeline.formats.links import links_frame
from pipeline.formats.reader import ODD_SHAPE, Reader
from pipeline.formats.registry import FORMATS
from pipeline.grouping.spans import with_spans_joined
from pipeline.ingest.tabulate import Tabulator
from pipeline.settings import Settings
from tests.docs.pages import ROOT
from tests.formats.writers import WRITERS
from tests.pipeline.formats import test_tracing as tracing
from tests.pipeline.formats.reading import NATIVE, START_US, encoded, items, log_events, only_call, span, stored, texts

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


ODD_VALUES = (
    None,
    True,
    -1,
    1e308,
    10**30,
    "",
    "²",
    "x",
    "{",
    '"',
    "[[]]",
    "\ud800",
    [],
    [None],
    [[]],
    [1],
    [{}],
    {},
    {"role": 1},
    {"a": None},
)
SEEDS = {name: rows(name) for name in WRITERS} | {
    "native": [NATIVE, NATIVE],
    "indexed": [span("a", tracing.CHAT | tracing.INDEXED), span("b", tracing.LLM | tracing.FLATTENED, parent="a")],
    "events": [log_events("a", ("user", {"content": "Hi"})), tracing.PHOENIX_ROW],
    "langchain": [tracing.RUN | {"inputs": {"messages": [tracing.LANGCHAIN]}}],
    "wrapped": [
        {"logEvents": [{"timestamp": 1, "message": json.dumps(rows("bedrock")[0])}]},
        {"trace": {"id": "t"}, "observations": rows("langfuse")},
    ],
}


def mutated(value, rng):
    """The value with one thing changed somewhere inside it, JSON within strings included."""
    if isinstance(value, str) and value[:1] in ("{", "[") and value[-1:] in ("}", "]") and rng.random() < 0.9:
        return json.dumps(mutated(json.loads(value), rng)) if value[1:2] in '"{[' else value[1:]
    if not value or not isinstance(value, dict | list) or rng.random() < 0.06:
        return copy.deepcopy(rng.choice(ODD_VALUES))
    value = copy.copy(value)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.05:
        del value[key]
    else:
        value[key] = mutated(value[key], rng)
    return value


def odd_records(name, count, seed=0):
    rng = random.Random(f"{name} {seed}")
    for _ in range(count):
        record = rng.choice(SEEDS[name])
        yield encoded(record if rng.random() < 0.1 else mutated(record, rng))


@pytest.mark.parametrize("name", SEEDS)
def test_an_odd_record_is_read_or_rejected_with_its_own_cause(name):
    tabulator, links, answered = Tabulator(), [], set()
    for place, log_format, item in Reader(Settings()).read(enumerate(odd_records(name, 600))):
        answered.add(place)
        if isinstance(item, Call):
            try:
                tabulator.add(item, log_format, place)
            except BadRecord as error:
                item = Rejected(str(error))
        if isinstance(item, Link):
            links.append(item)
        if isinstance(item, Rejected):
            assert item.reason != ODD_SHAPE
            assert "parcel" not in item.reason
    assert len(answered) == 600
    requests = pl.concat(tables.requests for tables in tabulator.flush().values()).unique("call_key")
    assert 0 < with_spans_joined(requests.lazy(), links_frame(links).lazy()).collect().height <= requests.height


def test_wrappings_without_end_are_refused():
    record = NATIVE
    for _ in range(50):
        record = {"data": [record]}
    assert [type(item) for item in items(record)] == [Rejected]
