"""The store's page has every column, and its queries give the right answers."""

import re

import duckdb
import pytest

from pipeline.formats.links import LINKS
from pipeline.store.schema import BLOCKS, REQUESTS
from pipeline.store.texts import TEXTS
from tests.docs.pages import ROOT, blocks, prose
from tests.end_to_end.traffic import LOSS_A_MISS_USD, night, write_log

PAGE = ROOT / "docs/store.md"


@pytest.mark.parametrize(
    ("table", "schema"), [("requests", REQUESTS), ("blocks", BLOCKS), ("texts", TEXTS), ("links", LINKS)]
)
def test_every_column_is_described(table, schema):
    section = prose(PAGE).partition(f"### {table}\n")[2].partition("\n#")[0]
    first_cells = " ".join(re.findall(r"(?m)^\|([^|]*)", section))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(schema)


def test_the_queries(cacheleak, tmp_path):
    records = night()
    for record in records[20:]:
        record["request"]["tools"] = [{"name": "refund", "input_schema": {"type": "object"}}]
    cacheleak("run", write_log("log", records))
    cacheleak("ingest", write_log("overlapping", records[10:30]))
    (tmp_path / ".cacheleak/v1/days/2027-01-03/requests/left-by-a-killed-run.parquet").touch()

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        by_route, by_model = (database.execute(query).fetchall() for query in blocks(PAGE, "sql"))
    assert by_route == [
        ("support", "/chat", 20, 0, pytest.approx(19 * LOSS_A_MISS_USD, rel=0.02)),
        ("billing", "/chat", 20, pytest.approx(19 * 4000 / (20 * 4010)), 0),
    ]
    assert by_model == [("claude-sonnet-4-6", 40, 40 * 4010)]

    (script,), variables = blocks(PAGE, "python"), {}
    exec(script, variables)
    assert variables["offered"].rows() == [("billing", "refund", 20)]
