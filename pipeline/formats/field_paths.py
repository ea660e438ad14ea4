"""A log format of the user's own, described by a few field paths in `cacheleak.toml`."""

from typing import Literal

import msgspec

Paths = str | list[str]  # the first path that has a value counts


class FieldPaths(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    request: Paths
    preset: Literal["helicone", "vertex", "databricks"] | None = None
    timestamp: Paths = []
    response: Paths = []
