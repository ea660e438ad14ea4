import pytest

from pipeline.errors import CacheleakError
from reports.gates import tripped
from tests.reports.results import finding, group, result

LEAKING = group(findings=[finding(6)], unexplained=4)
UNPRICED_LEAK = group("local", findings=[finding(None)], priced=False)
UNPRICED_HEALTHY = group("local", priced=False)


def gates(groups, over=None, under=None, new=False):
    return tripped(result(*groups), over, under, new)


@pytest.mark.parametrize(
    ("groups", "limits", "said"),
    [
        pytest.param([LEAKING], {}, [], id="no gate"),
        pytest.param([LEAKING], {"over": 9}, ["--fail-over"], id="unexplained loss counts"),
        pytest.param([LEAKING], {"over": 10}, [], id="at the limit"),
        pytest.param([group()], {"over": 0, "under": 0.9, "new": True}, [], id="healthy"),
        pytest.param([LEAKING], {"under": 0.5, "new": True}, ["--fail-under-hit-rate", "timestamp-1"], id="two"),
        pytest.param([group(findings=[finding(status="worse")])], {"new": True}, [], id="not new"),
        pytest.param(
            [group(findings=[finding(muted_reason="x")])], {"over": 1, "new": True}, ["--fail-over"], id="mute"
        ),
        pytest.param([LEAKING, UNPRICED_LEAK], {"over": 9}, ["--fail-over"], id="over on the priced part alone"),
        pytest.param([LEAKING, UNPRICED_HEALTHY], {"over": 20}, [], id="nothing lost is nothing at any price"),
    ],
)
def test_gates(groups, limits, said):
    lines = gates(groups, **limits)
    assert len(lines) == len(said)
    assert all(words in line for words, line in zip(said, lines, strict=True))


@pytest.mark.parametrize(
    ("groups", "limits", "reason"),
    [
        pytest.param([UNPRICED_LEAK], {"over": 100}, "no price is known for in-house-1", id="no price"),
        pytest.param([UNPRICED_HEALTHY], {"over": 100}, "no price is known", id="no dollar figure at all"),
        pytest.param([LEAKING, UNPRICED_LEAK], {"over": 100}, "no price is known", id="partly priced"),
        pytest.param([group(input_tokens=None)], {"under": 0.1}, "neither cache counts nor prompts", id="no hit rate"),
    ],
)
def test_an_unknown_never_passes(groups, limits, reason):
    with pytest.raises(CacheleakError, match=reason):
        gates(groups, **limits)
