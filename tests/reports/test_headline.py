from datetime import timedelta

import pytest

from pipeline.analysis.history import compare_with_history
from pipeline.result import Coverage
from pipeline.window import Window
from reports.digest import Digest
from reports.headline import alerts, direction, headline
from tests.reports.results import START, finding, group, result

LEAKING = group(findings=[finding(10)])
UNPRICED = group("local", findings=[finding(None)], priced=False)


@pytest.mark.parametrize(
    ("night", "lead", "detail"),
    [
        pytest.param(
            result(group(findings=[finding(10)], unexplained=2)),
            "$12.00 lost to prompt-cache misses",
            "That is 60% of $20.00 input spend, and a projected $360 a month at this rate. "
            "$10.00 has a named fix, and the rest is unexplained.",
            id="the usual night",
        ),
        pytest.param(
            result(group(findings=[finding(1)], unexplained=9)),
            "$10.00 lost to prompt-cache misses",
            "That is 50% of $20.00 input spend, and a projected $300 a month at this rate. "
            "Only $1.00 has a named fix: the log does not show the cause of the rest.",
            id="mostly unexplained",
        ),
        pytest.param(
            result(LEAKING, window=Window(START, START + timedelta(minutes=5))),
            "$10.00 lost to prompt-cache misses",
            "That is 50% of $20.00 input spend. All of it has a named fix.",
            id="five minutes are not projected",
        ),
        pytest.param(
            result(group(findings=[finding(10)], estimated_requests=1000)),
            "≈$10.00 lost to prompt-cache misses",
            "That is 50% of $20.00 input spend, and a projected $300 a month at this rate. All of it has a named fix. "
            "These are estimates: the log has no billed cache counts.",
            id="no usage",
        ),
        pytest.param(
            result(LEAKING, UNPRICED),
            "$10.00 lost to prompt-cache misses",
            "That is 50% of $20.00 input spend, and a projected $300 a month at this rate. All of it has a named fix. "
            "Models with no known price lost another 2.5M tokens.",
            id="partly unpriced",
        ),
        pytest.param(
            result(group(), UNPRICED),
            "2.5M tokens lost to prompt-cache misses",
            "All of it has a named fix. "
            "No price is known for this traffic, so the loss is in tokens at the full input price.",
            id="the only leak is unpriced",
        ),
        pytest.param(
            result(group(unexplained=0.001), group("local", unexplained=8, priced=False)),
            "2.0M tokens lost to prompt-cache misses",
            "None of it has a named fix: the log does not show the cause. "
            "No price is known for this traffic, so the loss is in tokens at the full input price.",
            id="a trace of priced loss does not hide an unpriced one",
        ),
        pytest.param(
            result(group()),
            "No cache leaks found",
            "1,000 requests cost $20.00 in input and read 90% of 5.0M tokens from the cache.",
            id="healthy",
        ),
        pytest.param(
            result(group(hit_rate=0.1, estimated_requests=600)),
            "No cache leaks found",
            "1,000 requests cost ≈$20.00 in input and read ≈10% of 5.0M tokens from the cache. "
            "A low hit rate is no leak where prompts are new, short or rarely repeated. "
            "These are estimates: the log has no billed cache counts for most of the requests.",
            id="a low hit rate with nothing to fix",
        ),
    ],
)
def test_headline(night, lead, detail):
    assert (headline(night).lead, headline(night).detail) == (lead, detail)


@pytest.mark.parametrize(
    ("night", "title"),
    [
        pytest.param(result(), "No requests were logged", id="no logs"),
        pytest.param(result(group(input_tokens=None)), "The log is too poor to show leaks", id="no counts or prompts"),
        pytest.param(
            result(group(), coverage=Coverage(unreplayed_requests=900)),
            "No leak is visible in this log",
            id="no bodies",
        ),
        pytest.param(
            result(group(), coverage=Coverage(rejected_records=500)),
            "No leak in the requests that arrived",
            id="a third unreadable",
        ),
    ],
)
def test_missing_evidence_is_never_good_news(night, title):
    assert (Digest(night).headline.tone, Digest(night).headline.title) == ("unknown", title)


@pytest.mark.parametrize(
    ("volumes", "expected"),
    [
        pytest.param([1000, 1100, 900, 200], ["Request volume fell 80%"], id="a sharp drop"),
        pytest.param([1000, 1100, 900, 700], [], id="a quiet day"),
        pytest.param([1000, 1000, 0, 100], ["Request volume fell 90%"], id="after an empty night"),
        pytest.param([300, 300, 1000, 1000, 1000, 1000, 1000, 280], [], id="a weekend like the last"),
        pytest.param([8, 9, 2], [], id="too few to tell"),
        pytest.param([1], [], id="a first night"),
    ],
)
def test_volume_alert(volumes, expected):
    nights = [result(*[group(requests=count)] * bool(count), day=day) for day, count in enumerate(volumes)]
    assert [alert.title for alert in alerts(compare_with_history(nights[-1], nights[:-1]))] == expected


@pytest.mark.parametrize(("before", "expected"), [(4, "up from $4.00"), (15, "down from $15.00"), (10.2, "steady")])
def test_direction(before, expected):
    yesterday = result(group(findings=[finding(before)]), day=-1)
    assert direction(compare_with_history(result(LEAKING), [yesterday])) == expected
