import pytest

from reports.actions import next_actions, steps
from tests.reports.results import finding, group, result

TOGETHER = [
    finding(4, needs=["tool_order-1"], hit_rate_after=0.5),
    finding(4, "tool_order", needs=["timestamp-1"], step=1, fix="Sort the tools."),
]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        pytest.param(
            [group("a", findings=[finding(5), finding(1, "expired")]), group("b", findings=[finding(6, "tool_order")])],
            ["b $6.00", "a $5.00", "a $1.00"],
            id="by money",
        ),
        pytest.param(
            [group(name, findings=[finding(usd)]) for name, usd in (("a", 5), ("b", 2), ("c", 1))],
            ["a $5.00 The same cause loses $3.00 more in 2 other groups."],
            id="each cause once",
        ),
        pytest.param(
            [group("a", findings=TOGETHER), group("b", findings=[finding(6)])],
            ["a $8.00", "b $6.00"],
            id="fixes that need each other are one action",
        ),
        pytest.param(
            [group("a", findings=[finding(9, muted_reason="known"), finding(1, "expired")])],
            ["a $1.00"],
            id="a muted finding is no action",
        ),
        pytest.param(
            [group("a", findings=[finding(5)]), group("b", unexplained=4), group("c", unexplained=3)],
            ["b $4.00 Such misses lose $3.00 more in 1 other group.", "a $5.00"],
            id="unexplained misses lead when they are most of the loss",
        ),
        pytest.param(
            [
                group("a", findings=[finding(9, "expired"), finding(8, "tool_order"), finding(7, "key_order")]),
                *(group(f"thin-{n}", findings=[finding(1)]) for n in range(20)),
            ],
            ["a $9.00", "thin-0 $1.00 The same cause loses $19.00 more in 19 other groups.", "a $8.00"],
            id="a cause spread over many groups",
        ),
        pytest.param([group()], [], id="healthy"),
    ],
)
def test_next_actions(groups, expected):
    actions = next_actions(result(*groups), 3)
    assert [f"{one.step.group.agent} {one.step.amount} {one.elsewhere}".strip() for one in actions] == expected


def test_no_hit_rate_is_promised_for_half_of_a_joint_fix():
    [step] = steps(group(findings=TOGETHER))
    assert step.hit_rate_after == 0.9
    assert (
        step.advice
        == "Do both: neither pays alone. Move the clock after the last `cache_control` marker. Sort the tools."
    )
