"""The value of an expression in Python or JavaScript, as far as the source shows it."""

import re
from abc import ABC, abstractmethod

from tree_sitter import Node

from pipeline.lint import library, names
from pipeline.lint.graph import Graph, Place, Value
from pipeline.lint.scopes import Function, Scope
from pipeline.lint.syntax import child, children
from pipeline.lint.text import literal, variable

ANONYMOUS_FUNCTIONS = ("arrow_function", "function_expression", "lambda")

_USES_MODEL = re.compile(
    r"(?i)openai|anthropic|claude|gemini|llm|langchain|bedrock|ollama|ai-sdk|gpt|mistral|\bagents?\b|system_?prompt"
)
_LONGEST_CODE = 200  # of a name or a format, which are matched as text
_FEWEST_PROMPT_CHARS = 40  # below this, a "prompt" in code that names no model is a shell's or a dialog's
_NAMES = frozenset(("identifier", "this", "shorthand_property_identifier"))
MEMBERS = frozenset(("attribute", "member_expression", "subscript", "subscript_expression"))
# In the provider's order.
_REQUEST_KEYS = (
    *("tools", "system", "systemPrompt", "system_prompt", "system_instruction", "systemInstruction", "instructions"),
    *("messages", "contents", "input", "prompt"),
)
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_TOOL_RESULT_KEYS = ("tool_call_id", "tool_use_id", "toolCallId")  # such text is new, and is sent again as it was
_ROLES = frozenset(("system", "developer", "user", "human", "assistant", "ai"))


class Expressions(ABC):
    def __init__(self, source: str, graph: Graph) -> None:
        self.source, self.graph = source, graph
        self.scope = Scope()
        self.uses_model = _USES_MODEL.search(source) is not None
        self.strings: list[tuple[int, int]] = []  # spans, for the comments that silence a whole string

    @abstractmethod
    def value(self, node: Node | None) -> Value: ...

    @abstractmethod
    def define(self, node: Node, name: str) -> Function: ...

    def code(self, node: Node | None, start: int | None = None) -> str:
        if node is None:
            return ""
        start = node.start_byte if start is None else start
        return self.source[start : min(node.end_byte, start + _LONGEST_CODE)]

    def dotted(self, node: Node | None) -> str:
        """`a.b["c"]` as "a.b.c"; it starts with a dot where the first link is not a name."""
        links: list[str] = []
        while node is not None and node.type in MEMBERS and len(links) < 6:
            links.append(self.code(child(node, "attribute", "property", "subscript", "index")).strip("\"'"))
            node = child(node, "object", "value")
        return ".".join([self.code(node) if node is not None and node.type in _NAMES else "", *reversed(links)])

    def named(self, name: str, value: Value) -> Value:
        """Notes a value as a prompt if its name or its text says so."""
        by_name = names.names_prompt(name, self.uses_model) and (self.uses_model or value.chars >= _FEWEST_PROMPT_CHARS)
        if by_name or value.speaks_to_model:
            self.graph.mark_prompt(value)
        elif self.uses_model and value.in_set_order and names.names_tools(name):
            self.graph.mark_prompt(self.tools(value))
        return value

    def tools(self, value: Value) -> Value:
        """Tools come first, so the whole prompt follows them."""
        return self.graph.compose(value.chars, [(value, Place(open_ended=True))])

    def ordered(self, node: Node | None, value: Value | None = None) -> Value:
        """The value as a loop over it would give it."""
        value = value or self.value(node)
        if node is None or not value.unordered:
            return value
        return self.graph.join([self.graph.fault("set_order", node.byte_range), value])

    def name(self, node: Node) -> Value:
        name = self.code(node)
        found = self.scope.find(name)
        return found if isinstance(found, Value) else variable(self.graph, name, node.byte_range)

    def member(self, node: Node) -> Value:
        name = self.dotted(node)
        if isinstance(found := self.scope.find(name), Value):
            return found
        owner_node = child(node, "object", "value")
        owner = self.value(owner_node)
        if owner.fields is not None:
            return owner.fields.get(name.rpartition(".")[2]) or Value()
        if owner.rule and owner.varies:
            return self.formatted(owner, node, owner_node)
        return owner if owner.varies and not owner.chars else variable(self.graph, name, node.byte_range)

    def formatted(self, value: Value, node: Node, receiver: Node | None) -> Value:
        """The value as the code behind `receiver` shows it: a clock cut down to its date changes once a day."""
        code = self.code(node, receiver.end_byte if receiver else None)
        if value.rule in ("current_time", "current_date") and library.shows_only_date(code):
            return self.graph.fault("current_date", value.span)
        return value

    def string(self, node: Node) -> Value:
        self.strings.append(node.byte_range)
        opening, *inner, closing = node.children
        interpolates = node.type == "template_string" or "f" in self.code(opening).lower()
        placeholders = node.type == "template_string" or not interpolates
        parts, start = [], opening.end_byte
        for piece in inner:
            if piece.type in ("interpolation", "template_substitution") and (inside := children(piece)):
                parts.append(literal(self.graph, self.source, start, piece.start_byte, placeholders=placeholders))
                parts.append(self.formatted(self.ordered(inside[0]), piece, inside[0]))
                start = piece.end_byte
        parts.append(literal(self.graph, self.source, start, closing.start_byte, placeholders=placeholders))
        return self.graph.join(parts) if len(parts) > 1 else parts[0]

    def sequence(self, node: Node) -> Value:
        items = children(node)
        if node.type == "tuple" and len(items) == 2 and self.code(items[0]).strip("\"'") in _ROLES:
            return self.message(self.value(items[1]))
        return self.graph.join([self.value(item) for item in items])

    def message(self, content: Value) -> Value:
        message = self.graph.join([content])
        message.speaks_to_model = True
        self.graph.mark_prompt(message)
        return message

    def binary(self, node: Node) -> Value:
        operator = self.code(child(node, "operator"))
        operands: list[Node | None] = []
        left: Node | None = node
        while left is not None and left.type == node.type and self.code(child(left, "operator")) == operator:
            operands.append(child(left, "right"))
            left = child(left, "left")
        values = [self.value(operand) for operand in (left, *reversed(operands))]
        if operator == "+":
            return self.graph.join(values)
        if operator in ("or", "||", "??"):
            return self.graph.either(values)
        if operator in ("and", "&&"):
            return values[-1]
        if operator == "%":
            return self.fill(values[0], values[1].fields or {}, [part for part, _ in values[1].parts] or values[1:])
        if operator == "*" and values[0].chars and (times := self.code(operands[0])[:9]).isdecimal():
            return self.graph.join([values[0], Value(chars=values[0].chars * max(int(times) - 1, 0), constant=True)])
        if operator in ("|", "&", "-", "^") and any(value.unordered for value in values):
            return Value(unordered=True)
        return next((value for value in values if value.varies and operator in ("-", "*", "/", "//")), Value())

    def fill(self, template: Value, by_name: dict[str, Value], by_position: list[Value]) -> Value:
        return self.graph.fill(template, {str(index): value for index, value in enumerate(by_position)} | by_name)

    def entries(self, nodes: list[Node]) -> tuple[dict[str, Value], list[tuple[Node, Value]]]:
        """The named and the other entries of an object or an argument list."""
        by_name, others = {}, []
        for entry in nodes:
            if entry.type in ("pair", "keyword_argument", "shorthand_property_identifier"):
                key = self.code(child(entry, "key", "name") or entry).strip("\"'")
                by_name[key] = self.assigned(key, child(entry, "value") or entry)
            else:
                others.append((entry, self.value(entry)))
        return by_name, others

    def assigned(self, name: str, node: Node | None) -> Value:
        if node is not None and node.type in ANONYMOUS_FUNCTIONS:
            self.define(node, name)
            return Value()
        return self.named(name, self.value(node))

    def mapping(self, node: Node) -> Value:
        fields, others = self.entries(children(node))
        if not fields.keys().isdisjoint(_TOOL_RESULT_KEYS):
            return Value()
        value = self.request(fields, "model" in fields)
        if value is None:
            value = self.graph.either([*fields.values(), *(other for _, other in others)])
            value.speaks_to_model = value.unordered = False
        if "description" in fields and not fields.keys().isdisjoint(_SCHEMA_KEYS):
            self.graph.mark_prompt(self.tools(value))
        value.fields = None if others else fields
        return value

    def request(self, fields: dict[str, Value], for_model: bool) -> Value | None:
        """The fields as a message, a content block or a request, if they are one."""
        if "role" in fields and (content := fields.get("content") or fields.get("parts")):
            return self.message(content)
        if "text" in fields and fields.keys() <= {"type", "text", "cache_control"}:
            return self.graph.join([fields["text"]])
        keys = [key for key in _REQUEST_KEYS if key in fields]
        if not keys or not (for_model or ("messages" in keys and len(keys) > 1)):
            return None
        parts = [fields[key] for key in keys]
        if keys[0] == "tools":
            parts[0] = self.tools(parts[0])
        return self.message(self.graph.join(parts))
