"""A unified diff of two runs, in which every difference can be seen and logged text stays text."""

import json
import re
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from pipeline.desk.parting import block_at, rendered, spot_of, text_parting
from pipeline.desk.runs import Run
from pipeline.providers.identity import UNKNOWN

MOST_LINES = 200
_COMPARED_LINES = 2000  # difflib is quadratic at worst
_CONTEXT = 2
_LONG_LINE = 160
# A long line is cut by its content, so that the pieces behind an insertion still match.
_PIECE = re.compile(r".{30,160}?(?:[.!?] |[。！？]|, ?(?=[\"{])|\\n)|.{1,160}(?: |\Z)|.{1,160}", re.DOTALL)
_HIDDEN_SPACES = re.compile(r"^ +| {2,}| $")
# What would close a Markdown fence, or be run as a command in a CI log.
_MARKUP = re.compile(r"`{3,}|~{3,}|^\s*::|##(?=\[|vso)")
_PICTURES = {"\t": "→", "\r": "␍"}
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0"


class MessageDiff(NamedTuple):
    """Where two runs first differ. All but `unified_diff` are None if one is the other with more messages."""

    message_index: int | None  # a separate system prompt is message 0; None in the tools
    offset: int | None
    unified_diff: str  # empty if the runs are the same
    path: str | None
    characters: tuple[str, str] | None  # what each run has there, as "'4' (U+0034)"


class _Line(NamedTuple):
    text: str
    ending: str = ""  # "heading", or "cut" for a piece of a long line


def diff_runs(a: Run, b: Run, names: tuple[str, str] = ("run 0", "run 1"), most_lines: int = MOST_LINES) -> MessageDiff:
    lines = list(islice(_unified(_lines(a, b), _lines(b, a)), most_lines + 1))
    if len(lines) > most_lines:
        lines[-1] = "\\ The rest of the differences are left out."
    text = "\n".join([f"--- {visible(names[0])}", f"+++ {visible(names[1])}", *lines, ""]) if lines else ""
    parting = text_parting(a, b)
    if parting is None:
        return MessageDiff(None, None, text, None, None)
    spot = spot_of((a, b), parting)
    first, second = (block.text[parting.offset :][:1] if (block := block_at(run, parting)) else "" for run in (a, b))
    characters = (_described(first), _described(second)) if first != second and spot.offset is not None else None
    return MessageDiff(spot.message_index, spot.offset, text, spot.path, characters)


def visible(text: str, *, changed: bool = False) -> str:
    """Spells out what cannot be seen. On a changed line that takes in spaces and combining marks."""
    if changed:
        text = _HIDDEN_SPACES.sub(lambda spaces: "·" * len(spaces[0]), text)
    if not (text.isascii() and text.isprintable()):
        text = "".join(_PICTURES.get(char) or (ascii(char)[1:-1] if _hides(char, changed) else char) for char in text)
    return _MARKUP.sub(lambda markup: re.sub(r"\S", r"\\\g<0>", markup[0]), text)


def _hides(char: str, changed: bool) -> bool:
    # Accents that could be composed, and variation selectors. Other marks are how their scripts are written.
    is_mark = unicodedata.category(char) == "Mn" and (char <= "\u036f" or char >= "\u3099")
    return not char.isprintable() or char in _BLANK_LETTERS or (changed and is_mark)


def _described(char: str) -> str:
    return f"'{visible(char, changed=True)}' (U+{ord(char):04X})" if char else "the end of the text"


def _lines(run: Run, other: Run) -> list[_Line]:
    both_named = UNKNOWN not in (run.model, other.model)
    request = {"model": run.model if both_named else None, "deployment": run.deployment, "cache key": run.cache_key}
    lines = [
        _Line(f"{name}: {value if isinstance(value, str) else json.dumps(value)}", "heading")
        for name, value in (request | run.settings).items()
        if value is not None
    ]
    lines.sort()
    # A tool that both runs have is shown by its name alone, so that a change of order is legible.
    common = {block.text for part in other.parts if part.role == "tools" for block in part.blocks}
    for part in rendered(run):
        lines.append(_Line(f"{part.role} {part.label}".rstrip(), "heading"))
        for position, block in enumerate(part.blocks):
            if position or block.kind == "tool":
                lines.append(_Line(f"{block.kind} {block.name or ''}".rstrip(), "heading"))
            for line in () if block.kind == "tool" and block.text in common else block.text.split("\n"):
                *pieces, last = _PIECE.findall(line) if len(line) > _LONG_LINE else [line]
                lines += [*(_Line(piece, "cut") for piece in pieces), _Line(last)]
    return lines


def _unified(a: list[_Line], b: list[_Line]) -> Iterator[str]:
    same = next((index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    start = max(same - _CONTEXT, 0)
    ending = 0
    while ending < min(len(a), len(b)) - same and a[-1 - ending] == b[-1 - ending]:
        ending += 1
    a, b = (lines[start : len(lines) - max(ending - _CONTEXT, 0)] for lines in (a, b))
    matcher = SequenceMatcher(None, a[:_COMPARED_LINES], b[:_COMPARED_LINES])
    is_cut = max(len(a), len(b)) > _COMPARED_LINES
    for number, hunk in enumerate(matcher.get_grouped_opcodes(_CONTEXT)):
        (_, a_start, _, b_start, _), (_, _, a_end, _, b_end) = hunk[0], hunk[-1]
        if is_cut and number and _COMPARED_LINES in (a_end, b_end):
            break  # the cut itself would show as a change
        yield f"@@ -{start + a_start + 1},{a_end - a_start} +{start + b_start + 1},{b_end - b_start} @@"
        for change, a_from, a_to, b_from, b_to in hunk:
            yield from (_shown(" " if change == "equal" else "-", line) for line in a[a_from:a_to])
            if change != "equal":
                yield from (_shown("+", line) for line in b[b_from:b_to])
    if is_cut:
        yield f"\\ Only {_COMPARED_LINES:,} lines from the first difference were compared."


def _shown(sign: str, line: _Line) -> str:
    changed = sign != " "
    if line.ending == "heading":
        return f"{sign}‹{visible(line.text[:_LONG_LINE], changed=changed)}›"
    text = visible(line.text + ("…" if line.ending else ""), changed=changed)
    return sign + (text or ("↵" if changed else ""))
