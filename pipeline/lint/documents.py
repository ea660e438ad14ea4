"""The prompts inside YAML, TOML and JSON files."""

import json
import re
import tomllib
from collections.abc import Iterator

from pipeline.errors import BadRecord
from pipeline.lint import names
from pipeline.lint.graph import Graph, Value
from pipeline.lint.text import literal

_KEY_OR_ITEM = re.compile(
    r"""(?<![\w"'-])["']?(?P<key>[\w-]{1,80})["']?[ \t]{0,20}[:=](?:\s{0,200}+(?!-\s|["']?[\w-]{1,80}["']?:\s))?"""
    r"""|^[ ]{0,80}-[ ](?![\w-]{1,80}:\s)|[\[,]\s{0,200}(?=["'])(?!["'][\w-]{1,80}["'][ \t]{0,20}[:=])"""
    r"|(?P<comment>^[ \t]{0,80}\#.*)",
    re.MULTILINE,
)
_QUOTED = re.compile(
    r'''"""((?:[^"]|"(?!""))*+)"{0,3}|\'\'\'((?:[^']|'(?!\'\'))*+)'{0,3}|"((?:[^"\\]|\\.)*+)"?|'((?:[^']|\'\')*+)'?''',
    re.DOTALL,
)
_PLAIN = re.compile(r"[^\s{\[&#].*")
_LINE = re.compile(r"( *)([^\n]*)\n?")
_TEXT_KEYS = frozenset(("content", "template", "text", "user", "human"))


def read_document(source: str, suffix: str, graph: Graph, *, all_prompts: bool) -> None:
    """Marks the strings that are prompts by their key or their text, and the long ones in a file of prompts."""
    conversation: list[Value] = []
    for key, start, end in _strings(source, is_yaml=suffix in (".yaml", ".yml")):
        if key == "role" and source[start:end] in ("system", "developer"):
            _mark_together(conversation, graph)
            conversation = [Value()]
        value = literal(graph, source, start, end)
        long = source.find("\n", start, end) >= 0 or end - start > 80
        if conversation and key in ("content", "text"):
            conversation.append(value)
        elif (
            names.names_prompt(key, all_prompts)
            or value.speaks_to_model
            or (all_prompts and (long or key in _TEXT_KEYS))
        ):
            graph.mark_prompt(value)
    _mark_together(conversation, graph)


def syntax_error_line(source: str, suffix: str) -> int | None:
    """YAML is not judged, since a YAML file of prompts is often a template of one."""
    try:
        if suffix == ".json":
            json.loads(source, strict=False)
        elif suffix == ".toml":
            tomllib.loads(source)
    except RecursionError:
        raise BadRecord("nested too deeply") from None
    except ValueError as error:
        line = re.search(r"line (\d+)", str(error))
        return int(line[1]) if line else source.rstrip().count("\n") + 1
    return None


def _mark_together(messages: list[Value], graph: Graph) -> None:
    if messages:
        graph.mark_prompt(graph.join(messages))


def _strings(source: str, *, is_yaml: bool) -> Iterator[tuple[str, int, int]]:
    """Each with its key; an item of a list has the key before it."""
    position, key = 0, ""
    while opening := _KEY_OR_ITEM.search(source, position):
        position, key = opening.end(), opening["key"] or key
        if opening["comment"]:
            continue
        if quoted := _QUOTED.match(source, position):
            yield key, *quoted.span(quoted.lastindex or 0)
            position = quoted.end()
        elif is_yaml and source.startswith(("|", ">"), position):
            start, position = _block_scalar(source, position)
            yield key, start, position
        elif is_yaml and (plain := _PLAIN.match(source, position)) and not plain[0].startswith("- "):
            yield key, position, position + len(plain[0].rstrip())
            position = plain.end()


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
