"""Runs, as the desk tools take them: each a list of messages, a request body or a log record."""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from pipeline.call import Call
from pipeline.dialects.blocks import Part
from pipeline.dialects.body import Body, items
from pipeline.dialects.decoding import TOO_DEEP, as_object, dump, load
from pipeline.dialects.messages import MESSAGE
from pipeline.dialects.prompt import read_prompt
from pipeline.dialects.settings import Settings as RequestSettings
from pipeline.errors import BadRecord, CacheleakError
from pipeline.formats.base import Rejected
from pipeline.formats.reader import Reader
from pipeline.ingest.content import Content
from pipeline.ingest.lines import Lines
from pipeline.ingest.record import MAX_RECORD_BYTES, TOO_LARGE, Unreadable
from pipeline.providers.identity import identify
from pipeline.settings import Settings

_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_MESSAGE_KEYS = ("role", "content", "parts")
_OPENS_MESSAGE = re.compile(rb'\{\s*"(?:role|content|parts)"')
_SHAPES = "a run is a list of messages, a request body or a log record"


class Run(NamedTuple):
    parts: list[Part]  # in the provider's order
    settings: RequestSettings
    provider: str
    model: str
    deployment: str | None = None
    cache_key: str | None = None
    holds_history: bool = True  # False where the provider keeps the earlier turns
    has_text: bool = True  # False where the store's text was pruned, and hashes stand in for it

    @property
    def asks_long_lifetime(self) -> bool:
        """For the whole request, whatever its markers say."""
        return self.settings.get("cache_control") == "long" or "cache_ttl" in self.settings

    def setting(self, name: str) -> Any:
        own = {"model": self.model, "provider": self.provider, "deployment": self.deployment}
        return (self.settings | own | {"prompt_cache_key": self.cache_key}).get(name)


def _run_of(call: Call, may_be_blank: bool) -> Run:
    if call.body is None:
        raise BadRecord("the record has no request body. `cacheleak run` reads a log that spreads a call over records")
    if call.fidelity == "truncated":
        raise BadRecord("the logger cut or redacted this request's text, so comparing it would prove nothing")
    provider, model = identify(call.provider, call.model or call.body.model_name)
    prompt = read_prompt(call.body, provider)
    if not (may_be_blank and prompt.parts) and not any(part.blocks for part in prompt.parts):
        raise BadRecord("the run is empty")
    if not all(part.blocks for part in prompt.parts):
        _refuse_unread_text(call.body)
    key = load(call.body.prompt_cache_key)
    holds_history = not (load(call.body.previous_response_id) or prompt.settings.get("conversation"))
    return Run(prompt.parts, prompt.settings, provider, model, call.deployment, key and str(key), holds_history)


def _refuse_unread_text(body: Body) -> None:
    """Text under a mistyped key would be left out, and runs that differ only there would pass."""
    for index, raw in enumerate(items(body.messages)):
        message = as_object(load(raw))
        if "content" not in message and not MESSAGE.read(raw).blocks:
            raise BadRecord(f"messages[{index}] has no content; its keys are {', '.join(list(message)[:6]) or 'none'}")


def runs_in(value: Any, reader: Reader, *, lone_message: bool = False) -> Iterator[Run]:
    """The runs in one JSON value, given parsed or as bytes. Raises BadRecord.

    With `lone_message`, one message is a run too, even a blank one.
    """
    if isinstance(value, bytes) and (not value.startswith(b"{") or _OPENS_MESSAGE.match(value)):
        value = load(value)
    if isinstance(value, dict) and _is_message(value):
        if not lone_message:
            raise BadRecord(f"this is one message, but {_SHAPES}; put each run's messages in [ ]")
        value = [value]
    if isinstance(value, list | tuple):
        if not value:
            raise BadRecord("the run is empty")
        if not any(_is_message(as_object(item)) for item in value):
            for item in value:
                if isinstance(item, list) and any(isinstance(inner, list) for inner in item):
                    raise BadRecord(_SHAPES)
                yield from runs_in(item, reader, lone_message=lone_message)
            return
        if not all(isinstance(item, dict) and _names_speaker(item) for item in value):
            raise BadRecord("a message is an object with a role and content")
        value = {_list_key(value): value}
    if not isinstance(value, dict | bytes):
        raise BadRecord(_SHAPES)
    for _, _, item in reader.read([(0, value if isinstance(value, bytes) else dump(value))]):
        if isinstance(item, Rejected):
            raise BadRecord(item.reason if item.recognised or "JSON" in item.reason else _SHAPES)
        if isinstance(item, Call) and not (item.failed and item.body is None):
            yield _run_of(item, lone_message)


def read_runs(file: BinaryIO, name: str, settings: Settings, *, lone_message: bool = False) -> Iterator[Run]:
    """One run a line, or indented JSON; plain, gzip or zstd. Any bad run is an error, since a check must see all."""
    content, reader = Content(file), Reader(settings)
    if content.container == "Parquet":
        raise CacheleakError(f"{name} is Parquet, and runs are JSON. `cacheleak run` reads such a log.")
    found = False
    for line, value in _values(content.stream(), name):
        try:
            for run in runs_in(value, reader, lone_message=lone_message):
                found = True
                yield run
        except BadRecord as error:
            raise CacheleakError(f"{name}, line {line}: {error}.") from None
    if content.damage:
        raise CacheleakError(f"{name}: {content.damage[0]}.")
    if not found:
        raise CacheleakError(
            f"{name} holds no run. Write one a line: a list of messages, a request body or a log record."
        )


def _values(stream: BinaryIO, name: str) -> Iterator[tuple[int, Any]]:
    lines = iter(Lines(stream))
    for count, (_, number, line) in enumerate(lines):
        if isinstance(line, Unreadable):
            raise CacheleakError(f"{name}, line {number}: {line.cause}.")
        line = line.rstrip()
        text = _decoded(line, number, name)
        if count == 0 and not _is_one_value(line):
            rest = stream.read(MAX_RECORD_BYTES + 1)
            if len(rest) > MAX_RECORD_BYTES:
                raise CacheleakError(f"{name}, line {number}: {TOO_LARGE.cause}.")
            yield from _spread_values(f"{text}\n{_decoded(rest, number + 1, name)}", number, name)
            return
        yield number, line.removesuffix(b",")


def _decoded(data: bytes, line: int, name: str) -> str:
    """Strictly: with a stand-in for each bad byte, texts that differ would compare equal."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise CacheleakError(f"{name}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def _is_one_value(line: bytes) -> bool:
    """Text ahead of the JSON is a logger's, and is left to the reader of its format."""
    try:
        return not line.startswith((b"{", b"[")) or load(line.removesuffix(b",")) is not None
    except BadRecord:
        return False


def _spread_values(text: str, line: int, name: str) -> Iterator[tuple[int, Any]]:
    """Values that are indented over many lines, or that share one."""
    first_line, decoder, start, end = line, json.JSONDecoder(), 0, 0
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # A line that was cut short is noticed only where the next run opens.
            at = line if error.colno == 1 and text[error.pos :][:1] in "{[" else first_line + error.lineno - 1
            raise CacheleakError(f"{name}, line {at}: not valid JSON: {error.msg.removesuffix(' at')}.") from None
        except (RecursionError, ValueError) as error:
            cause = TOO_DEEP if isinstance(error, RecursionError) else "a number is too long"
            raise CacheleakError(f"{name}, line {line}: {cause}.") from None
        yield line, value


def _is_message(fields: dict[str, Any]) -> bool:
    return any(key in fields for key in _MESSAGE_KEYS) and fields.keys().isdisjoint(("request", "messages", "input"))


def _names_speaker(item: dict[str, Any]) -> bool:
    """Gemini's `parts` need no role, nor do the calls and results of the Responses API."""
    return "role" in item or "parts" in item or "content" not in item or item.get("type") == "reasoning"


def _list_key(messages: Any) -> str:
    """The field that a body would hold this list in."""
    if any("parts" in message for message in messages):
        return "contents"
    return "input" if any("role" not in message and "type" in message for message in messages) else "messages"
