"""Every difference shows in a diff, and logged text stays text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cacheleak


def diff_of(a, b):
    return cacheleak.diff_messages([{"role": "system", "content": a}], [{"role": "system", "content": b}])


def changes(a, b):
    return [line for line in diff_of(a, b).unified_diff.splitlines()[2:] if line[0] in "-+"]


def test_a_whole_diff():
    found = diff_of("one\ntwo\nthree\nat 10:34\nfive", "one\ntwo\nthree\nat 10:35\nfive")
    assert (found.message_index, found.offset, found.characters) == (0, 21, ("'4' (U+0034)", "'5' (U+0035)"))
    assert found.unified_diff == "--- run 0\n+++ run 1\n@@ -3,4 +3,4 @@\n two\n three\n-at 10:34\n+at 10:35\n five\n"


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        pytest.param("a b", "a b ", ["-a b", "+a b·"], id="trailing space"),
        pytest.param("a b", "a  b", ["-a b", "+a··b"], id="double space"),
        pytest.param("\ta", "    a", ["-→a", "+····a"], id="tab"),
        pytest.param("a\nb", "a\r\nb", ["-a", "+a␍"], id="CRLF"),
        pytest.param("a", "a\n", ["+↵"], id="last line end"),
        pytest.param("a b", "a\u00a0b", ["-a b", "+a\\xa0b"], id="no-break space"),
        pytest.param("ab", "a\u200db", ["-ab", "+a\\u200db"], id="zero width"),
        pytest.param("é", "e\u0301", ["-é", "+e\\u0301"], id="decomposed accent"),
        pytest.param("हिंदी", "日本語", ["-हिंदी", "+日本語"], id="other scripts stay legible"),
        pytest.param("a", "\x1b[2J\u202e", ["-a", "+\\x1b[2J\\u202e"], id="terminal controls"),
        pytest.param("a", "```", ["-a", "+\\`\\`\\`"], id="a fence"),
        pytest.param("a", "::error::x", ["-a", "+\\:\\:error::x"], id="a CI command"),
    ],
)
def test_shown(a, b, expected):
    assert changes(a, b) == expected


def test_letters_that_look_alike_are_told_apart():
    assert diff_of("cat", "c\u0430t").characters == ("'a' (U+0061)", "'\u0430' (U+0430)")


def test_a_long_line_shows_only_the_sentence_that_changed():
    sentences = [f"This is rule number {number} of the handbook. " for number in range(5000)]
    edited = [*sentences[:70], "A new rule is written in at this place. ", *sentences[70:]]
    assert changes("".join(sentences), "".join(edited)) == ["+A new rule is written in at this place. …"]


def test_a_diff_of_unrelated_texts_is_cut_short():
    lines = diff_of(*("\n".join(f"{side}{n}" for n in range(50_000)) for side in "ab")).unified_diff.splitlines()
    assert (len(lines), lines[-1]) == (203, "\\ The rest of the differences are left out.")


@given(st.text(min_size=1, max_size=400), st.text(min_size=1, max_size=400))
def test_any_difference_shows_and_is_printable(a, b):
    found = diff_of(a, b)
    assert bool(found.unified_diff) == (a != b)
    assert found.unified_diff.replace("\n", "").isprintable()
    assert a == b or (a[: found.offset] == b[: found.offset] and a[: found.offset + 1] != b[: found.offset + 1])


def test_the_end_of_what_is_compared_is_no_change():
    body = "\n".join(f"line {number}" for number in range(3000))
    assert changes(f"extra\n{body}\nx", f"{body}\ny") == ["-extra"]
