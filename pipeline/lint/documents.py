"""The prompts inside YAML, TOML and JSON files."""

import re
from collections.abc import Iterator

from pipeline.lint import names
from pipeline.lint.graph import Graph
from pipeline.lint.text import literal

_KEY = re.compile(r"""(?<![\w"'-])["']?([\w-]{1,80})["']?[ \t]{0,20}[:=][ \t]{0,20}(?=[^\s{\[])""")
_QUOTED = re.compile(
    r'''"""((?:[^"]|"(?!""))*+)|\'\'\'((?:[^']|'(?!\'\'))*+)|"((?:[^"\\]|\\.)*+)|'([^']*+)''', re.DOTALL
)
_LINE = re.compile(r"( *)([^\n]*)\n?")
_TEXT_KEYS = frozenset(("content", "template", "text", "user", "human"))


def read_document(source: str, graph: Graph, *, all_prompts: bool) -> None:
    """Marks the strings that are prompts by their key or their text, and the long ones in a file of prompts."""
    for key, start, end in _strings(source):
        value = literal(graph, source, start, end)
        long = source.find("\n", start, end) >= 0 or end - start > 80
        if (
            names.names_prompt(key, all_prompts)
            or value.speaks_to_model
            or (all_prompts and (long or key in _TEXT_KEYS))
        ):
            graph.mark_prompt(value)


def _strings(source: str) -> Iterator[tuple[str, int, int]]:
    position = 0
    while key := _KEY.search(source, position):
        position = key.end()
        if quoted := _QUOTED.match(source, position):
            start, position = quoted.span(quoted.lastindex or 0)
            yield key[1], start, position
            position += 1
        elif source[position] in "|>":
            start, position = _block_scalar(source, position)
            yield key[1], start, position


def _block_scalar(source: str, header: int) -> tuple[int, int]:
    lines = _LINE.finditer(source, header)
    start = end = next(lines).end()
    indent = 0
    for line in lines:
        if line[2].strip():
            indent = indent or max(len(line[1]), 1)
            if len(line[1]) < indent:
                break
        end = line.end()
    return start, end
