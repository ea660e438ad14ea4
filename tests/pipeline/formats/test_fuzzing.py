"""Records with one thing changed at random, through each reader and through the whole job."""

import copy
import json
import random
from pathlib import Path

import polars as pl
import pytest

from pipeline.call import Call
from pipeline.errors import BadRecord
from pipeline.formats.base import Link, Rejected
from pipeline.formats.links import links_frame
from pipeline.formats.reader import ODD_SHAPE, Reader
from pipeline.grouping.spans import with_spans_joined
from pipeline.ingest.tabulate import Tabulator
from pipeline.settings import Settings
from tests.end_to_end.traffic import LOSS_A_MISS_USD, calls, report, write_log
from tests.formats.writers import WRITERS
from tests.pipeline.formats import test_tracing as tracing
from tests.pipeline.formats.reading import NATIVE, encoded, log_events, span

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
    "\0",
    [],
    [None],
    [[]],
    [1],
    [{}],
    {},
    {"role": 1},
    {"a": None},
)
SEEDS = {name: list(write(NATIVE, 0)) for name, write in WRITERS.items()} | {
    "native": [NATIVE, NATIVE],
    "indexed": [span("a", tracing.CHAT | tracing.INDEXED), span("b", tracing.LLM | tracing.FLATTENED, parent="a")],
    "events": [log_events("a", ("user", {"content": "Hi"})), tracing.PHOENIX_ROW],
    "langchain": [tracing.RUN | {"inputs": {"messages": [tracing.LANGCHAIN]}}],
    "wrapped": [
        {"logEvents": [{"timestamp": 1, "message": json.dumps(next(WRITERS["bedrock"](NATIVE, 0)))}]},
        {"trace": {"id": "t"}, "observations": list(WRITERS["langfuse"](NATIVE, 0))},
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


def odd_night(seed):
    """The odd records of every format, and leaking routes in which half of the records are odd."""
    rng = random.Random(seed)
    records = [record for name in SEEDS for record in odd_records(name, 60, seed)]
    for name, write in (WRITERS | {"native": lambda record, _: [record]}).items():
        rows = [row for number, record in enumerate(calls(name, 12, leaking=True)) for row in write(record, number)]
        records += [encoded(mutated(row, rng) if rng.random() < 0.5 else row) for row in rows]
    rng.shuffle(records)
    return b"\n".join(records)


@pytest.mark.parametrize("seed", range(4))
def test_odd_records_never_stop_a_run_or_change_a_sound_route(cacheleak, seed):
    Path("odd.jsonl").write_bytes(odd_night(seed))
    write_log("sound.jsonl", [record | {"deployment": "its own"} for record in calls("sound", leaking=True)])
    result = cacheleak("run", "odd.jsonl", "sound.jsonl", "--workers", 1, env={"CACHELEAK_TRACEBACK": "1"})
    assert result.exit_code == 0 or "over a tenth" in result.stderr, result.stderr
    (sound,) = (group for group in report()["groups"] if group["agent"] == "sound")
    assert (sound["requests"], [finding["cause"] for finding in sound["findings"]]) == (20, ["timestamp"])
    assert sound["leak_usd"] == pytest.approx(19 * LOSS_A_MISS_USD, rel=0.02)
    assert pl.read_parquet("out/requests.parquet")["call_key"].n_unique() == report()["totals"]["requests"]
