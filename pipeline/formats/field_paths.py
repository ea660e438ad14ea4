"""A log format described by a few field paths: a `[formats.NAME]` table in `cacheleak.toml`, or a preset."""

from typing import Literal

import msgspec

Paths = str | list[str]  # the first path that has a value counts


class FieldPaths(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    recognise: Paths = []  # top-level keys that every record has; by default those of the request and the time

    request: Paths = []
    system: Paths = []
    tools: Paths = []
    fidelity: Literal["exact", "normalised", "partial", "truncated"] = "exact"

    response: Paths = []
    usage: Paths = []
    input_tokens: Paths = []
    read_tokens: Paths = []
    write_tokens: Paths = []
    output_tokens: Paths = []
    input_includes_cached: bool = True

    timestamp: Paths = []
    end_time: Paths = []
    latency_ms: Paths = []
    ttft_ms: Paths = []

    id: Paths = []
    status: Paths = []
    replayed: Paths = []
    url: Paths = []
    model: Paths = []
    provider: Paths = []
    default_provider: str | None = None
    deployment: Paths = []

    labels: Paths = []  # objects or tag lists in which to look for `agent`, `route` and the like
    agent: Paths = []
    route: Paths = []
    session: Paths = []
    release: Paths = []

    advice: str | None = None  # how to get bodies into the log
