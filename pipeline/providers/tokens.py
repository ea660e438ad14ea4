"""Token estimates from lengths. Content moves them by up to a factor of two, so billed totals replace them."""

import re
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

Length = TypeVar("Length", int, Any)  # a number, or a column of them


class Density(NamedTuple):
    """Characters a token, and the tokens that a provider adds when a request has tools."""

    prose: float
    structured: float  # tool calls and their results
    schema: float
    tools_preamble: int = 0

    def of(self, kind: str) -> float:
        return self.schema if kind == "tool" else self.prose if kind in ("text", "thinking") else self.structured


_UNKNOWN = Density(4.0, 4.0, 4.0)
_BY_MODEL = (
    (re.compile(r"claude-(opus-4[-.][7-9](?!\d)|\w+-[5-9]|mythos)"), Density(3.3, 2.4, 2.7, 300)),
    (re.compile(r"claude"), Density(4.4, 3.2, 3.6, 500)),
    (re.compile(r"gpt|(^|/)o[134]\b|codex"), Density(4.5, 3.8, 5.2)),
    (re.compile(r"gemini"), Density(4.2, 3.3, 4.2)),
    (re.compile(r"deepseek"), Density(3.7, 3.3, 3.5, 230)),
)


@lru_cache(maxsize=1024)
def density(model: str | None) -> Density:
    name = (model or "").lower()
    return next((found for pattern, found in _BY_MODEL if pattern.search(name)), _UNKNOWN)


def weighted_chars(chars: Length, utf8_bytes: Length) -> Length:
    """The length of ASCII text that takes as many tokens. Other scripts take far more for each character."""
    return chars + (utf8_bytes - chars) * 6 // 5


def estimate_tokens(chars: float, kind: str = "text", model: str | None = None) -> float:
    return chars / density(model).of(kind)
