"""Writes a made-up day as log files, one a route."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import pyarrow as pa

from pipeline.demo.calls import Day
from pipeline.demo.routes import ROUTES


def write_logs(day: Day, logs: Path, progress: Callable[[str, int, int], None] | None = None) -> None:
    folder = logs / f"{day.start:%Y-%m-%d}"
    folder.mkdir(parents=True)
    encoder = msgspec.json.Encoder()
    for done, route in enumerate(ROUTES, 1):
        with pa.output_stream(folder / f"{route.__name__}.jsonl.zst", compression="zstd") as file:
            for record in route(day):
                file.write(encoder.encode(record) + b"\n")
        if progress:
            progress("making up traffic", done, len(ROUTES))
