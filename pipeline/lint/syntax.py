"""Python, JavaScript and TypeScript as syntax trees."""

import re
from functools import cache, partial
from typing import Literal

from tree_sitter import Language, Node, Parser

from pipeline.errors import BadRecord

Grammar = Literal["python", "typescript", "tsx"]

_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
# Valid code that the TypeScript grammars refuse, each with a character to spell it with instead.
_GRAMMAR_GAPS = (
    (re.compile(r"&(?<!&&)(?!&)"), "|"),  # in JSX text
    (re.compile(r"type(?<=export type)(?= \*)"), " "),
    (re.compile(r"""import\(["'][\w@./-]{1,200}["']\)(?=\.)"""), "_"),
    (re.compile(r"(?<=\w)<[\w\[\]]{1,80}>(?=`)"), " "),  # type arguments of a template's tag
)
_CHUNK = 1024
# The grammars look ahead without limit in a few places, such as an unclosed comment. Capping the chunks that they may
# read keeps parsing linear.
_SPARE_READS = 50_000
_READS_PER_CHUNK = 100


@cache
def _language(grammar: Grammar) -> Language:
    if grammar == "python":
        import tree_sitter_python

        return Language(tree_sitter_python.language())
    import tree_sitter_typescript as typescript

    return Language(typescript.language_tsx() if grammar == "tsx" else typescript.language_typescript())


def parse(source: str, grammar: Grammar) -> Node:
    """The tree of `source`, in which a byte offset is also an offset in `source`."""
    masked = _NOT_ASCII.sub("_", source)
    for gap, stand_in in _GRAMMAR_GAPS if grammar != "python" else ():
        masked = gap.sub(partial(_respelled, stand_in), masked)
    data = masked.encode()
    reads_left = _SPARE_READS + _READS_PER_CHUNK * len(data) // _CHUNK

    def read(offset: int, _: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return data[offset : offset + _CHUNK] if reads_left > 0 else b""

    root = Parser(_language(grammar)).parse(read).root_node
    if reads_left <= 0:
        raise BadRecord("too tangled to parse in reasonable time")
    return root


def _respelled(stand_in: str, match: re.Match[str]) -> str:
    return stand_in * len(match[0])


def first_error(root: Node) -> int | None:
    """The offset of the first syntax error."""
    if not root.has_error:
        return None
    node = root
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node.start_byte


def children(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def child(node: Node, *fields: str) -> Node | None:
    """The first of these fields that the node has; the grammars name them differently."""
    for name in fields:
        if found := node.child_by_field_name(name):
            return found
    return None
