"""The hits in one file's text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from pipeline.errors import BadRecord
from pipeline.lint.documents import read_document, syntax_error_line
from pipeline.lint.files import DOCUMENTS, GRAMMARS
from pipeline.lint.flow import Flow
from pipeline.lint.graph import Graph
from pipeline.lint.rules import RULES, RuleName
from pipeline.lint.syntax import first_error, parse
from pipeline.lint.text import literal
from pipeline.providers.tokens import estimate_tokens

_SUPPRESSION = re.compile(r"cacheleak: ?ignore(?P<file>-file)?(?:\[(?P<rules>[\w, ]{1,300})\])?")
_COMMENT_OPENING = re.compile(r"[ \t]*(?:#|//|/\*|<!--|\{#-?|\{\{!(?:--)?)[ \t]*")
_EXCERPT_CHARS = 60


class Hit(NamedTuple):
    """One place where a prompt would stop matching its cached prefix."""

    path: str
    line: int  # from 1
    column: int  # from 1, in characters
    rule: RuleName
    tokens_after: int  # an estimate of the text from here to the end of the prompt
    fix: str
    text: str  # the source at that place
    more_follows: bool  # so does text of unknown length, such as the conversation
    usd_per_day: float | None = None  # at most; None without a price, and where only an edit would cost anything


class Linted(NamedTuple):
    hits: list[Hit]
    syntax_error_line: int | None


def lint_source(source: str, path: str, model: str | None = None, *, all_prompts: bool = True) -> Linted:
    """`path` says what kind of file it is. With `all_prompts`, text is a prompt even if it does not read like one."""
    graph, suffix = Graph(), PurePath(path).suffix.lower()
    strings: list[tuple[int, int]] = []
    error_line = None
    if suffix in GRAMMARS:
        root, flow = parse(source, GRAMMARS[suffix]), Flow(source, graph)
        strings = flow.strings
        if (offset := first_error(root)) is not None:
            error_line = source.count("\n", 0, offset) + 1
        try:
            flow.read(root)
        except RecursionError:
            raise BadRecord("nested too deeply") from None
    elif suffix in DOCUMENTS:
        read_document(source, suffix, graph, all_prompts=all_prompts)
        error_line = syntax_error_line(source, suffix) if all_prompts else None
    else:
        graph.mark_prompt(literal(graph, source, 0, len(source)))
    if not (all_prompts or graph.has_prompts):
        error_line = None

    faults = sorted(graph.faults(), key=lambda fault: (fault[0].span, -fault[1].behind))
    if not faults:
        return Linted([], error_line)
    starts = [0, *(match.end() for match in re.finditer("\n", source))]
    silenced = set(_silenced(source, starts, strings))
    hits: dict[tuple[int, RuleName], Hit] = {}
    for value, place in faults:
        (start, end), rule = value.span, value.rule
        line = bisect_right(starts, start)
        if rule and silenced.isdisjoint(((0, ""), (0, rule), (line, ""), (line, rule))):
            tokens = round(estimate_tokens(place.behind + value.chars, model=model))
            text = source[start : min(end, start + _EXCERPT_CHARS)].partition("\n")[0]
            hit = Hit(path, line, start - starts[line - 1] + 1, rule, tokens, RULES[rule].fix, text, place.open_ended)
            hits.setdefault((start, rule), hit)
    # A clock that is shown both whole and as a date is one fault.
    distinct = [hit for (at, rule), hit in hits.items() if rule != "current_date" or (at, "current_time") not in hits]
    return Linted(distinct, error_line)


def _silenced(source: str, starts: list[int], strings: list[tuple[int, int]]) -> Iterator[tuple[int, str]]:
    """Lines and rules; line 0 is the whole file, and "" is every rule."""
    marked: dict[int, set[str]] = {}
    for comment in _SUPPRESSION.finditer(source):
        line = bisect_right(starts, comment.start())
        if comment["file"]:
            line = 0
        elif _COMMENT_OPENING.fullmatch(source, max(starts[line - 1], comment.start() - 200), comment.start()):
            line += 1
        rules = {rule.strip() for rule in (comment["rules"] or "").split(",")}
        marked.setdefault(line, set()).update(rules & {"", *RULES})
    yield from ((line, rule) for line, rules in marked.items() for rule in rules)
    # A string has no room for a comment, so one at either end of it covers all of its lines.
    for start, end in strings if marked else ():
        first, last = bisect_right(starts, start), bisect_right(starts, end)
        for rule in marked.get(first, set()) | marked.get(last, set()):
            yield from ((line, rule) for line in range(first, last + 1))
