"""Which cache serves a request: the entries of rules.toml, then the user's, laid over one another."""

import re
import tomllib
from collections.abc import Sequence
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

Kind = Literal["breakpoint", "automatic", "none"]
LookbackUnit = Literal["blocks", "tool_runs", "turns"]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class CacheRule(msgspec.Struct, frozen=True, kw_only=True):
    kind: Kind
    documented: bool = False  # False where nothing is known of this cache, and the usual is assumed
    minimum_tokens: int  # a shorter prefix is not cached
    maximum_tokens: int = 0  # nor anything past this; 0 for no limit
    step_tokens: int  # an automatic cache reads in multiples of this
    short_seconds: int  # the default lifetime
    long_seconds: int = 0  # the one that can be asked for; 0 if there is none
    long_renews: bool = True  # whether a read restarts the long lifetime
    lookback: int = 1  # how many positions a marker searches, its own included
    lookback_unit: LookbackUnit = "blocks"
    implicit_marker: bool = False  # the provider marks the last message unless told not to
    sightings: int = 1  # how often a prefix that no request ended on must be seen before it is stored
    usual_miss_share: float  # of the tokens that it should read, what a best-effort cache usually does not
    key_separates: bool = False  # requests with different prompt_cache_keys share nothing
    tools_after_system: bool = False  # as some chat templates have it
    drops_thinking: bool = False  # the server removes reasoning from before the latest user turn
    # The settings whose change loses the cache from the first token, the system prompt or the messages on.
    breaks_all: tuple[str, ...] = ()
    breaks_system: tuple[str, ...] = ()
    breaks_messages: tuple[str, ...] = ()


class RuleOverride(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The requests that it applies to, then the fields of CacheRule that it sets."""

    providers: tuple[str, ...] | None = None
    model: str | None = None
    since: date | None = None
    until: date | None = None

    kind: Kind | None = None
    documented: bool | None = None
    minimum_tokens: Count | None = None
    maximum_tokens: Count | None = None
    step_tokens: Count | None = None
    short_seconds: Count | None = None
    long_seconds: Count | None = None
    long_renews: bool | None = None
    lookback: Annotated[int, msgspec.Meta(ge=1, lt=2**31)] | None = None
    lookback_unit: LookbackUnit | None = None
    implicit_marker: bool | None = None
    sightings: Literal[1, 2] | None = None
    usual_miss_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    key_separates: bool | None = None
    tools_after_system: bool | None = None
    drops_thinking: bool | None = None
    breaks_all: tuple[str, ...] | None = None
    breaks_system: tuple[str, ...] | None = None
    breaks_messages: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        try:
            re.compile(self.model or "")
        except re.error as error:
            raise ValueError(f"`model` is not a regular expression: {error}") from error

    def applies_to(self, provider: str, model: str, day: date) -> bool:
        return (
            (self.providers is None or provider in self.providers)
            and (self.since or date.min) <= day <= (self.until or date.max)
            and re.search(self.model or "", model, re.IGNORECASE) is not None
        )


class _RuleFile(msgspec.Struct):
    checked: date
    rule: list[RuleOverride]


def cache_rule(provider: str, model: str, day: date | None = None, overrides: Sequence[RuleOverride] = ()) -> CacheRule:
    """The rule in force on `day`; without one, the latest."""
    day = day or date.max
    described_by_user = [entry for entry in overrides if entry.applies_to(provider, model, day)]
    fields: dict[str, Any] = {}
    for entry in [*(entry for entry in _shipped().rule if entry.applies_to(provider, model, day)), *described_by_user]:
        fields |= {name: value for name in CacheRule.__struct_fields__ if (value := getattr(entry, name)) is not None}
    if described_by_user:
        fields["documented"] = True
    return CacheRule(**fields)


@cache
def _shipped() -> _RuleFile:
    return msgspec.convert(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")), _RuleFile)
