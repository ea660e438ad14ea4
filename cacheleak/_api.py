"""The public functions. The package imports this on first use."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.desk.check import StablePrefix, check_runs
from pipeline.desk.diff import MessageDiff, diff_runs
from pipeline.desk.hashes import hash_runs
from pipeline.desk.runs import Run, runs_in
from pipeline.dialects.response import read_response
from pipeline.dialects.usage import read_usage
from pipeline.errors import BadRecord, CacheleakError
from pipeline.formats.reader import Reader
from pipeline.lint.hits import Hit, lint_source
from pipeline.lint.run import lint_paths
from pipeline.settings import Settings

__all__ = ["CacheleakError", "Hit", "MessageDiff", "StablePrefix"]

RunLike = Mapping[str, Any] | Sequence[Any]


def stable_prefix(runs: Iterable[RunLike], threshold: int | None = None) -> StablePrefix:
    """The longest prefix that two or more runs share. The threshold defaults to the model's minimum, or 1,024."""
    return check_runs(_read(runs), threshold)


def diff_messages(a: RunLike, b: RunLike) -> MessageDiff:
    """The first differing character of two runs or two messages, and a unified diff."""
    runs = list(_read([a, b], lone_message=True))
    if len(runs) != 2:
        raise CacheleakError(f"A diff needs two runs, and these values hold {len(runs)}.")
    return diff_runs(runs[0], runs[1])


def hash_message(message: Mapping[str, Any]) -> str:
    """The message's canonical hash, as 16 hexadecimal digits."""
    hashes = hash_runs(_read([message], lone_message=True))
    if len(hashes) != 1:
        raise CacheleakError(f"hash_message takes one message, and this value holds {len(hashes)}.")
    return hashes[0].hash


def lint(*paths: str | os.PathLike[str], model: str | None = None) -> list[Hit]:
    """The hits in these files and folders."""
    report = lint_paths(map(Path, paths), model)
    if report.failed:
        raise CacheleakError(" ".join(report.complaints()[:5]))
    return report.hits


def lint_text(text: str, name: str = "prompt.txt", model: str | None = None) -> list[Hit]:
    """The hits in a prompt, a template or code. The ending of `name` says which it is."""
    try:
        linted = lint_source(text.replace("\r\n", "\n"), name, model)
    except BadRecord as error:
        raise CacheleakError(f"{name}: {error}.") from None
    if linted.syntax_error_line:
        raise CacheleakError(f"{name}, line {linted.syntax_error_line}: syntax error.")
    return linted.hits


def hit_rate(usages: object) -> float | None:
    """Cached tokens over input tokens, for one usage object or response, or many, of any provider.

    Those that do not report cached tokens are left out, and the rate is None if none does.
    """
    plain = _plain(usages)
    cached = total = 0
    for number, logged in enumerate(plain if isinstance(plain, list) else [plain]):
        usage = read_response(logged).usage or read_usage(logged)
        if logged is not None and usage is None:
            raise CacheleakError(f"Item {number} holds no token counts.")
        if usage and usage.input_tokens is not None and usage.read_tokens is not None:
            if not 0 <= usage.read_tokens <= usage.input_tokens:
                raise CacheleakError(f"Item {number} has impossible counts: cached tokens outside 0 to its input.")
            cached, total = cached + usage.read_tokens, total + usage.input_tokens
    return cached / total if total else None


def _read(values: Iterable[object], *, lone_message: bool = False) -> Iterator[Run]:
    reader = Reader(Settings())
    for number, value in enumerate(values):
        try:
            yield from runs_in(_plain(value), reader, lone_message=lone_message)
        except BadRecord as error:
            raise CacheleakError(f"Run {number}: {error}.") from None
        except RecursionError:
            raise CacheleakError(f"Run {number} is nested too deeply.") from None


def _plain(value: Any) -> Any:
    """The official SDKs give Pydantic models, which callers put straight back into their messages."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    if hasattr(value, "__dict__") and not isinstance(value, str | int):
        return _plain(vars(value)) if value else None  # their markers for an omitted argument are false
    return value
