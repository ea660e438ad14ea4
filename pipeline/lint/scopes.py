"""What the names in a piece of code stand for."""

from dataclasses import dataclass, field

from tree_sitter import Node

from pipeline.lint.graph import Value


@dataclass(slots=True, eq=False)
class Function:
    """Read once, when it is first called or when the code around it has been read."""

    node: Node
    name: str
    scope: "Scope"
    parameters: list[str] = field(default_factory=list)
    returns: list[Value] = field(default_factory=list)
    result: Value | None = None


@dataclass(slots=True, eq=False)
class Scope:
    outer: "Scope | None" = None
    function: Function | None = None
    members: "Scope | None" = None  # of the class that `self` or `this` stands for
    names: dict[str, Value | Function | None] = field(default_factory=dict)

    def inner(self) -> "Scope":
        return Scope(self, self.function, self.members)

    def find(self, name: str) -> Value | Function | None:
        scope, name = self._home(name)
        while scope and name not in scope.names:
            scope = scope.outer
        return scope.names[name] if scope else None

    def bind(self, name: str, meaning: Value | Function | None) -> None:
        """None: nothing is known of it but its name."""
        scope, name = self._home(name)
        (scope or self).names[name] = meaning

    def _home(self, name: str) -> tuple["Scope | None", str]:
        owner, _, member = name.partition(".")
        return (self.members, member) if member and self.members and owner in ("self", "cls", "this") else (self, name)
