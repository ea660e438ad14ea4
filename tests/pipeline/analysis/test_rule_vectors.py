"""Worked examples of each cache's documented rules. A result is tokens read, written and uncached."""

import numpy as np
import pytest

from pipeline.analysis.costs import Prices
from pipeline.providers.rules import RuleOverride
from tests.pipeline.analysis.prompts import record, replayed_bill, text

AUTOMATIC = {"cache_control": {"type": "ephemeral"}}
EXPLICIT = {"model": "gpt-5.6", "prompt_cache_options": {"mode": "explicit"}}
ANY_TOOL = {"tool_choice": {"type": "any"}}


def in_turn(*prompts, **fields):
    """Thirty seconds apart. A pair is a prompt with fields of its own."""
    pairs = [prompt if isinstance(prompt, tuple) else (prompt, {}) for prompt in prompts]
    return [record(30 * number, prompt, **fields | own) for number, (prompt, own) in enumerate(pairs)]


def blocks(count, *also_marked):
    return [f"U200n{number}" + "*" * (number in (count, *also_marked)) for number in range(1, count + 1)]


def changed_at(token, content):
    return [("U", content[: 4 * token] + "#" + content[4 * token + 1 :])]


LOOKBACK = [(0, 2000, 0), (2000, 1000, 0)]
VECTORS = {
    "renewal and expiry": (
        [record(at, f"S2000* U100t{at}") for at in (0, 240, 480, 900)],
        [(0, 2000, 100), (2000, 0, 100), (2000, 0, 100), (0, 2000, 100)],
    ),
    "below the minimum": (in_turn(*["S3000* U100"] * 2, model="claude-haiku-4-5"), [(0, 0, 3100)] * 2),
    "above the minimum": (in_turn(*["S3000* U100"] * 2), [(0, 3000, 100), (3000, 0, 100)]),
    "automatic mode": (
        in_turn("S2000 U100", "S2000 U100 A200 U100b", "S2000 U100edited A200 U100b", **AUTOMATIC),
        [(0, 2100, 0), (2100, 300, 0), (0, 2400, 0)],
    ),
    "past the lookback": (in_turn(blocks(10), blocks(15), blocks(35)), [*LOOKBACK, (0, 7000, 0)]),
    "just within the lookback": (in_turn(blocks(10), blocks(15), blocks(34)), [*LOOKBACK, (3000, 3800, 0)]),
    "a spare marker": (in_turn(blocks(10), blocks(15), blocks(35, 15)), [*LOOKBACK, (3000, 4000, 0)]),
    "a marker on changing text": (in_turn("S2000 U100a*", "S2000 U100b*", "S2000 U100c*"), [(0, 2100, 0)] * 3),
    "levels": (
        in_turn(
            "T1500* S1000* U500*",
            ("T1500* S1000* U500*", ANY_TOOL),
            ("T1500* S1000edited* U500*", ANY_TOOL),
            ("T1500r* S1000edited* U500*", ANY_TOOL),
        ),
        [(0, 3000, 0), (2500, 500, 0), (1500, 1500, 0), (0, 3000, 0)],
    ),
    "mixed lifetimes": (
        [record(at, "S2000** U1000* U100") for at in (0, 600)],
        [(0, 3000, 100), (2000, 1000, 100)],
    ),
    "concurrency": (
        [record(at, "S2000* U100", labels={"ttft_ms": 2000}) for at in (0, 1, 3)],
        [(0, 2000, 100), (0, 2000, 100), (2000, 0, 100)],
    ),
    "GPT-5.6 implicit, appended": (
        in_turn("U2000", "U2000 A200 U100", model="gpt-5.6"),
        [(0, 2000, 0), (2000, 300, 0)],
    ),
    "GPT-5.6 implicit, lengthened": (
        in_turn("U2000", [("U", text("U2000", 2000) + text("more", 100))], model="gpt-5.6"),
        [(0, 2000, 0), (0, 2100, 0)],
    ),
    "GPT-5.6 explicit": (
        in_turn("S2000* U100a", "S2000* U100b", ("S2000* U100c", {"prompt_cache_key": "k"}), "S2000 U100d", **EXPLICIT),
        [(0, 2000, 100), (2000, 0, 100), (0, 2000, 100), (0, 0, 2100)],
    ),
    "GPT-4o": (
        in_turn("U2006", "U2006", changed_at(500, text("U2006", 2006)), model="gpt-4o"),
        [(0, 0, 2006), (1920, 0, 86), (0, 0, 2006)],
    ),
    "DeepSeek": (
        in_turn("S2000 U100a", "S2000 U100b", "S2000 U100c", model="deepseek-chat"),
        [(0, 0, 2100), (0, 0, 2100), (2000, 0, 100)],
    ),
}


@pytest.mark.parametrize(("records", "expected"), VECTORS.values(), ids=VECTORS)
def test_vector(records, expected):
    # The documented rules leave out the steps of 64 tokens that DeepSeek's bills show.
    bill, _ = replayed_bill(records, [RuleOverride(model="deepseek", step_tokens=0)])
    assert list(zip(bill.read, bill.write, bill.total - bill.read - bill.write, strict=True)) == expected


def test_deepseek_reads_in_steps():
    assert replayed_bill(VECTORS["DeepSeek"][0])[0].read.tolist() == [0, 0, 1984]


def test_the_cost_of_mixed_lifetimes():
    bill, _ = replayed_bill(VECTORS["mixed lifetimes"][0])
    prices = Prices(*(np.full(2, value) for value in (1, 1, 0.1, 1.25, 2)))
    assert bill.long_write.tolist() == [2000, 0]
    assert bill.cost_tokens(prices, slice(None)).tolist() == [5350, 1550]
