from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

import pytest

from pipeline.result import Cause, CommonPrefix
from pipeline.window import Window
from reports import wording


@pytest.mark.parametrize(
    ("spell", "value", "text"),
    [
        (wording.dollars, None, "unpriced"),
        (wording.dollars, 0, "$0.00"),
        (wording.dollars, 0.001, "<$0.01"),
        (wording.dollars, 999.999, "$1,000"),
        (wording.rough_dollars, 1249.0, "$1,200"),
        (wording.percent, 0.004, "<1%"),
        (wording.percent, 0.997, ">99%"),
        (wording.percent, 1.0, "100%"),
        (wording.prefix_length, CommonPrefix(path="tools[0]"), "none"),
        (wording.prefix_length, CommonPrefix(), "unknown"),
        (wording.compact, 950, "950"),
        (wording.compact, 9_960, "10k"),
        (wording.compact, 999_700, "1.0M"),
    ],
)
def test_amounts(spell, value, text):
    assert spell(value) == text


@pytest.mark.parametrize(
    ("start", "end", "zone", "text"),
    [
        ("2027-01-02", "2027-01-03", "UTC", "Sat 2 Jan 2027 (UTC)"),
        ("2027-03-28", "2027-03-29", "Europe/Berlin", "Sun 28 Mar 2027 (CET)"),
        ("2026-12-28", "2027-01-04", "UTC", "Mon 28 Dec 2026 to Sun 3 Jan 2027 (UTC)"),
        ("2027-01-02T09:00", "2027-01-02T11:30", "UTC", "Sat 2 Jan 2027, 09:00 to 11:30 UTC"),
        ("2027-01-02T09:00:01", "2027-01-02T09:00:30", "UTC", "Sat 2 Jan 2027, 09:00 UTC"),
        ("2027-01-02T22:00", "2027-01-03T02:00", "UTC", "Sat 2 Jan, 22:00 to Sun 3 Jan 2027, 02:00 UTC"),
    ],
)
def test_period(start, end, zone, text):
    moments = (datetime.fromisoformat(moment).replace(tzinfo=ZoneInfo(zone)) for moment in (start, end))
    assert wording.period(Window(*moments)) == text


def test_every_cause_has_a_name():
    assert set(wording.CAUSE_NAMES) == set(get_args(Cause))
