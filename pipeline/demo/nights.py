"""Two days of made-up logs, read and analysed like any others, after two weeks of made-up history."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from random import Random
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from pipeline.analysis.run import analyze
from pipeline.demo.calls import Day
from pipeline.demo.logs import write_logs
from pipeline.ingest.run import ingest
from pipeline.result import Result
from pipeline.settings import Settings
from pipeline.store.store import Store
from pipeline.window import Window

Figures = TypeVar("Figures", bound=msgspec.Struct)

ONE_DAY = timedelta(days=1)
EARLIER_NIGHTS = 12
SCALED_FIELDS = ("requests", "_tokens", "_usd")


def analyze_demo(
    last_day: date, logs: Path, store: Store, progress: Callable[[str, int, int], None] | None = None
) -> Result:
    settings = Settings()
    midnight = datetime.combine(last_day, time(), UTC)
    for start, seed in ((midnight - ONE_DAY, 1), (midnight, 2)):
        write_logs(Day(start, start == midnight, Random(seed)), logs, progress)
    ingest([str(logs)], store, settings, progress=progress)

    night_before = analyze(store, Window(midnight - ONE_DAY, midnight), settings, progress=progress)
    # Analysing each earlier night would take a minute, so they are that night at other volumes.
    random = Random(0)
    for days_back in range(1, EARLIER_NIGHTS + 1):
        start = midnight - (days_back + 1) * ONE_DAY
        volume = (1 - 0.008 * days_back) * random.uniform(0.93, 1.05)
        groups = [
            replace(_scaled(group, volume), findings=[_scaled(finding, volume) for finding in group.findings])
            for group in night_before.groups
        ]
        night = Result(
            window=Window(start, start + ONE_DAY), totals=_scaled(night_before.totals, volume), groups=groups
        )
        store.save_result(night, store.outcomes(night_before).clear())
    return analyze(store, Window(midnight, midnight + ONE_DAY), settings, progress=progress)


def _scaled(figures: Figures, volume: float) -> Figures:
    amounts = {name: value for name, value in asdict(figures).items() if value and name.endswith(SCALED_FIELDS)}
    return replace(figures, **{name: type(value)(value * volume) for name, value in amounts.items()})
