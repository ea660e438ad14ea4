"""The judge itself: its biller follows the documented rules, its prices are current and its scenarios leave no gap."""

from collections import Counter
from dataclasses import replace
from typing import get_args

import pytest
from genai_prices import Usage, calc_price

from pipeline.result import Cause
from tests.catalogue import targets as to
from tests.catalogue.biller import Bill, Biller
from tests.catalogue.prompts import Block, Request, assistant, message, user
from tests.catalogue.records import START
from tests.catalogue.scenarios import SCENARIOS

PRICE_LISTS = {"bedrock": "aws", "vertex": "google", "gemini": "google"}
PRICED = {name: value for name, value in vars(to).items() if isinstance(value, to.Target) and value.priced}


def text(word, tokens, marker=None):
    """A block that is `tokens` long with its one token of framing."""
    return Block(f" {word}" * (tokens - 1), marker=marker)


def asked(at, question, target=to.CLAUDE, system="short", last=None, **more):
    return Request(
        at, target, (), message("system", text("s", 2000, system)), (user(text(question, 100, last)),), **more
    )


def blocks(at, count):
    return Request(
        at, to.CLAUDE, (), message("system"), (user(*[text("b", 200)] * (count - 1), text("b", 200, "short")),)
    )


def continued(request):
    return replace(request, at=30, messages=(*request.messages, assistant(text("r", 200)), user(text("n", 100))))


EXPLICIT = {"cache_mode": "explicit"}
IMPLICIT = asked(0, "a", to.GPT_56, None)
VECTORS = {
    "reads renew, idleness expires": (
        [asked(0, "a"), asked(240, "b"), asked(480, "c"), asked(900, "d")],
        [(0, 2000), (2000, 0), (2000, 0), (0, 2000)],
    ),
    "below the minimum": ([asked(0, "a", to.HAIKU), asked(30, "a", to.HAIKU)], [(0, 0), (0, 0)]),
    "19 blocks back": ([blocks(0, 15), blocks(30, 34)], [(0, 3000), (3000, 3800)]),
    "20 blocks back": ([blocks(0, 15), blocks(30, 35)], [(0, 3000), (0, 7000)]),
    "marker on changing text": (
        [asked(at, word, system=None, last="short") for at, word in ((0, "a"), (30, "b"))],
        [(0, 2100), (0, 2100)],
    ),
    "tool choice spares the system prompt": (
        [asked(0, "a", last="short"), asked(30, "a", last="short", settings={"tool_choice": "any"})],
        [(0, 2100), (2000, 100)],
    ),
    "mixed lifetimes": ([asked(at, "a", system="long", last="short") for at in (0, 600)], [(0, 2100), (2000, 100)]),
    "not yet readable": ([asked(0, "a"), asked(1, "b"), asked(3, "c")], [(0, 2000), (0, 2000), (2000, 0)]),
    "another deployment": ([asked(0, "a"), asked(30, "a", labels={"deployment": "west"})], [(0, 2000), (0, 2000)]),
    "GPT-5.6 implicit": ([IMPLICIT, continued(IMPLICIT)], [(0, 2100), (2100, 300)]),
    "GPT-5.6 explicit": (
        [asked(30 * n, "abc"[n], to.GPT_56, settings=EXPLICIT | {"cache_key": "kkx"[n]}) for n in range(3)],
        [(0, 2000), (2000, 0), (0, 2000)],
    ),
    "steps of 128": ([asked(0, "a", to.GPT_4O, None), asked(30, "b", to.GPT_4O, None)], [(0, 0), (1920, 0)]),
    "DeepSeek hits third": (
        [asked(30 * n, "abc"[n], to.DEEPSEEK, None) for n in range(3)],
        [(0, 0), (0, 0), (1984, 0)],
    ),
}


@pytest.mark.parametrize(("requests", "expected"), VECTORS.values(), ids=VECTORS)
def test_reads_and_writes(requests, expected):
    bills = map(Biller().bill, requests)
    # Each message adds a token for its role.
    assert [(bill.read, sum(bill.written.values())) for bill in bills] == [pytest.approx(e, abs=4) for e in expected]


@pytest.mark.parametrize("target", PRICED.values(), ids=PRICED)
def test_prices_agree_with_genai_prices(target):
    # genai-prices lacks OpenAI's 12-hour price.
    written = {"lookback": {"short": 2000, "long": 1000}, "boundary": {"short": 2000}}.get(target.cache, {})
    usage = Usage(
        input_tokens=10_000,
        cache_read_tokens=6000,
        cache_write_tokens=sum(written.values()),
        cache_write_1h_tokens=written.get("long", 0),
    )
    provider = PRICE_LISTS.get(target.provider, target.provider)
    listed = calc_price(usage, target.model, provider_id=provider, genai_request_timestamp=START).input_price
    assert Bill(10_000, 6000, written).weight(target) * target.input_price / 1e6 == pytest.approx(float(listed))


def test_every_fault_has_two_shapes_and_every_look_alike_one():
    shapes = Counter(name.partition("-")[0] for name in SCENARIOS)
    wanted = Counter({f"f{n:02}": 2 for n in range(1, 19)})
    wanted.update([*(f"h{n:02}" for n in range(1, 11)), *(f"m{n}" for n in range(1, 6))])
    assert not wanted - shapes


def test_every_cause_and_variety_is_planted():
    assert {cause for scenario in SCENARIOS.values() for cause in scenario.causes} >= set(get_args(Cause))
    assert {scenario.variety for scenario in SCENARIOS.values()} >= {"slid", "pruned", "annotated", "stripped"}
