"""Writes the store that this release leaves for later ones to open: `python -m tests.pipeline.store.released.make`.

Run it once for each new format version, and never replace the store of a version that has been released.
"""

import json
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from random import Random

from msgspec import to_builtins

from pipeline.demo.calls import Day
from pipeline.demo.routes import claims_agent, underwriting
from pipeline.store.schema import FORMAT_VERSION
from tests.catalogue.product import COMMAND, clean_environment
from tests.formats.writers import counts, openinference
from tests.pipeline.ingest.logs import lines

CALLS = 8  # of each route, each day


def make(store):
    """Two nights of the demo's traffic, one route of it as spans, and a junk line. Gives the logged totals."""
    totals = {}
    for day in "2027-01-02", "2027-01-03":
        traffic = Day(datetime.fromisoformat(day).replace(tzinfo=UTC), False, Random(day))
        native, traced = (to_builtins(list(islice(route(traffic), CALLS))) for route in (claims_agent, underwriting))
        spans = [span for number, record in enumerate(traced) for span in openinference(record, number)]
        with tempfile.TemporaryDirectory() as scratch:
            # From standard input, so that the store names no folder of the machine that made it.
            command = [COMMAND, "run", "-", "--store", store, "--day", day]
            log = lines(native + spans) + b"junk\n"
            subprocess.run(command, input=log, cwd=scratch, env=clean_environment(), check=True)
        totals[day] = {"requests": 2 * CALLS, "input_tokens": sum(counts(record)[0] for record in native + traced)}
    return totals


if __name__ == "__main__":
    folder = Path(__file__).parent.resolve() / f"format-{FORMAT_VERSION}"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "totals.json").write_text(json.dumps(make(folder), indent=2) + "\n")
