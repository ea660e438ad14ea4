"""The prompts of a made-up home insurer."""

import tomllib
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
CLAUSES = [
    {
        "number": number,
        "peril": peril,
        "Peril": peril.capitalize(),
        "plan": plan,
        "covered": covered,
        "excluded": excluded,
        "evidence": evidence,
        "limit": 5_000 * (2 + number * 7 % 23),
        "excess": 50 * (2 + number % 7),
        "days": 30 * (1 + number % 3),
        "nights": 7 * (1 + number % 4),
        "repairs": 250 * (1 + number % 3),
    }
    for number, ((peril, covered, excluded, evidence), plan) in enumerate(product(WORDS["perils"], WORDS["plans"]), 1)
]


def system_prompt(agent: str, book: str | None = None, sections: int = len(CLAUSES), **slots: str) -> str:
    instructions: str = WORDS["instructions"][agent].format(**slots)
    return f"{instructions}\n\n{_book(book, sections)}" if book else instructions


@cache
def _book(name: str, sections: int) -> str:
    return "\n\n".join(WORDS["sections"][name].format(**clause) for clause in CLAUSES[:sections])


def tools() -> list[dict[str, Any]]:
    arguments = {
        "reference": {"type": "string", "description": "The policy number or claim reference, as the customer has it."},
        "on_day": {"type": "string", "description": "The day that the answer should hold for. Leave out for today."},
        "reason": {"type": "string", "description": "Why this is needed, in one sentence, for the audit trail."},
    }
    schema = {"type": "object", "properties": arguments, "required": ["reference", "reason"]}
    return [{"name": name, "description": text, "input_schema": schema} for name, text in WORDS["tools"].items()]


def question(random: Random) -> str:
    text: str = random.choice(WORDS["talk"]["questions"]).format(**random.choice(CLAUSES))
    return f"{text} The policy is HP-{random.randrange(10**6):06}."


def answer(random: Random) -> str:
    text: str = random.choice(WORDS["talk"]["answers"]).format(**random.choice(CLAUSES))
    return text


def records(random: Random, count: int) -> str:
    """Lines of a claims database, which no two requests share."""
    return "\n".join(
        f"HP-{random.randrange(10**6):06}: {clause['plan']} plan, built {random.randrange(1890, 2024)},"
        f" ${random.randrange(300, 20_000):,} paid for {clause['peril']} on {clause['evidence']}."
        for clause in random.choices(CLAUSES, k=count)
    )
