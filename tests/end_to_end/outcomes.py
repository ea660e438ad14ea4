"""A night with every kind of route, and whether two runs on it came to the same."""

import gzip
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from random import Random

import msgspec
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pipeline.demo.calls import Day
from pipeline.demo.routes import ROUTES
from tests.end_to_end.traffic import report


def demo_lines():
    """Every route of the demo. Those that start at once cross midnight, where the store's partitions part."""
    day = Day(datetime(2027, 1, 2, 23, 30, tzinfo=UTC), True, Random(5))
    return [msgspec.json.encode(record) + b"\n" for route in ROUTES for record in islice(route(day), 40)]


def outcome():
    result = report()
    result["coverage"].pop("duplicate_records")
    return rounded(result), pl.read_parquet("out/requests.parquet").sort("call_key")


def rounded(value):
    """Sums of floats differ in their last bits with the order of addition."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value


def assert_same_as(clean):
    result = report()
    result["coverage"].pop("duplicate_records")
    assert result == clean[0]
    assert_frame_equal(outcome()[1], clean[1])


def scatter(lines, random, files):
    """Writes each line to one of a few files, some of them gzipped, and gives their paths."""
    shares = [[] for _ in range(files)]
    for line in lines:
        random.choice(shares).append(line)
    Path("logs").mkdir()
    paths = [Path(f"logs/{number}.jsonl{random.choice(['', '.gz'])}") for number in range(files)]
    for path, share in zip(paths, shares, strict=True):
        path.write_bytes(gzip.compress(b"".join(share), 1) if path.suffix == ".gz" else b"".join(share))
    return paths
