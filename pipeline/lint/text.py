"""Literal text as a value: its placeholders, and the timestamps, ids and white space written in it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice

from pipeline.causes.patterns import ISO_TIMESTAMP, UUID
from pipeline.errors import BadRecord
from pipeline.lint import names
from pipeline.lint.graph import WHOLE, Graph, Value
from pipeline.lint.library import rule_for_call, shows_only_date
from pipeline.lint.rules import RuleName
from pipeline.providers.tokens import weighted_chars

# Jinja, Handlebars, Liquid, Go, Semantic Kernel, str.format, string.Template, ERB and printf spellings.
_PLACEHOLDER = re.compile(
    r"\{\{([^{}\n]{1,200})\}\}|\{%([^{}\n]{1,200})%\}|<%=([^<>\n]{1,200})%>|\$\{([^{}\n]{1,200})\}"
    r"|\{([A-Za-z_][\w.]{0,80}(?:\([^{}\n]{0,120}\))?)(?:[!:][^{}\n,\"]{1,40})?\}|%\((\w{1,80})\)s|\$([a-z]\w{1,80})"
    r"|(?P<comment>\{#[^#]{0,2000}#\})|(?P<numbered>\{\d?\}|%[sdrf])"
)
_STATEMENT = re.compile(r"-? ?(?:end\w+|if|elif|else|for|set|block|macro|include|extends|import|raw|with)\b|[#/!>^]")
_WORD = re.compile(r"[A-Za-z0-9_./:-]*")
_DOTTED_NAME = re.compile(r"(?!new )\b[A-Za-z_][\w.]*")
_RANDOM_FILTER = re.compile(r"\| ?(?:random|shuffle|sample)\b")
# In code these names mean too many things.
_BUILT_IN: dict[str, RuleName] = {"uuid": "random_id", "random": "random_value", "time": "current_time"}
_BUILT_IN |= dict.fromkeys(("user", "session", "customer"), "per_user_value")
_TODAY = re.compile(r"(?i)today|current")
_TRAILING_SPACE = re.compile(r"(?<![ \t\u00a0])[ \t\u00a0]+(?=\n)")
_INDENT = re.compile(r"(?<=\n)[ \t]+(?=\S)")
_EXAMPLE = re.compile(
    r"(?i)\b(?:e\.g|examples?(?!\.\w)|samples?|such as|formats?|formatted|like|since)\b|```|\": ?\[?\\?\"$|\", ?\\?\"$"
)
# A line that states the moment or the request, whatever the lines before it speak of.
_STATED = re.compile(
    r"(?i)(?:^|\n|\\n)[ \t*#-]{0,20}(?:(?:the )?current [\w /]{1,24}|now|today(?:'s date)?"
    r"|(?:request|session|trace)(?: id)?)(?: is)?[:* ]{1,5}$"
)
_TODAYS_DATE = re.compile(r"(?i)(?:today(?:'s date)?|current date)(?: is)?[:* ]{1,5}(\d{4}-\d\d-\d\d)(?![T ]?\d)")
_SPELLINGS: tuple[tuple[re.Pattern[str], RuleName], ...] = (
    (ISO_TIMESTAMP, "iso_timestamp"),
    (UUID, "literal_uuid"),
    (_TODAYS_DATE, "current_date"),
)
_EXAMPLE_REACH = 200
_MOST_MARKS = 50_000
_SYSTEM_OPENING = re.compile(
    r"\b(?:You are|You're|Act as) (?:[\w{}$-]{1,40}, )?(?:an?|the) [^.\n]{0,80}?"
    r"\b(?:AI|[Aa]ssistant|[Aa]gent|[Ee]xpert|(?:chat)?bot|model|analyst|classifier|tutor|specialist)\b"
)


def opens_system_prompt(text: str) -> bool:
    return _SYSTEM_OPENING.search(text) is not None


def variable(graph: Graph, name: str, span: tuple[int, int], rule: RuleName | None = None) -> Value:
    """A value that comes from elsewhere, judged by its name."""
    named_rule, history, open_ended = _meaning(name)
    value = Value(span=span, rule=rule or named_rule, history=history, open_ended=open_ended)
    value.holes[name] = value, WHOLE
    return graph.add(value) if value.rule else value


@lru_cache(maxsize=8192)
def _meaning(name: str) -> tuple[RuleName | None, bool, bool]:
    history = names.names_history(name)
    return names.rule_for_variable(name), history, history or names.names_stable_text(name)


def literal(graph: Graph, source: str, start: int, end: int, *, placeholders: bool = True) -> Value:
    """The text of `source` from `start` to `end`."""
    text = source[start:end]
    if _WORD.fullmatch(text):  # as most strings in code are
        return Value(chars=len(text), constant=True)
    found = ((*match.span(), match) for match in (_PLACEHOLDER.finditer(text) if placeholders else ()))
    marks: list[tuple[int, int, RuleName | re.Match[str]]] = [
        *islice(_written_faults(text), _MOST_MARKS + 1),
        *islice(found, _MOST_MARKS + 1),
    ]
    if len(marks) > _MOST_MARKS:
        raise BadRecord(f"one text has more than the limit of {_MOST_MARKS:,} placeholders and hits")
    parts, done, numbers = [], 0, count()
    for first, last, mark in sorted(marks, key=lambda mark: mark[0]):
        if first >= done:
            span = (start + first, start + last)
            parts.append(Value(chars=_length(text[done:first]), constant=True))
            if isinstance(mark, str):
                parts.append(graph.add(Value(chars=last - first, rule=mark, span=span, constant=True)))
            elif mark["numbered"]:
                parts.append(variable(graph, mark[0].strip("{}%sdrf") or str(next(numbers)), span))
            else:
                parts.append(_placeholder(graph, mark, span))
            done = last
    rest = Value(chars=_length(text[done:]), constant=True, speaks_to_model=opens_system_prompt(text))
    return graph.join([*parts, rest]) if parts else rest


def _length(text: str) -> int:
    """In the characters of English text that would take as many tokens."""
    return len(text) if text.isascii() else round(weighted_chars(len(text), len(text.encode(errors="replace"))))


def _placeholder(graph: Graph, match: re.Match[str], span: tuple[int, int]) -> Value:
    expression = match[match.lastindex or 0].strip()
    named = _DOTTED_NAME.search(expression)
    if match["comment"] or not named or _STATEMENT.match(expression):
        return Value()
    rule = "random_value" if _RANDOM_FILTER.search(expression) else rule_for_call(named[0]) or _BUILT_IN.get(named[0])
    if named[0] == "date" and _TODAY.search(match.string[max(match.start() - 30, 0) : match.start()]):
        rule = "current_date"
    value = variable(graph, named[0], span, rule)
    if value.rule == "current_time" and shows_only_date(match[0]):
        value.rule = "current_date"
    return value


def _is_example(text: str, start: int) -> bool:
    paragraph = text[max(start - _EXAMPLE_REACH, 0) : start].rpartition("\n\n")[2]
    shows_examples = re.search(r"(?i)examples?:|```", paragraph)
    return bool(_EXAMPLE.search(paragraph) and (shows_examples or not _STATED.search(paragraph)))


def _written_faults(text: str) -> Iterator[tuple[int, int, RuleName]]:
    for pattern, rule in _SPELLINGS if "-" in text else ():
        for match in pattern.finditer(text):
            start, end = match.span(pattern.groups)
            if end - start < len(text) and not _is_example(text, start):  # alone in a string, it is data
                yield start, end, rule
    if "\n" not in text:
        return
    for match in _TRAILING_SPACE.finditer(text):
        yield (*match.span(), "trailing_whitespace")
    if "\t" in text:
        seen: set[str] = set()
        for match in _INDENT.finditer(text):
            seen.update(match[0])
            if len(seen) == 2:
                yield (*match.span(), "mixed_indentation")
                break
