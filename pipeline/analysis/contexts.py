"""What, besides its text, decides which cache entries a request can read."""

from collections.abc import Sequence
from datetime import date
from functools import cache, partial
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from pipeline.analysis.arrays import Ints
from pipeline.providers.rules import CacheRule, RuleOverride, cache_rule


class Context(NamedTuple):
    provider: str
    model: str
    deployment: str | None
    cache_key: str | None
    settings: tuple[tuple[str, str], ...]  # names with their values as JSON, sorted
    day: date | None

    def value(self, name: str) -> object:
        """Of a field or a setting."""
        return getattr(self, name) if name in self._fields else dict(self.settings).get(name)

    def with_value_of(self, other: "Context", name: str) -> "Context":
        if name in self._fields:
            return self._replace(**{name: getattr(other, name)})
        kept = [item for item in self.settings if item[0] != name]
        return self._replace(settings=tuple(sorted(kept + [item for item in other.settings if item[0] == name])))


_COLUMNS = np.dtype(
    [
        ("salts", np.uint64, 3),  # for the rows of the tools, the system prompt and the messages
        ("model", np.uint64),
        ("breakpoint", bool),
        ("automatic", bool),
        ("by_tool_runs", bool),
        ("by_turns", bool),
        *(
            (name, bool)
            for name in ("documented", "long_renews", "implicit_marker", "tools_after_system", "drops_thinking")
        ),
        *((name, np.int64) for name in ("lookback", "sightings")),
        *((name, np.float64) for name in ("minimum_tokens", "maximum_tokens", "step_tokens")),
        *((name, np.float64) for name in ("short_seconds", "long_seconds", "usual_miss_share")),
    ]
)


class Contexts:
    """The distinct contexts of a shard, by number, each with its cache's rule."""

    def __init__(self, overrides: Sequence[RuleOverride] = ()) -> None:
        self._rule_for = cache(partial(cache_rule, overrides=overrides))
        self._numbers: dict[Context, int] = {}
        self._table = np.zeros(16, _COLUMNS)
        self.all: list[Context] = []

    def number(self, context: Context) -> int:
        if context not in self._numbers:
            number = self._numbers[context] = len(self.all)
            self.all.append(context)
            if number == len(self._table):
                self._table = np.concatenate([self._table, self._table])
            self._table[number] = _row(context, self.rule(number))
        return self._numbers[context]

    def rule(self, number: int) -> CacheRule:
        context = self.all[number]
        rule = self._rule_for(context.provider, context.model, context.day)
        if context.value("cache_mode") == '"explicit"':
            return msgspec.structs.replace(rule, implicit_marker=False, lookback=1, lookback_unit="blocks")
        return msgspec.structs.replace(rule, kind="none") if context.value("cache_mode") == '"off"' else rule

    def of(self, numbers: Ints, column: str) -> np.ndarray:
        """One of the rule's fields for each of these contexts."""
        return self._table[column][numbers]


def read_settings(logged: str | None) -> tuple[tuple[str, str], ...]:
    settings = msgspec.json.decode(logged or "{}", type=dict[str, msgspec.Raw])
    return tuple(sorted((name, bytes(value).decode()) for name, value in settings.items()))


def _row(context: Context, rule: CacheRule) -> tuple[object, ...]:
    scope: list[object] = [context.provider, context.model]
    model = xxh3_64_intdigest(repr(scope).encode())
    scope += [context.deployment, context.cache_key if rule.key_separates else None]
    salts = []
    for names in (rule.breaks_all, rule.breaks_system, rule.breaks_messages):
        scope += [item for item in context.settings if item[0] in names]
        salts.append(xxh3_64_intdigest(repr(scope).encode()))
    derived = {
        "salts": salts,
        "model": model,
        "breakpoint": rule.kind == "breakpoint",
        "automatic": rule.kind == "automatic",
        "by_tool_runs": rule.lookback_unit == "tool_runs",
        "by_turns": rule.lookback_unit == "turns",
        "maximum_tokens": rule.maximum_tokens or np.inf,
    }
    return tuple(derived[name] if name in derived else getattr(rule, name) for name in _COLUMNS.names or ())
