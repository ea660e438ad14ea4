import html
import re
from datetime import date, timedelta

import pytest

from pipeline.analysis.history import compare_with_history
from pipeline.result import Piece
from reports.digest import Digest
from reports.page import render_page
from reports.privacy import with_quotes
from tests.reports.results import START, TEMPLATE, finding, group, many_groups, result


def page_of(night, store=None):
    return render_page(Digest(night), store)


def words(page):
    """What a reader sees."""
    return " ".join(html.unescape(re.sub(r"(?s)<head>.*</head>|<[^>]+>", " ", page)).split())


def test_the_sections_come_in_order():
    night = compare_with_history(result(group(findings=[finding()])), [result(group(), day=-1)])
    headings = [
        "$10.00 lost",
        "Fix this first",
        "Since 1 Jan",
        "Where the money goes",
        "Causes and",
        "How far to trust",
    ]
    places = [words(page_of(night)).index(heading) for heading in headings]
    assert places == sorted(places)


def test_a_card_shows_its_evidence():
    stacked = [
        finding(9, first_seen=START + timedelta(hours=6), release="v2", hit_rate_after=0.6, layout="{}", risk="Risky."),
        finding(2, "no_breakpoint", step=1, needs=["timestamp-1"], confidence="predicted"),
    ]
    page = page_of(result(group(findings=stacked, unexplained=1, unexplained_pattern="All on user turns.")), "my store")
    assert "<mark>‹timestamp›</mark>" in page
    for shown in (
        "Cached 1.0k Leaked 3.5k Truly new 500 Cache marker",
        "Confirmed by the bill system[0].text , character 1,249 · 900 requests · Began 2 Jan 06:00, with release v2",
        "Predicted system[0].text",
        "Risk. Risky.",
        "It saves nothing without the fix for: Timestamp in the prefix.",
        "Now 20% 1. Timestamp in the prefix · saves $9.00 60% 2. No cache marker · saves $2.00 90%",
        "Unexplained misses $1.00",
        "All on user turns.",
        "On a hit 420 ms On a miss 1,300 ms",
        "cacheleak explain worst --store 'my store' cacheleak diff earlier worst --store 'my store'",
        "anthropic 200 97% 1% 2%",
        "Prices: genai-prices 0.4.2.",
    ):
        assert shown in words(page)


@pytest.mark.parametrize(
    ("hours", "struck", "has_onset"),
    [
        pytest.param(0.1, 900, False, id="there from the start"),
        pytest.param(6, 700, True, id="began in the night"),
        pytest.param(6, 6, False, id="too rare to have shown earlier"),
    ],
)
def test_onset(hours, struck, has_onset):
    night = result(group(findings=[finding(first_seen=START + timedelta(hours=hours), requests=struck)]))
    assert ("Began" in page_of(night)) == has_onset


def test_a_muted_finding_counts_but_asks_for_nothing():
    muted = finding(muted_reason="Next sprint", muted_until=date(2027, 2, 1))
    text = words(page_of(result(group(findings=[muted]))))
    assert "$10.00 lost" in text
    assert "Muted until 2027-02-01: Next sprint" in text
    assert "Fix this first" not in text


@pytest.mark.parametrize(
    ("quote", "has_shared", "has_value"), [("values", True, True), ("shared", True, False), ("none", False, False)]
)
def test_a_stricter_setting_strips_a_stored_result(quote, has_shared, has_value):
    stored = result(group(findings=[finding(template=[*TEMPLATE, Piece("value", "09:14:03")])]))
    page = page_of(with_quotes(stored, quote))
    assert ("refund policy" in page, "09:14:03" in page, "‹timestamp›" in page) == (has_shared, has_value, True)


def test_a_key_in_the_store_address_stays_out():
    page = page_of(result(group(findings=[finding()])), "s3://AKIA:se/cret@bucket/store?session_token=hidden")
    assert "--store s3://bucket/store<" in page
    assert not re.search("AKIA|cret|session_token", page)


def test_a_small_new_finding_gets_a_card_and_repeats_are_folded():
    small = group("small", findings=[finding(0.01, "expired", fix="Ask for an hour.")])
    page = page_of(compare_with_history(result(*many_groups(60), small), [result(*many_groups(60), day=-1)]))
    assert "Ask for an hour." in page
    assert (page.count("<article"), page.count(", as above")) == (16, 13)
