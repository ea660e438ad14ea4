"""The geometry of the pictures. Lengths are percentages, so that a picture fits any width."""

from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from pipeline.result import Group, Result
from reports import wording
from reports.headline import previous_night
from reports.overview import onset

MOST_BARS = 31
LEAST_BARS = 14  # so that two nights are not drawn as two slabs


class Segment(NamedTuple):
    kind: str
    name: str
    amount: str
    percent: float


class Onset(NamedTuple):
    percent: float
    text: str


class Timeline(NamedTuple):
    line: str  # SVG paths in a box of 100 by 100
    area: str
    first: str
    last: str
    onsets: list[Onset]
    never_hit: bool


class Bar(NamedTuple):
    percent: float | None  # None: no traffic, no price or no run
    text: str


class Trend(NamedTuple):
    bars: list[Bar]
    first: str
    last: str
    peak: str


def spend_segments(result: Result) -> list[Segment]:
    totals = result.totals
    if not totals.input_cost_usd or not totals.loss_usd:
        return []
    parts = [
        ("leaked", "Has a named fix", totals.leak_usd or 0.0),
        ("unexplained", "Unexplained", totals.unexplained_usd or 0.0),
        ("new", "Other input spend", max(totals.input_cost_usd - totals.loss_usd, 0.0)),
    ]
    whole = sum(size for _, _, size in parts)
    return [Segment(kind, name, wording.dollars(size), 100 * size / whole) for kind, name, size in parts if size > 0]


def strip_segments(group: Group) -> list[Segment]:
    if (strip := group.strip) is None:
        return []
    parts = [
        ("cached", "Cached", strip.cached),
        ("leaked", "Leaked", strip.leaked),
        ("unexplained", "Unexplained", strip.unexplained),
        ("new", "Truly new", strip.new),
    ]
    whole = sum(size for _, _, size in parts if size >= 1)
    return [Segment(kind, name, wording.compact(size), 100 * size / whole) for kind, name, size in parts if size >= 1]


def timeline(group: Group, result: Result) -> Timeline | None:
    """The hit rate as steps, broken where there was no traffic."""
    periods = [period for period in group.timeline if period.requests and period.hit_rate is not None]
    step = min((b.start - a.start for a, b in pairwise(group.timeline)), default=None)
    if len(periods) < 3 or not step:
        return None
    start, end = periods[0].start, periods[-1].start + step
    length, zone = end - start, wording.zone_of(result.window)
    line, area, reached = [], [], start - step
    for period in periods:
        left, right = 100 * (period.start - start) / length, 100 * (period.start + step - start) / length
        top = 100 - 100 * (period.hit_rate or 0.0)
        joined = period.start - reached < step / 2
        line.append(f"{'V' if joined else f'M{left:.1f} '}{top:.0f}H{right:.1f}")
        area.append(f"M{left:.1f} 100V{top:.0f}H{right:.1f}V100Z")
        reached = period.start + step
    onsets = {
        finding.first_seen: Onset(100 * (finding.first_seen - start) / length, text)
        for finding in reversed(group.findings[:2])
        if finding.first_seen and finding.first_seen < end and (text := onset(group, finding, result))
    }
    end = min(end, result.window.end or end)
    first, last = wording.day_and_time(start, zone), wording.day_and_time(end, zone)
    return Timeline(
        "".join(line),
        "".join(area),
        first,
        last,
        [onsets[moment] for moment in sorted(onsets)],
        not any(p.hit_rate for p in periods),
    )


def trend(result: Result) -> Trend | None:
    """A bar for each window, with room left where a run is missing."""
    length = wording.span(result.window)
    if not length or previous_night(result) is None:
        return None
    zone, latest = wording.zone_of(result.window), result.trend[-1].start
    when = wording.day if length > timedelta(hours=22) else wording.day_and_time
    step = min(b.start - a.start for a, b in pairwise(result.trend))
    step = timedelta(days=1) if abs(step - timedelta(days=1)) <= timedelta(hours=1) else step
    by_age = {round((latest - night.start) / step): night for night in result.trend}
    nights = {age: night for age, night in by_age.items() if age < MOST_BARS}
    peak = max((night.loss_usd or 0.0 for night in nights.values()), default=0.0)
    if not peak:
        return None
    oldest = max(*nights, LEAST_BARS - 1)
    bars = []
    for age in range(oldest, -1, -1):
        night = nights.get(age)
        if night and night.requests and night.loss_usd is not None:
            bars.append(
                Bar(100 * night.loss_usd / peak, f"{when(night.start, zone)}: {wording.dollars(night.loss_usd)}")
            )
        else:
            bars.append(Bar(None, f"{when(latest - step * age, zone)}: no figure"))
    first = nights[oldest].start if oldest in nights else latest - step * oldest
    return Trend(bars, when(first, zone), when(latest, zone), wording.dollars(peak))
