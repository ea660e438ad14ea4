"""The desk tools as functions: what a few runs share, where they differ, and what a prompt would cost.

A run is a list of messages, a request body or a log record, as plain dicts and lists. Input that cannot be read raises
CacheleakError.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cacheleak._api import (
        CacheleakError,
        Hit,
        MessageDiff,
        StablePrefix,
        diff_messages,
        hash_message,
        hit_rate,
        lint,
        lint_text,
        stable_prefix,
    )

__all__ = [
    "CacheleakError",
    "Hit",
    "MessageDiff",
    "StablePrefix",
    "diff_messages",
    "hash_message",
    "hit_rate",
    "lint",
    "lint_text",
    "stable_prefix",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'cacheleak' has no attribute {name!r}")
        return getattr(import_module("cacheleak._api"), name)

    def __dir__() -> list[str]:
        return __all__
