"""Reading a format that is described by field paths."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from pipeline.call import Call
from pipeline.dialects.decoding import dump
from pipeline.dialects.response import read_response
from pipeline.dialects.usage import count, read_usage
from pipeline.errors import BadRecord, CacheleakError
from pipeline.formats.base import NOT_A_PROMPT, REPLAYED, Format, Items
from pipeline.formats.calls import (
    any_body,
    best_usage,
    counted,
    is_error_status,
    is_language_model,
    new_call,
    require_time_or_body,
    with_prompt,
)
from pipeline.formats.context import Context, Labels
from pipeline.formats.endpoints import endpoint_of
from pipeline.formats.field_paths import FieldPaths
from pipeline.formats.record import UUID_LENGTH, Record, is_true, number, parsed, text, unquoted
from pipeline.formats.times import elapsed_ms, to_micros

_PRESET_TITLES = {
    "helicone": "Helicone export",
    "vertex": "Vertex AI request-response logs",
    "databricks": "Databricks inference tables",
}


@cache
def presets() -> dict[str, FieldPaths]:
    table = tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))
    return msgspec.convert(table, dict[str, FieldPaths])


def described_format(name: str, paths: FieldPaths) -> Format:
    if name in presets():
        paths = msgspec.structs.replace(presets()[name], **msgspec.to_builtins(paths))
    values = msgspec.structs.asdict(paths)
    lists = {key: [value] if isinstance(value, str) else value for key, value in values.items()}
    if not (paths.request or paths.response or paths.usage or paths.input_tokens):
        raise CacheleakError(f"[formats.{name}] needs a `request` path, or one for the usage.")
    if paths.recognise:
        recognised = [frozenset(lists["recognise"])]
    else:
        content = [*lists["request"], *lists["response"], *lists["usage"], *lists["input_tokens"]]
        times = _first_keys([*lists["timestamp"], *lists["end_time"]])
        recognised = [frozenset((key, time)) for key in _first_keys(content) for time in times or [key]]
    labels = Labels(*(lists[key] for key in ("labels", "agent", "route", "session", "release")))
    read = partial(_read, paths, lists, labels)
    title = _PRESET_TITLES.get(name, f"[formats.{name}] of cacheleak.toml")
    return Format(name, title, tuple(recognised), read, {"absent": paths.advice} if paths.advice else {})


def _first_keys(paths: list[str]) -> list[str]:
    """The top-level keys that these paths can start with, given that a key may hold dots."""
    return [path[: end.start()] for path in paths for end in re.finditer(r"[.\[]|$", path)]


def _read(paths: FieldPaths, lists: Mapping[str, list[str]], labels: Labels, record: Record, context: Context) -> Items:
    def value(name: str) -> Any:
        return next((found for path in lists[name] if (found := record.at(path)) is not None), None)

    url = text(value("url"))
    endpoint = endpoint_of(url) if url else None
    if _is_replayed(value("replayed")):
        return (REPLAYED,)
    body = next(
        filter(None, (with_prompt(any_body(_undoubled(record.encoded(path)))) for path in lists["request"])), None
    )
    for name in ("system", "tools"):
        if body and (logged := value(name)):
            setattr(body, name, Raw(dump(parsed(logged) if name == "tools" or str(logged)[:2] == "[{" else logged)))
    response = read_response(_undoubled(value("response")))
    call = new_call(to_micros(value("timestamp")), body, response, paths.fidelity)
    counts = (count(value(name)) for name in ("input_tokens", "read_tokens", "write_tokens", "output_tokens"))
    own_counts = counted(*counts, includes_cached=paths.input_includes_cached)
    call.usage = best_usage(read_usage(parsed(value("usage"))), response.usage, own_counts)
    call.failed = call.failed or _is_failure(value("status"))
    call.model = call.model or text(value("model")) or (endpoint and endpoint.model)
    if not is_language_model(call.model or (body.model_name if body else None)):
        return (NOT_A_PROMPT,)
    if not (body or call.usage or call.failed):
        raise BadRecord("the record has neither a request body nor usage at the format's paths")
    call.provider = (endpoint and endpoint.provider) or text(value("provider")) or paths.default_provider
    call.deployment, call.log_id = text(value("deployment")), text(value("id"))
    call.latency_ms, call.ttft_ms = number(value("latency_ms")), number(value("ttft_ms"))
    _use_end_time(call, value("end_time"))
    if paths.timestamp or paths.end_time:
        require_time_or_body(call)
    return context.finish(call, record, labels)


def _use_end_time(call: Call, end: Any) -> None:
    if call.started_us is None and (end_us := to_micros(end)) is not None:
        call.started_us = max(end_us - round((call.latency_ms or 0) * 1000), 0)
    elif call.latency_ms is None:
        call.latency_ms = elapsed_ms(call.started_us, end)


def _is_replayed(flag: Any) -> bool:
    """Helicone gives the id of the call that was replayed, and otherwise one of zeros."""
    return is_true(flag) or (type(flag) is str and len(flag) == UUID_LENGTH and bool(flag.strip("0-")))


def _is_failure(status: Any) -> bool:
    """Helicone gives a call that timed out or was cancelled a status below zero."""
    return is_error_status(status) or str(status).startswith("-")


def _undoubled(logged: Any) -> Any:
    """Helicone's CSV doubles the quotes in a cell twice."""
    logged = unquoted(logged)
    return logged.replace('""', '"') if type(logged) is str and logged.startswith('{""') else logged
