"""Follows values through a Python or JavaScript file: assignments, branches, loops and calls."""

from collections.abc import Callable

from tree_sitter import Node

from pipeline.lint import library
from pipeline.lint.calls import Calls
from pipeline.lint.expressions import ANONYMOUS_FUNCTIONS, MEMBERS
from pipeline.lint.graph import Graph, Value
from pipeline.lint.scopes import Function, Scope
from pipeline.lint.syntax import child, children

_DEEPEST_CALLS = 6
_INERT = frozenset(("string", "comment", "type_annotation", "interface_declaration", "type_alias_declaration"))
_SET_TYPES = ("set", "frozenset", "Set", "FrozenSet", "AbstractSet")


class Flow(Calls):
    def __init__(self, source: str, graph: Graph) -> None:
        super().__init__(source, graph)
        self._functions: list[Function] = []
        self._call_depth = 0

    def read(self, root: Node) -> None:
        self.value(root)
        for function in self._functions:  # grows as inner functions are found
            self.result(function)

    def value(self, node: Node | None) -> Value:
        return _READERS.get(node.type, Flow.walk)(self, node) if node is not None else Value()

    def walk(self, node: Node) -> Value:
        """Reads code whose value nothing takes, for the assignments and calls in it."""
        for inner in node.named_children:
            if (kind := inner.type) in MEMBERS:
                self.walk(inner)
            elif inner.child_count and kind not in _INERT:
                self.value(inner)
        return Value()

    def define(self, node: Node, name: str = "") -> Function:
        function = Function(node, name or self.code(child(node, "name")), self.scope)
        self._functions.append(function)
        self.scope.bind(function.name, function)
        return function

    def result(self, function: Function) -> Value:
        if function.result is None and self._call_depth < _DEEPEST_CALLS:
            function.result = Value()  # what a call to itself gives
            outside = self.scope, self.loop_order
            self.scope, self.loop_order = Scope(function.scope, function, function.scope.members), []
            self._call_depth += 1
            for parameter in children(child(function.node, "parameters")):
                name = self.code(child(parameter, "name", "pattern") or parameter).partition(":")[0]
                if name not in ("self", "cls"):
                    function.parameters.append(name)
                    is_set = self.code(child(parameter, "type")).partition("[")[0] in _SET_TYPES
                    self.scope.bind(name, Value(unordered=True) if is_set else None)
            body = child(function.node, "body")
            if body is not None and body.type not in ("block", "statement_block"):
                function.returns.append(self.named(function.name, self.value(body)))
            else:
                self.value(body)
            self._call_depth -= 1
            self.scope, self.loop_order = outside
            returns = function.returns
            function.result = returns[0] if len(returns) == 1 else self.graph.either(returns or [Value()])
        return function.result or Value()

    def imports(self, node: Node) -> Value:
        """Notes the library's own names for what a file imports from it."""
        module = self.code(child(node, "module_name"))
        for item in node.children_by_field_name("name") if node.type != "import_specifier" else [node]:
            name = self.code(child(item, "name") or item)
            known = module in library.PYTHON_MODULES
            self.imported[self.code(child(item, "alias")) or name] = f"{module}.{name}" if known else name
        return self.walk(node) if child(node, "source") else Value()

    def decorated(self, node: Node) -> Value:
        """A function under `@agent.system_prompt` builds one, whatever its name."""
        *decorators, definition = children(node)
        if definition.type != "function_definition":
            return self.value(definition)
        function = self.define(definition)
        for decorator in decorators:
            if (name := self.code(decorator)).endswith((".system_prompt", ".instructions")):
                function.name = name
            self.walk(decorator)
        return Value()

    def returned(self, node: Node) -> Value:
        value = self.value(next(iter(children(node)), None))
        if self.scope.function:
            self.scope.function.returns.append(self.named(self.scope.function.name, value))
        return Value()

    def class_body(self, node: Node) -> Value:
        outside, self.scope = self.scope, self.scope.inner()
        self.scope.members = self.scope
        self.value(child(node, "body"))
        fields = {name: value for name, value in self.scope.names.items() if isinstance(value, Value)}
        self.scope = outside
        self.scope.bind(self.code(child(node, "name")), Value(fields=fields))
        return Value()

    def assignment(self, node: Node) -> Value:
        target, right = child(node, "left", "name"), child(node, "right", "value")
        name = self.dotted(target)
        if self.code(child(node, "operator")) == "+=":
            return self.append(target, [self.value(right)])
        value = self.assigned(name, right)
        if name and not (right is not None and right.type in ANONYMOUS_FUNCTIONS):
            # Where the source shows nothing of a value, its new name is the best clue.
            self.scope.bind(name, value if value.known else None)
        return value

    def branches(self, node: Node) -> Value:
        self.value(child(node, "condition"))
        arms, pending = [], [node]
        for clause in pending:
            if clause.type == "else_clause":
                pending += children(clause)
            elif clause.type in ("if_statement", "elif_clause"):
                arms.append(child(clause, "consequence"))
                pending += clause.children_by_field_name("alternative")
            else:
                arms.append(clause)
        outside = self.scope
        options: dict[str, list[Value]] = {}
        for arm in arms:
            self.scope = outside.inner()
            self.value(arm)
            for name, meaning in self.scope.names.items():
                options.setdefault(name, []).append(meaning if isinstance(meaning, Value) else Value())
        self.scope = outside
        for name, values in options.items():
            if isinstance(before := outside.find(name), Value):
                values.append(before)
            outside.bind(name, self.graph.either(values) if any(value.known for value in values) else None)
        return Value()

    def choice(self, node: Node) -> Value:
        values = [self.value(inner) for inner in children(node)]
        del values[1 if node.type == "conditional_expression" else 0]
        return self.graph.either(values)

    def loop(self, node: Node) -> Value:
        """A loop or a comprehension."""
        clause = next((inner for inner in node.named_children if inner.type == "for_in_clause"), node)
        source = child(clause, "right")
        items = self.value(source)
        order = [self.graph.fault("set_order", source.byte_range)] if source and items.unordered else []
        order += [items] if items.varies or items.history else []
        self.scope.bind(self.dotted(child(clause, "left")), None)
        outside, self.loop_order = self.loop_order, order or self.loop_order
        body = self.value(child(node, "body"))
        self.loop_order = outside
        if node.type == "set_comprehension":
            return Value(unordered=True)
        listed = self.graph.join([*order, body])
        listed.keys_spelled_out = body.keys_in_order
        return listed


def _inner(flow: Flow, node: Node) -> Value:
    return flow.value(next(iter(children(node)), None))


def _spread(flow: Flow, node: Node) -> Value:
    return flow.ordered(next(iter(children(node)), None))


def _definition(flow: Flow, node: Node) -> Value:
    flow.define(node)
    return Value()


_READER_ROWS: tuple[tuple[Callable[[Flow, Node], Value], str], ...] = (
    (Flow.name, "identifier shorthand_property_identifier"),
    (Flow.member, "attribute member_expression subscript subscript_expression"),
    (Flow.string, "string template_string"),
    (Flow.sequence, "concatenated_string list tuple array"),
    (Flow.mapping, "dictionary object"),
    (Flow.binary, "binary_operator boolean_operator binary_expression"),
    (Flow.choice, "conditional_expression ternary_expression"),
    (Flow.call, "call call_expression new_expression"),
    (Flow.assignment, "assignment augmented_assignment named_expression public_field_definition"),
    (Flow.assignment, "variable_declarator assignment_expression augmented_assignment_expression"),
    (Flow.branches, "if_statement"),
    (Flow.loop, "for_statement for_in_statement list_comprehension set_comprehension generator_expression"),
    (Flow.imports, "import_statement import_from_statement import_specifier"),
    (Flow.decorated, "decorated_definition"),
    (Flow.returned, "return_statement"),
    (Flow.class_body, "class_definition class_declaration abstract_class_declaration"),
    (_definition, "function_definition lambda function_declaration generator_function_declaration"),
    (_definition, "function_expression arrow_function method_definition"),
    (_inner, "parenthesized_expression await await_expression as_expression satisfies_expression"),
    (_inner, "non_null_expression"),
    (_spread, "list_splat spread_element"),
    (lambda flow, node: Value(unordered=True), "set"),
    (lambda flow, node: Value(constant=True), "integer float number true false"),
)
_READERS = {kind: reader for reader, kinds in _READER_ROWS for kind in kinds.split()}
