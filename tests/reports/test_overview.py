import pytest

from reports.overview import actions, rankings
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
    assert [[table.loss(row) for row in table.rows] for table in tables] == [["$3.00"], ["5.0M tokens", "2.0k tokens"]]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        pytest.param(
            [group("a", findings=[finding(5), finding(4, "expired")]), group("b", findings=[finding(6, "tool_order")])],
            [("b", "$6.00"), ("a", "$5.00")],
            id="the largest fix of each group",
        ),
        pytest.param(
            [group("a", findings=[finding(9, muted_reason="known"), finding(1, "expired")])],
            [("a", "$1.00")],
            id="a muted finding is no action",
        ),
        pytest.param(
            [group("a", findings=[finding(5)]), group("b", unexplained=4), group("c", unexplained=3)],
            [("b", "$4.00"), ("c", "$3.00"), ("a", "$5.00")],
            id="unexplained misses lead when they are most of the loss",
        ),
        pytest.param([group()], [], id="healthy"),
    ],
)
def test_actions(groups, expected):
    assert [(action.group.agent, action.amount) for action in actions(result(*groups), 3)] == expected


def test_an_action_names_the_fix_that_it_needs():
    both = [finding(5, needs=["no_breakpoint-1"]), finding(5, "no_breakpoint", saving_tokens=1)]
    [action] = actions(result(group(findings=both)), 1)
    assert action.advice.endswith("It pays only together with the fix for: No cache marker.")
