import pytest

from pipeline.errors import BadRecord
from pipeline.formats.times import elapsed_ms, to_micros

SECOND = 1_799_877_616_000_000  # 2027-01-13 22:00:16 UTC


@pytest.mark.parametrize(
    ("spelling", "offset_us"),
    [
        (1_799_877_616, 0),
        (1_799_877_616.25, 250_000),
        (1_799_877_616_250, 250_000),
        (1_799_877_616_250_001, 250_001),
        (1_799_877_616_250_001_999, 250_001),
        ("1799877616", 0),
        (" 1799877616.25 ", 250_000),
        ("1799877616250", 250_000),
        ("1799877616250001999", 250_001),
        ("1.799877616E9", 0),
        ("2027-01-13T22:00:16Z", 0),
        ("2027-01-13t22:00:16z", 0),
        ("2027-01-13 22:00:16", 0),
        ("2027-01-13 22:00:16,250", 250_000),
        ("2027-01-13T22:00:16.250001999Z", 250_001),
        ("2027-01-14T03:30:16+05:30", 0),
        ("2027-01-13T14:00:16-0800", 0),
        ("2027-01-13 23:00:16+01", 0),
        ("2027-01-13 22:00:16.25 UTC", 250_000),
        ("2027-01-13 23:00:16.25 +0100 CET m=+0.001", 250_000),
        ("2027-01-13T23:00:16+01:00[Europe/Berlin]", 0),
        ("2027/1/13 22:00:16", 0),
        ("20270113T220016Z", 0),
        ("20270113220016", 0),
        ("2027-01-13", -79_216_000_000),
        ("Wed, 13 Jan 2027 22:00:16 GMT", 0),
        ("Wed Jan 13 22:00:16 2027", 0),
        ("Wed Jan 13 17:00:16 EST 2027", 0),
        ("Wed Jan 13 2027 23:00:16 GMT+0100 (Central European Standard Time)", 0),
        ("[13/Jan/2027:22:00:16 +0000]", 0),
        ("January 13th, 2027 at 2:00:16 PM PST", 0),
        ("Jan 13, 2027 @ 22:00:16.250", 250_000),
        ("13 January 2027 22:00", -16_000_000),
        ("13.01.2027 22:00:16", 0),
        ("13/01/2027 22:00:16", 0),
        ("1/13/2027, 10:00:16\u202fPM", 0),
        ("1/14/2027 12:00:16 AM", 7_200_000_000),
    ],
)
def test_spellings(spelling, offset_us):
    assert to_micros(spelling) == SECOND + offset_us


@pytest.mark.parametrize("unset", [None, "", "  "])
def test_unset(unset):
    assert to_micros(unset) is None


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("01/02/2027 10:00", "day/month or month/day"),
        ("2027-01-13 22:00:16 CST", "zone's abbreviation is ambiguous"),
        ("2027-01-13 22:00:16 IST", "zone's abbreviation is ambiguous"),
        ("2027-02-30T10:00:00Z", "no known spelling"),
        ("yesterday", "no known spelling"),
        ("9" * 5000, "no known spelling"),
        ("0001-01-01T00:00:00Z", "between the years"),
        (-1, "between the years"),
        (1e300, "between the years"),
        (True, "neither text nor a number"),
        ({"seconds": 1}, "neither text nor a number"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_cause(spelling, cause):
    with pytest.raises(BadRecord, match=cause):
        to_micros(spelling)


@pytest.mark.parametrize(("end", "ms"), [(1_799_877_617.5, 1500), (1_799_877_615, None), ("soon", None), (None, None)])
def test_a_bad_end_costs_only_the_latency(end, ms):
    assert elapsed_ms(SECOND, end) == ms
