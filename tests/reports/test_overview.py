import pytest

from reports.overview import by_cause, rankings
from tests.reports.results import finding, group, many_groups, result


@pytest.mark.parametrize(("count", "rows"), [(1, 1), (6, 6), (12, 8), (500, 15)])
def test_the_ranking_adds_up(count, rows):
    night = result(*many_groups(count))
    [ranking] = rankings(night, 15)
    assert len(ranking.rows) == rows
    assert sum(map(ranking.size, [*ranking.rows, ranking.rest])) == pytest.approx(night.totals.loss_usd)
    assert sum(figures.requests for figures in [*ranking.rows, ranking.rest]) == night.totals.requests


def test_unpriced_groups_are_ranked_apart_in_tokens():
    small, large = (group(f"{n}", findings=[finding(None, saving_tokens=n)], priced=False) for n in (2e3, 5e6))
    tables = rankings(result(small, group(findings=[finding(3)]), large), 15)
    assert [[table.amount(row) for row in table.rows] for table in tables] == [
        ["$3.00"],
        ["5.0M tokens", "2.0k tokens"],
    ]


def test_without_a_loss_the_ranking_is_by_spend():
    [ranking] = rankings(result(group("small", requests=10, unexplained=0.001), group("large")), 15)
    assert ranking.amount_heading == "Input spend"
    assert [(ranking.amount(row), ranking.remark(row)) for row in ranking.rows] == [
        ("$20.00", "1,000 requests"),
        ("$0.20", "10 requests"),
    ]


def test_loss_by_cause():
    night = result(
        group("a", findings=[finding(5), finding(1, "tool_order")]), group("b", findings=[finding(2)], unexplained=3)
    )
    assert by_cause(night) == [
        ("Timestamp in the prefix", 2, 7),
        ("Unexplained misses", 1, 3),
        ("Tools change order", 1, 1),
    ]
