from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from jobs.dates import window_from
from pipeline.errors import CacheleakError
from pipeline.window import Window


def utc(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("day", "since", "until", "zone", "start", "end"),
    [
        pytest.param(None, None, None, "UTC", None, None, id="all that is stored"),
        pytest.param("2027-01-03", None, None, "UTC", "2027-01-03", "2027-01-04", id="a day"),
        pytest.param("2027-01-03", None, None, "Asia/Kolkata", "2027-01-02T18:30", "2027-01-03T18:30", id="local day"),
        pytest.param("2027-03-28", None, None, "Europe/Berlin", "2027-03-27T23:00", "2027-03-28T22:00", id="23 hours"),
        pytest.param("2027-10-31", None, None, "Europe/Berlin", "2027-10-30T22:00", "2027-10-31T23:00", id="25 hours"),
        pytest.param(
            "2026-09-06", None, None, "America/Santiago", "2026-09-06T04:00", "2026-09-07T03:00", id="no midnight"
        ),
        pytest.param(None, "2027-01-02", None, "UTC", "2027-01-02", None, id="open end"),
        pytest.param(None, None, "2027-01-02 22:00", "Europe/Berlin", None, "2027-01-02T21:00", id="a local time"),
        pytest.param(
            None,
            "2027-01-02T22:00Z",
            "2027-01-03T04:00+02:00",
            "Asia/Tokyo",
            "2027-01-02T22:00",
            "2027-01-03T02:00",
            id="an offset beats the setting",
        ),
    ],
)
def test_window(day, since, until, zone, start, end):
    assert window_from(day, since, until, zone) == Window(utc(start), utc(end))


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_yesterday_ended_at_the_last_local_midnight(zone):
    before = datetime.now(UTC)
    window = window_from("yesterday", None, None, zone)
    assert before - timedelta(days=1) < window.end <= datetime.now(UTC)
    assert (window.end.astimezone(ZoneInfo(zone)).hour, window.end - window.start) == (0, timedelta(days=1))


@pytest.mark.parametrize(
    ("day", "since", "until", "zone", "message"),
    [
        pytest.param("yesteday", None, None, "UTC", "Did you mean 'yesterday'?", id="misspelt"),
        pytest.param("01/02/2027", None, None, "UTC", "Write it as YYYY-MM-DD", id="ambiguous"),
        pytest.param("2027-02-30", None, None, "UTC", "'2027-02-30' is not a date", id="no such day"),
        pytest.param("", None, None, "UTC", "'' is not a date", id="an unset shell variable"),
        pytest.param("9999-12-31", None, None, "UTC", "the year must be", id="the end of time"),
        pytest.param("2027-01-03T10:00", None, None, "UTC", "takes a whole day", id="a time for a day"),
        pytest.param("2027-01-03", "2027-01-02", None, "UTC", "not both", id="two windows"),
        pytest.param(None, "2027-01-02", "2027-01-02", "UTC", "is not before --until", id="empty"),
    ],
)
def test_a_wrong_window_is_explained(day, since, until, zone, message):
    with pytest.raises(CacheleakError) as caught:
        window_from(day, since, until, zone)
    assert message in str(caught.value)
