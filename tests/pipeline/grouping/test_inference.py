import json
import random
import re

import pytest

from pipeline.grouping.names import names_for
from tests.pipeline.formats.reading import NATIVE, TOOL, stored

WORDS = "refund parcel invoice account policy review customer escalate verify receipt warranty address order limit"


def prose(seed, sentences, joint="\n"):
    rng = random.Random(seed)
    return joint.join(" ".join(rng.choices(WORDS.split(), k=12)).capitalize() + "." for _ in range(sentences))


def shuffled(seed, entries):
    return random.Random(seed).sample(entries, len(entries))


def tools(route, count=10):
    return [TOOL | {"name": f"{route}_tool_{number}"} for number in range(count)]


def body(system=None, user="Hello", tools=None):
    return {
        "model": "claude-sonnet-4-5",
        "system": system,
        "tools": tools,
        "messages": [{"role": "user", "content": user}],
    }


# Each makes request `n` of the route `r`.
SHAPES = {
    "a timestamp on top": lambda r, n: body(f"Now: 2027-01-02T22:00:{n:02}\n{prose(r, 90)}", f"Question {n}"),
    "an id inside one long line": lambda r, n: body(f"{prose(r, 5, ' ')} Trace {n}. {prose(r * 2, 60, ' ')}"),
    "no sentences at all": lambda r, n: body(f"{n} " + prose(r, 60, " ").replace(".", ""), f"Question {n}"),
    "mostly retrieved text": lambda r, n: body(f"{prose(f'{r}{n}', 80)}\n{prose(r, 6)}", f"Question {n}"),
    "shuffled lines": lambda r, n: body("\n".join(shuffled(n, prose(r, 40).split("\n"))), f"Question {n}"),
    "shuffled keys": lambda r, n: body(
        json.dumps(dict(shuffled(n, list(enumerate(prose(r, 20).split("\n")))))), f"Q{n}"
    ),
    "a shared preamble": lambda r, n: body(f"{n}\n{prose('all', 30)}\n{prose(r, 40)}", f"Question {n}"),
    "shuffled tools": lambda r, n: body("You are helpful.", f"Question {n}", shuffled(n, tools(r))),
    "tools picked for each request": lambda r, n: body(None, f"Question {n}", shuffled(n, tools(r, 20))[:8]),
    "a question ahead of the rules": lambda r, n: body(None, f"{prose(f'{r}{n}', 30)}\n{prose(r, 20)}"),
    "templates under one short system prompt": lambda r, n: body("You are helpful.", f"{prose(r, 20)}\nText {n}"),
    "short system prompts with a name": lambda r, n: body(f"You help user {n}. {prose(r, 2)}", prose(f"{r}{n}", 9)),
}


def traffic(shape, numbers=range(20), routes=("a", "b", "c")):
    return [
        {"timestamp": 1_800_000_000 + n, "session": route, "request": shape(route, n)}
        for route in routes
        for n in numbers
    ]


def routes_of(folder, records):
    return sorted(set(stored(folder, records).select("session", "route").rows()))


@pytest.mark.parametrize("name", SHAPES)
def test_a_fault_does_not_split_a_route_and_routes_do_not_merge(tmp_path, name):
    records = traffic(SHAPES[name])
    found = routes_of(tmp_path / "one", records)
    assert [session for session, _ in found] == ["a", "b", "c"]
    assert len({route for _, route in found}) == 3
    assert all(re.fullmatch(r"(prompt|tools|message|short prompt) [a-z]+-[a-z]+", route) for _, route in found)
    assert routes_of(tmp_path / "other", shuffled(1, records)) == found


@pytest.mark.parametrize("name", [name for name in SHAPES if name != "tools picked for each request"])
def test_names_are_the_same_the_next_night(tmp_path, name):
    tonight = routes_of(tmp_path / "one", traffic(SHAPES[name]))
    assert routes_of(tmp_path / "next", traffic(SHAPES[name], range(30, 59), ("a", "b", "c", "new")))[:3] == tonight


def test_a_name_outlives_the_date_and_an_added_rule(tmp_path):
    def night(day, extra):
        return routes_of(
            tmp_path / day,
            traffic(lambda r, n: body(f"{prose(r, 1)[:-1]} on {day}.\n{prose(r * 2, 90)}{extra}", f"Q{n}")),
        )

    assert night("2027-01-02", "") == night(
        "2027-01-03", "\nNever promise a delivery date that the carrier has not given."
    )


def test_conversations_without_a_template_are_pooled(tmp_path):
    def turn(conversation, length):
        return {"messages": [{"role": "user", "content": prose(f"{conversation}{n}", 5)} for n in range(length + 1)]}

    assert {route for _, route in routes_of(tmp_path, traffic(turn, range(6), "abcdef"))} == {"other prompts"}


def test_only_missing_labels_are_filled(tmp_path):
    unlabelled = [{"agent": None}, {"route": None}, {"agent": None, "route": None, "request": None}]
    records = [NATIVE | {"timestamp": 1_800_000_000 + n} | fields for n, fields in enumerate([{}, *unlabelled])]
    assert stored(tmp_path, records).select("agent", "route").rows() == [
        ("support", "/chat"),
        ("unlabelled", "/chat"),
        ("support", "other prompts"),
        ("unlabelled", "claude-sonnet-4-5 calls"),
    ]


def test_names_never_clash():
    assert names_for([[0, 1], [0, 2], [65], [3], [3]]) == [
        "ash-badger",
        "azure-badger",
        "ash-bear",
        "beige-badger",
        "beige-badger 2",
    ]
