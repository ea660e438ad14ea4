"""Learning a template from a few texts, and naming its slots."""

import json
from random import Random
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.causes.naming import name_difference, name_slot, name_slots
from pipeline.causes.templates import learn, relatives, shared_length
from tests.pipeline.analysis.prompts import shared_chars, text

HEAD, BODY, TAIL = text("head", 200), text("body", 400), text("tail", 200)
IDS = [str(UUID(int=Random(seed).getrandbits(128))) for seed in range(6)]
PIECES = st.lists(st.sampled_from(["a", "b", " ", "\n", "10:", "word ", HEAD[:400], TAIL[:90]]), max_size=12).map(
    "".join
)


@given(PIECES, PIECES)
def test_shared_length(a, b):
    assert shared_length(a, b) == shared_chars(a, b)


@given(st.lists(PIECES, min_size=2, max_size=5, unique=True))
def test_a_template_gives_back_each_text_that_it_was_learnt_from(texts):
    template = learn(texts)
    assert [template.fill(template.values(each)) for each in texts] == texts


def test_several_slots_are_found_whole_and_named():
    texts = [f"{HEAD}\nNow: 2027-01-02T10:3{n}:00Z\n{BODY}\nTrace: {IDS[n]}\n{TAIL}" for n in range(6)]
    named = name_slots(learn(texts), texts)
    assert named.causes == ("timestamp", "random_id")
    assert named.template.values(texts[2]) == ["2027-01-02T10:32:00Z", IDS[2]]


def test_a_label_moves_with_its_value_and_the_sentence_before_it_stays():
    template = learn([f"You are the sales agent. Now: 10:3{n}\nBe brief." for n in range(3)])
    assert template.without_labels([0]).fill([""]) == "You are the sales agent.Be brief."


def test_two_templates_with_one_preamble_stay_apart():
    texts = [f"{HEAD} {n} {rest}" for rest in (BODY, text("other", 400)) for n in range(4)]
    assert relatives(texts[0], texts[1:]) == texts[1:4]


@pytest.mark.parametrize(
    ("versions", "cause"),
    [
        (["Today is January 2, 2027.", "Today is January 3, 2027."], "timestamp"),
        (["Es ist 14.05.09 Uhr.", "Es ist 14.07.31 Uhr."], "timestamp"),
        (["現在は2027年1月2日 14時05分です", "現在は2027年1月2日 14時09分です"], "timestamp"),
        (["Epoch 1798891200.", "Epoch 1798891263."], "timestamp"),
        ([f"Request {IDS[0]}.", f"Request {IDS[1]}."], "random_id"),
        ([f"Customer: {IDS[0]}.", f"Customer: {IDS[1]}."], "per_user_value"),
        (["Plan: gold.", "Plan: free."], "per_user_value"),
        (["Ports: Oslo, Riga, Cork.", "Ports: Cork, Oslo, Riga."], "list_order"),
        ([json.dumps({"port": 1, "tide": 2}), json.dumps({"tide": 2, "port": 1})], "key_order"),
        (["Be brief.\n", "Be brief.\r\n"], "whitespace"),
        ([f"On 2026-03-0{n} {text(f'note{n}', 200)}" for n in (1, 2)], "dynamic_content"),
    ],
)
def test_differences_are_named(versions, cause):
    assert name_difference([f"{HEAD}\n{version}\n{TAIL}" for version in versions]) == cause


def test_an_id_is_named_by_when_it_changes():
    assert [name_slot(IDS, changes=changes) for changes in ("request", "conversation")] == [
        "random_id",
        "per_user_value",
    ]


def test_a_label_that_comes_and_goes_with_its_value():
    assert name_slot(["", "Now: 10:31\n", "Now: 10:47\n"]) == "timestamp"


@pytest.mark.parametrize("unit", ["1", "1:", "1-", "a", "a1", " ", "\n", '"', "a@", "Jan ", "sk-"])
def test_long_runs_of_one_thing_are_named(unit):
    """A pattern that took quadratic time would not finish."""
    run = unit * (200_000 // len(unit))
    assert name_difference([f"{run}#{IDS[0]}#{run}", f"{run}#{IDS[1]}#{run}"]) == "random_id"
