"""Schedules for warming calls. Each is a crontab line: it knows the clock, and nothing of single requests."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from pipeline.analysis.arrays import Floats

_HOUR, _DAY = 3600, 86_400
_PERIODS = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440)  # minutes, as cron can say
_SAFE_SHARE = 0.9  # of a lifetime, since cron and the network are both late at times
_LEAD_SECONDS = 20


class Clock(NamedTuple):
    purpose: Literal["keep_alive", "prewarm"]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]  # UTC

    @property
    def cron(self) -> str:
        return f"{_cron_field(self.minutes, 60)} {_cron_field(self.hours, 24)} * * *"

    def times(self, first: float, last: float) -> Floats:
        """Its calls, in epoch seconds, for every hour of traffic from `first` to `last`."""
        start, end = (first - _HOUR / 6) // _HOUR * _HOUR, (last // _HOUR + 1) * _HOUR
        days = np.arange(start // _DAY, end // _DAY + 1) * _DAY
        of_day = np.add.outer(np.array(self.hours) * _HOUR, np.array(self.minutes) * 60).ravel()
        times: Floats = np.add.outer(days, of_day).ravel()
        return times[(times >= start) & (times < end)]


def keep_alive_clocks(route_times: Floats, lifetime_seconds: float) -> Iterator[Clock]:
    """Often enough never to expire: in all the hours that the route runs, or in those that it runs on most days."""
    period = max((period for period in _PERIODS if period * 60 <= _SAFE_SHARE * lifetime_seconds), default=None)
    if period is None:
        return
    days_active = np.bincount(np.unique(route_times // _HOUR).astype(np.int64) % 24, minlength=24)
    for hours in dict.fromkeys(_span(days_active > least) for least in (0, days_active.max() / 2)):
        yield Clock("keep_alive", tuple(range(0, 60, period)), hours[:: max(period // 60, 1)])


def prewarm_clocks(cold_times: Floats, lifetime_seconds: float) -> Iterator[Clock]:
    """Just ahead of bursts that come by the clock. Only the first half of them sets the time."""
    bursts = cold_times[np.diff(cold_times, prepend=-np.inf) > lifetime_seconds]
    known = bursts[: (len(bursts) + 1) // 2]
    if len(known) < 2:
        return
    period = min(_PERIODS, key=lambda minutes: abs(minutes * 60 - np.median(np.diff(known))))
    drift = (known - known[0] + period * 30) % (period * 60) - period * 30
    offset = int((known[0] + drift.min() - _LEAD_SECONDS) // 60) % period
    if period > 60:
        yield Clock("prewarm", (offset % 60,), tuple(range(offset // 60, 24, period // 60)))
    else:
        calls = (bursts - offset * 60) // (period * 60) * period * 60 + offset * 60
        active = np.bincount((calls // _HOUR % 24).astype(np.int64), minlength=24) > 0
        yield Clock("prewarm", tuple(range(offset, 60, period)), _span(active))


def _span(active: np.ndarray) -> tuple[int, ...]:
    """All the hours of a day but its longest idle stretch, so that no lull of one night shapes the schedule."""
    hours = np.flatnonzero(active)
    gaps = np.diff(hours, append=hours[0] + 24)
    first = hours[(gaps.argmax() + 1) % len(hours)]
    return tuple(sorted(int(hour % 24) for hour in range(first, first + 25 - gaps.max())))


def _cron_field(values: tuple[int, ...], count: int) -> str:
    if len(values) == count:
        return "*"
    if len(values) > 2 and values == tuple(range(0, count, values[1])):
        return f"*/{values[1]}"
    runs = np.split(np.array(values), np.flatnonzero(np.diff(values) > 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
