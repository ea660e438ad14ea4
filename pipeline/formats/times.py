"""Times as logs spell them. One without a zone is UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone

from pipeline.errors import BadRecord

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LATEST_US = 7_258_118_400_000_000  # the year 2200
_LONGEST = 100
_USE_ISO = "write it as ISO 8601 with an offset, or as an epoch number"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_ZONE_HOURS = {
    **dict.fromkeys(("z", "ut", "utc", "gmt", "wet"), 0),
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "hst": -10},
    **{"west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?(e[+-]?\d+)?")
_COMPACT = re.compile(r"20\d\d[01]\d[0-3]\d(\d{6})?")
_DECORATION = re.compile(
    r"^\[|\]$|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=[\dz]) ?(?:\[[\w/+-]+\]|\(.*\))$| m=\S+"
)
_DATES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
        rf"{_DAY}[-/. ]+{_MONTH}[-/, ]+{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_YEAR}[-/ ]{_MONTH}[-/ ]{_DAY}",
        rf"{_DAY}\.(?P<month>\d\d?)\.{_YEAR}",
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}",
    )
)
_YEAR_LAST = re.compile(rf"({_MONTH} \d\d?) (\d\d?:.*) (\d{{4}})")  # as `date` prints it
_CLOCK = re.compile(
    r"(?:(?:t|_|:|,? (?:at |@ )?)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)?)?"
    r" ?(?:(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)? ?(?P<zone>[a-z]{1,5})?"
)


def to_micros(value: object) -> int | None:
    """Microseconds since the epoch, or None for a time that is unset."""
    if type(value) is str:
        if 14 < len(value) < 20 and value.isdecimal():  # OpenTelemetry's nanoseconds
            return _from_number(int(value))
        try:
            # A bare number can pass for a compact ISO date, so only dashed dates go straight there.
            moment = datetime.fromisoformat(value) if value[4:5] == "-" else None
        except ValueError:
            moment = None
        return _since_epoch(moment) if moment else _from_text(value)
    if type(value) is int or type(value) is float:
        return _from_number(value)
    if value is None:
        return None
    raise BadRecord("the time is neither text nor a number")


def elapsed_ms(start_us: int | None, end: object) -> float | None:
    """The time from `start_us` to `end`. An unreadable end costs the latency, not the call."""
    try:
        end_us = to_micros(end)
    except BadRecord:
        return None
    return None if start_us is None or end_us is None or end_us < start_us else (end_us - start_us) / 1000


def _since_epoch(moment: datetime) -> int:
    return _in_range(((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND)


def _in_range(micros: float) -> int:
    if not 0 <= micros < _LATEST_US:
        raise BadRecord("the time is not between the years 1970 and 2200")
    return round(micros)


def _from_number(number: float) -> int:
    if number < 1e11:
        return _in_range(number * 1_000_000)
    if number < 1e14:
        return _in_range(number * 1000)
    return _in_range(number if number < 1e17 else number // 1000)


def _from_text(spelling: str) -> int | None:
    text = " ".join(spelling[: _LONGEST + 1].lower().split())
    if not text:
        return None
    if len(spelling) <= _LONGEST:
        try:
            if not _COMPACT.fullmatch(text) and _NUMBER.fullmatch(text):
                return _from_number(int(text) if text.isdigit() else float(text))
            return _since_epoch(_spelt_out(text))
        except (ValueError, OverflowError):
            pass
    raise BadRecord(f"the time is in no known spelling; {_USE_ISO}")


def _spelt_out(text: str) -> datetime:
    text = _DECORATION.sub("", text)
    if moved := _YEAR_LAST.fullmatch(text):
        text = f"{moved[1]} {moved[4]} {moved[3]}"
    for pattern in _DATES:
        if (date := pattern.match(text)) and (clock := _CLOCK.fullmatch(text, date.end())):
            month, day = _month_and_day(date.groupdict())
            hour = int(clock["hour"] or 0)
            if clock["half"]:
                hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
            minute, second = int(clock["minute"] or 0), int(clock["second"] or 0)
            micros = int((clock["fraction"] or "")[:6].ljust(6, "0"))
            return datetime(int(date["year"]), month, day, hour, minute, second, micros, _zone(clock))
    return datetime.fromisoformat(text.upper() if len(text) != 14 or "t" in text else f"{text[:8]}T{text[8:]}")


def _month_and_day(date: dict[str, str]) -> tuple[int, int]:
    if month := date.get("month"):
        return int(month) if month.isdigit() else _MONTHS.index(month) + 1, int(date["day"])
    low, high = sorted((int(date["first"]), int(date["second"])))
    if low != high and high <= 12:
        raise BadRecord(f"the date is ambiguous: it could be day/month or month/day; {_USE_ISO}")
    return low, high


def _zone(clock: re.Match[str]) -> timezone:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(-offset if clock["sign"] == "-" else offset)
    hours = _ZONE_HOURS.get(clock["zone"] or "utc")
    if hours is None:
        raise BadRecord(f"the time zone's abbreviation is ambiguous or unknown; {_USE_ISO}")
    return timezone(timedelta(hours=hours))
