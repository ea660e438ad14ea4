"""The value of a call: to the file's own functions, to a model, or to a library that the rules know."""

import re
from abc import abstractmethod
from typing import NamedTuple

from tree_sitter import Node

from pipeline.lint import library, names
from pipeline.lint.expressions import Expressions
from pipeline.lint.graph import Graph, Value
from pipeline.lint.scopes import Function
from pipeline.lint.syntax import child, children
from pipeline.lint.text import variable

_GIVES_AN_OBJECT = re.compile(r"=> ?\(\{(?!\s*\.\.\.)")
_OPTIONS_CHARS = 300  # how far behind its argument a serialiser's options are looked for


class Site(NamedTuple):
    node: Node
    function: Node | None
    receiver: Node | None
    callee: str  # "client.messages.create"
    method: str  # "create"
    arguments: list[Node]
    values: list[Value]  # of `arguments`
    by_name: dict[str, Value]


class Calls(Expressions):
    def __init__(self, source: str, graph: Graph) -> None:
        super().__init__(source, graph)
        self.imported: dict[str, str] = {}  # "choice": "random.choice"
        self.loop_order: list[Value] = []  # what the enclosing loop brings to all that it appends

    @abstractmethod
    def result(self, function: Function) -> Value: ...

    def append(self, target: Node | None, values: list[Value], *, first: bool = False) -> Value:
        name, old = self.dotted(target), self.value(target)
        added = [*self.loop_order, *values]
        new = self.named(name, self.graph.join([*added, old] if first else [old, *added]))
        self.scope.bind(name, new)
        return new

    def call(self, node: Node) -> Value:
        function, listed = child(node, "function", "constructor"), child(node, "arguments")
        if function is not None and function.type == "list_splat":  # the grammar reads `[*f(x)]` as `[(*f)(x)]`
            return self.ordered(node, self._called(node, children(function)[0], listed))
        return self._called(node, function, listed)

    def _called(self, node: Node, function: Node | None, listed: Node | None) -> Value:
        callee = self.dotted(function)
        first_link, dot, rest = callee.partition(".")
        callee = self.imported.get(first_link, first_link) + dot + rest
        method = callee.rpartition(".")[2]
        if listed is not None and listed.type == "template_string":
            text = self.value(listed)
            return text if library.CONVERTERS.fullmatch(method) else Value()
        by_name, others = self.entries(
            [listed] if listed and listed.type == "generator_expression" else children(listed)
        )
        receiver = child(function, "object") if function is not None else None
        arguments, values = [argument for argument, _ in others], [value for _, value in others]
        site = Site(node, function, receiver, callee, method, arguments, values, by_name)
        if grown := self._grown(site):
            return grown
        owner = self.value(receiver or function)
        return (
            self._own_function(site)
            or self._made(site, owner)
            or self._sent(site)
            or self._handed_on(site, owner)
            or self._looked_up(site)
        )

    def _looked_up(self, site: Site) -> Value:
        """Only names tell what it is."""
        key = self.code(site.arguments[0]) if site.method == "get" and site.arguments else ""
        name = site.callee.removesuffix("get") + key[1:-1] if key.startswith(("'", '"')) else site.callee
        value = variable(self.graph, name, site.node.byte_range)
        value.open_ended = value.open_ended or site.method in library.READS_A_FILE
        value.constant = site.method.lower().endswith("schema")  # made from a type, and so the same every time
        return value

    def _grown(self, site: Site) -> Value | None:
        if site.receiver is None or not site.values:
            return None
        if site.method in ("append", "push", "add_message"):
            return self.append(site.receiver, site.values)
        if site.method == "extend":
            return self.append(site.receiver, [self.ordered(site.arguments[0], site.values[0])])
        if site.method == "unshift":
            return self.append(site.receiver, site.values, first=True)
        if site.method == "insert" and self.code(site.arguments[0]) == "0":
            return self.append(site.receiver, site.values[1:], first=True)
        return None

    def _own_function(self, site: Site) -> Value | None:
        function = self.scope.find(site.callee)
        if not isinstance(function, Function):
            return None
        result = self.result(function)
        if result.rule and result.varies:
            return result
        destructured = (site.values[0].fields or {}) if site.values else {}
        by_position = dict(zip(function.parameters, site.values, strict=False))
        return self.graph.fill(result, destructured | by_position | site.by_name)

    def _made(self, site: Site, owner: Value) -> Value | None:
        """A clock, an id, a random value, JSON or a set."""
        rule = library.rule_for_call(site.callee)
        if rule and not (site.values and library.CLOCKS_WITHOUT_ARGUMENTS.fullmatch(site.callee)):
            fault = self.graph.fault(rule, site.node.byte_range)
            if site.method == "shuffle" and site.arguments:
                self.append(site.arguments[0], [fault], first=True)
            return self.formatted(fault, site.node, site.function)
        if site.callee in library.SERIALISERS and site.values:
            return self._serialised(site.node, site.arguments[0], site.values[0])
        if site.callee in library.SETS or (site.method in library.SET_METHODS and owner.unordered):
            return Value(unordered=True)
        if site.method == "sort" and site.arguments and "Math.random" in self.code(site.arguments[0]):
            return self.append(site.receiver, [self.graph.fault("random_value", site.node.byte_range)], first=True)
        if site.method == "sort" and owner.in_set_order:
            owner.excused = True
        return None

    def _serialised(self, node: Node, argument: Node, value: Value) -> Value:
        if value.speaks_to_model:  # a request on its way out: the provider does not see the order of its keys
            return Value()
        options_end = min(node.end_byte, argument.end_byte + _OPTIONS_CHARS)
        steady = (
            value.keys_in_order
            or value.constant
            or argument.type in ("list", "array")
            or library.SORTED_KEYS.search(self.code(argument) + self.source[argument.end_byte : options_end])
            or names.names_request_data(self.code(argument))
        )
        shown = list(value.fields.values()) if value.fields else [value]
        text = self.graph.join(shown if steady else [self.graph.fault("unsorted_json", node.byte_range), *shown])
        text.speaks_to_model = False
        return text

    def _sent(self, site: Site) -> Value | None:
        """A message, a request to a model, or a question to a person."""
        first = site.values[0] if site.values else None
        if first and library.ASKS_A_PERSON.fullmatch(site.callee):
            first.excused = True
            return Value()
        if library.MESSAGES.fullmatch(site.method) and (content := site.by_name.get("content") or first):
            return self.message(content)
        fields = site.by_name
        to_model = library.MODEL_CALLS.fullmatch(site.callee) is not None
        if to_model and first:
            fields = (first.fields or {"tools" if site.method.startswith("bind") else "input": first}) | fields
        if request := self.request(fields, to_model or "model" in fields):
            return request if "role" in fields else Value()
        return None

    def _handed_on(self, site: Site, owner: Value) -> Value | None:
        """The receiver or an argument, filled in or spelled another way."""
        method, values = site.method, site.values
        if site.receiver and owner.chars and library.FILLS.fullmatch(method):
            return self.fill(owner, site.by_name or (values[0].fields if values else None) or {}, values)
        if method in ("replace", "replaceAll") and len(values) == 2 and owner.chars:
            return self.fill(
                owner, {self.code(site.arguments[0]).removesuffix("/g").strip("\"'`/\\{}$ "): values[1]}, []
            )
        if method == "map" and site.arguments and _GIVES_AN_OBJECT.search(self.code(site.arguments[0])):
            objects = self.graph.join([owner])
            objects.keys_spelled_out = True
            return objects
        if method == "concat":
            return self.graph.join([owner, *values])
        joins_receiver = method == "join" and bool(owner.parts) and all(not value.parts for value in values)
        if joins_receiver or library.SHOWS_RECEIVER.fullmatch(method) or (method == "format" and owner.varies):
            return self.formatted(owner, site.node, site.receiver) if site.receiver else None
        if values and library.CONVERTERS.fullmatch(method):
            if method in library.ITERATORS:
                values = [self.ordered(*pair) for pair in zip(site.arguments, values, strict=True)]
            shown = next((value for value in values if value.varies), values[0])
            return self.formatted(shown, site.node, site.function) if shown.known else None
        return None
