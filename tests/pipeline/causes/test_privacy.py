"""A result quotes only tool and system text that many conversations share, and nothing key-shaped."""

import msgspec
import pytest

from pipeline.causes.excerpts import masked
from tests.pipeline.analysis.prompts import analysed, record, text

RULES = text("rules", 3000)
NAMES = ["Aster", "Birch", "Cedar", "Dahlia"]
KEY = "sk-test-" + "a1B2" * 8


def result_as_text(prompt, folder, count=12, **settings):
    result, _ = analysed([record(20 * n, prompt(n)) for n in range(count)], folder, **settings)
    assert result.groups[0].findings
    return msgspec.json.encode(result).decode()


def in_system(n):
    return [
        ("S", f"Shared opening, key {KEY}. Customer: {NAMES[n % 4]}{n}. Shared rest. {RULES}", "*"),
        ("U", f"Secret {n}"),
    ]


def test_by_default_shared_system_text_is_quoted_and_values_are_not(tmp_path):
    shown = result_as_text(in_system, tmp_path)
    assert [part in shown for part in ("Shared opening", "Shared rest")] == [True, True]
    assert [part for part in (KEY[8:16], *NAMES, "Secret", RULES[200:260]) if part in shown] == []


def test_conversation_text_is_never_quoted_however_often_it_repeats(tmp_path):
    shown = result_as_text(lambda n: [("U", f"My diagnosis at 10:{n + 10}:00 is private. {RULES}", "*")], tmp_path)
    assert [part for part in ("diagnosis at", "is private") if part in shown] == []


def test_the_system_text_of_a_few_conversations_is_not_quoted(tmp_path):
    def prompt(n):
        turns = [(role, f"Turn {turn}, {role}") for turn in range(n + 1) for role in "AU"][1:]
        return [("S", f"One patient's file at 10:{n + 10}:00 says so. {RULES}", "*"), *turns]

    assert "patient" not in result_as_text(prompt, tmp_path)


@pytest.mark.parametrize(("quote", "expected"), [("none", [False, False]), ("values", [True, True])])
def test_the_other_settings(quote, expected, tmp_path):
    shown = result_as_text(in_system, tmp_path, quote=quote)
    assert [part in shown for part in ("Shared opening", "Aster0")] == expected
    assert KEY not in shown


@pytest.mark.parametrize(
    "secret", [KEY, "Bearer abc.def.ghi-jkl", "password: hunter22", "someone@example.com", "AKIA" + "ABCD1234" * 2]
)
def test_masking(secret):
    shown = masked(f"Use {secret} here.")
    assert secret[-6:] not in shown
    assert (shown[:4], shown[-6:], len(shown)) == ("Use ", " here.", len(secret) + 10)


@pytest.mark.parametrize("unit", ["a", "a1", "a@", "a.", "a:", "token ", "sk-", "-"])
def test_masking_long_runs(unit):
    assert len(masked(unit * 50_000)) == len(unit) * 50_000
