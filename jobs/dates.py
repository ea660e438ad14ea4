"""Turns the days and times typed on the command line into instants."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from pipeline.errors import CacheleakError
from pipeline.validation import nearest
from pipeline.window import Window

DAYS_AGO = {"today": 0, "yesterday": 1}
YEARS = range(1970, 9000)


def window_from(day: str | None, since: str | None, until: str | None, timezone: str) -> Window:
    zone = ZoneInfo(timezone)
    if day is not None:
        if since is not None or until is not None:
            raise CacheleakError("Give either --day, or --since and --until, not both.")
        midnight = start_of_day(day, "--day", zone)
        # Adding a day to a local time keeps the clock, so a day can have 23 or 25 hours.
        return Window(midnight.astimezone(UTC), (midnight + timedelta(days=1)).astimezone(UTC))
    start = None if since is None else _instant(since, "--since", zone).astimezone(UTC)
    end = None if until is None else _instant(until, "--until", zone).astimezone(UTC)
    if start and end and start >= end:
        raise CacheleakError(f"--since {since} is not before --until {until}. The window leaves out --until itself.")
    return Window(start, end)


def start_of_day(text: str, flag: str, zone: tzinfo) -> datetime:
    instant = _instant(text, flag, zone)
    if instant.tzinfo is not zone or instant.time() != time():
        raise CacheleakError(f"{flag} takes a whole day, such as {instant.date()}, not a time.")
    return instant


def _instant(text: str, flag: str, zone: tzinfo) -> datetime:
    if (days_ago := DAYS_AGO.get(text.lower())) is not None:
        return datetime.combine(datetime.now(zone).date() - timedelta(days=days_ago), time(), zone)
    try:
        instant = datetime.fromisoformat(text)
    except ValueError as error:
        meant = nearest(text, DAYS_AGO)
        advice = f"Did you mean {meant!r}?" if meant else "Write it as YYYY-MM-DD, yesterday or today."
        raise CacheleakError(f"{flag}: {text!r} is not a date. {advice}") from error
    if instant.year not in YEARS:
        raise CacheleakError(f"{flag}: the year must be from {YEARS[0]} to {YEARS[-1]}.")
    return instant if instant.tzinfo else instant.replace(tzinfo=zone)
