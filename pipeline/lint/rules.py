"""What each lint rule means, how often it strikes and how to fix it."""

from typing import Literal, NamedTuple

RuleName = Literal[
    "iso_timestamp",
    "current_time",
    "current_date",
    "literal_uuid",
    "random_id",
    "random_value",
    "per_user_value",
    "unsorted_json",
    "set_order",
    "trailing_whitespace",
    "mixed_indentation",
]


class Rule(NamedTuple):
    problem: str
    fix: str
    strikes: Literal["call", "day", "edit"]  # what it takes for the text behind the hit to be paid for again


_MOVE = "move it behind the stable text, into the newest user message"

RULES: dict[RuleName, Rule] = {
    "iso_timestamp": Rule("A timestamp", f"If it is written afresh for each request, remove it or {_MOVE}.", "call"),
    "current_time": Rule("The current time", f"Remove the clock, or {_MOVE}.", "call"),
    "current_date": Rule("The current date", f"To save the one miss each midnight, {_MOVE}.", "day"),
    "literal_uuid": Rule("A UUID", f"If it is written afresh for each request, remove it or {_MOVE}.", "call"),
    "random_id": Rule("A new id", f"Send it as request metadata, or {_MOVE}.", "call"),
    "random_value": Rule("A random value", f"Fix the choice once, or {_MOVE}.", "call"),
    "per_user_value": Rule(
        "A value of one user, tenant or session",
        "Move it behind the text that everyone shares, such as into the first user message.",
        "call",
    ),
    "unsorted_json": Rule(
        "JSON with unsorted keys",
        "Sort the keys: `sort_keys=True` in Python, a stable stringify in JavaScript.",
        "call",
    ),
    "set_order": Rule("A set, whose order differs between processes,", "Wrap the set in `sorted()`.", "call"),
    "trailing_whitespace": Rule("Trailing white space", "Remove it, so that no editor changes it unseen.", "edit"),
    "mixed_indentation": Rule(
        "Indentation by both tabs and spaces", "Use one of them, so that no editor changes it unseen.", "edit"
    ),
}
