import random
from datetime import date, timedelta

import msgspec
import pytest

from pipeline.analysis.history import Mute, compare_with_history
from pipeline.window import Window
from tests.reports.results import START, finding, group, result

OTHER = group("other", "/healthy")


def leaking(usd=10.0, struck=900, requests=1000, **fields):
    return group(findings=[finding(usd, requests=struck)], requests=requests, **fields)


def run_nights(*groups, mutes=()):
    """One night for each group, or with no traffic on the route for None."""
    nights = []
    for day, one in enumerate(groups):
        nights.append(compare_with_history(result(*filter(None, (one, OTHER)), day=day), nights, mutes))
    return nights


def news(night):
    return " ".join([*(f.status for g in night.groups for f in g.findings), *("fixed" for _ in night.fixed)])


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        pytest.param(
            [group(), leaking(), leaking(), group(), group()],
            ["", "new", "ongoing", "fixed", ""],
            id="a fault appears, persists and goes",
        ),
        pytest.param([leaking(), group(), leaking()], ["new", "fixed", "new"], id="a relapse is new"),
        pytest.param([leaking(4, 300), leaking(12)], ["new", "worse"], id="it strikes more requests"),
        pytest.param([leaking(5), leaking(10)], ["new", "worse"], id="each miss costs double"),
        pytest.param([leaking(12), leaking(4, 300)], ["new", "better"], id="half fixed"),
        pytest.param([leaking(10), leaking(11.5)], ["new", "ongoing"], id="a little more"),
        pytest.param([leaking(), leaking(50, 4500, 5000)], ["new", "ongoing"], id="five times the volume"),
        pytest.param([leaking(), leaking(1, 90, 100)], ["new", "ongoing"], id="a tenth of the volume"),
        pytest.param([leaking(1, 6), leaking(2, 12)], ["new", "ongoing"], id="6 requests, then 12, is chance"),
        pytest.param([leaking(), None, leaking()], ["new", "", "ongoing"], id="no traffic is not fixed"),
        pytest.param([leaking(), None, group()], ["new", "", "fixed"], id="fixed once traffic is back"),
        pytest.param([leaking(), group(requests=3), leaking()], ["new", "", "ongoing"], id="too little traffic"),
        pytest.param([leaking(0.1, 7, 8), group(requests=8)], ["new", "fixed"], id="a small route that now hits"),
        pytest.param(
            [leaking(2, 6), group(hit_rate=0.21), leaking(2, 5)],
            ["new", "", "ongoing"],
            id="a finding at the edge of the evidence",
        ),
        pytest.param(
            [leaking(0.3), group(hit_rate=0.2), group(hit_rate=0.2)],
            ["new", "", "fixed"],
            id="a slight finding must stay away twice",
        ),
        pytest.param([leaking(), group(unexplained=10, hit_rate=0.2)], ["new", ""], id="the loss became unexplained"),
        pytest.param([leaking(), group(notes=["No bodies."], hit_rate=0.2)], ["new", ""], id="the log became poor"),
        pytest.param(
            [leaking(None, priced=False), leaking(None, priced=False), group(priced=False)],
            ["new", "ongoing", "fixed"],
            id="no price",
        ),
    ],
)
def test_statuses(groups, expected):
    assert [news(night) for night in run_nights(*groups)] == expected


@pytest.mark.parametrize("rate", [0.005, 0.02, 0.2, 1.0])
def test_a_steady_fault_hardly_ever_makes_news(rate):
    chance = random.Random(1)
    groups = []
    for _ in range(100):
        requests = chance.randint(500, 3000)
        struck = sum(chance.random() < rate for _ in range(requests))
        usd = sum(chance.uniform(0.002, 0.018) for _ in range(struck))
        groups.append(leaking(usd, struck, requests) if struck >= 5 else group(requests=requests, hit_rate=0.2))
    said = [word for night in run_nights(*groups) if (word := news(night)) not in ("", "ongoing")]
    assert said[0] == "new"
    assert len(said) <= 3


@pytest.mark.parametrize(
    ("days_before", "hours", "status"),
    [
        pytest.param(1, 24, "ongoing", id="yesterday"),
        pytest.param(1, 23, "ongoing", id="the day the clocks changed"),
        pytest.param(29, 24, "ongoing", id="four weeks ago"),
        pytest.param(31, 24, "new", id="too long ago"),
        pytest.param(1, 4, "new", id="a shorter window"),
        pytest.param(0, 24, "new", id="an earlier run on this window"),
        pytest.param(-1, 24, "new", id="a later window"),
    ],
)
def test_only_earlier_windows_of_the_same_length_count(days_before, hours, status):
    start = START - timedelta(days=days_before)
    other = result(leaking(), window=Window(start, start + timedelta(hours=hours)))
    assert news(compare_with_history(result(leaking()), [other])) == status


def test_a_look_at_part_of_the_traffic_stays_out_of_the_trend():
    whole = [result(leaking(), group("other"), day=day) for day in (-2, 0)]
    part = result(group("other"), day=-1, include=["other"])
    assert (compare_with_history(part, whole).unseen, len(compare_with_history(part, whole).trend)) == ([], 1)
    tonight = compare_with_history(whole[1], [whole[0], part])
    assert [night.loss_usd for night in tonight.trend] == [10, 10]
    assert tonight.groups[0].findings[0].status == "ongoing"


def test_the_trend_holds_thirty_days_in_order():
    earlier = [result(leaking(day + 41.0), day=day) for day in range(-40, 0)]
    tonight = compare_with_history(result(leaking(41.0)), earlier)
    assert [night.loss_usd for night in tonight.trend] == list(range(12, 42))
    assert tonight.agent_trends == {"support": tonight.trend}
    assert tonight.groups[0].findings[0].previous_saving_usd == 40


@pytest.mark.parametrize(
    ("groups", "recovered"),
    [
        pytest.param([leaking(), leaking()], None, id="nothing fixed"),
        pytest.param([leaking(), group(), group(requests=2000)], 30, id="it follows the volume"),
        pytest.param([leaking(), group(), None], 10, id="no traffic saves nothing"),
        pytest.param([leaking(), group(), leaking(), leaking()], 10, id="a relapse ends it"),
        pytest.param([leaking(), group(findings=[finding(7, "random_id")])], 3, id="another fault took its place"),
    ],
)
def test_money_recovered(groups, recovered):
    assert run_nights(*groups)[-1].recovered_usd == pytest.approx(recovered)


@pytest.mark.parametrize(
    ("named", "muted"),
    [
        pytest.param({"id": "timestamp-1"}, True, id="by id"),
        pytest.param({"id": "another"}, False, id="another id"),
        pytest.param({"agent": "sup*", "cause": "timestamp"}, True, id="by glob and cause"),
        pytest.param({"agent": "support", "route": "/other"}, False, id="all that it names must match"),
        pytest.param({"route": "/chat", "until": date(2027, 1, 1)}, False, id="ended the day before"),
    ],
)
def test_a_muted_finding_still_counts(named, muted):
    [night] = run_nights(leaking(), mutes=[Mute(**{"reason": "next sprint", "until": date(2027, 1, 2)} | named)])
    assert night.groups[0].findings[0].muted_reason == ("next sprint" if muted else None)
    assert night.totals.leak_usd == 10


def test_a_mute_must_name_something():
    with pytest.raises(msgspec.ValidationError, match="needs a finding's id"):
        msgspec.convert({"reason": "all of it", "until": "2027-02-01"}, Mute)
