"""A log record whose fields are decoded only when they are asked for, and paths into it."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

from pipeline.dialects.decoding import Json, decode, dump, load, opens_with
from pipeline.errors import BadRecord

UUID_LENGTH = 36

_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_INDEX = re.compile(r"\[(\d+)\]")
_OPENS_JSON = re.compile(r'\s*[\[{"]')


class Record:
    __slots__ = ("_data", "_fields", "_inner", "_values")

    def __init__(self, data: Json | dict[str, Any]) -> None:
        self._data = data
        self._fields = data if isinstance(data, dict) else None
        self._values: dict[str, Any] = {}
        self._inner: dict[str, Record] = {}

    @property
    def data(self) -> Json:
        return dump(self._data) if isinstance(self._data, dict) else self._data

    @property
    def fields(self) -> dict[str, Any]:
        """The top-level fields, still encoded. Raises BadRecord unless the record is a JSON object."""
        if self._fields is None:
            self._fields = decode(_FIELDS, self.data)
        return self._fields

    def get(self, *keys: str) -> Any:
        """The first of these fields that is set. An empty string is unset, as it is in a CSV file."""
        fields = self._fields or self.fields
        for key in keys:
            value = fields.get(key)
            if type(value) is Raw:
                value = load(value)
            if value is not None and value != "":
                return value
        return None

    def parsed(self, key: str) -> Any:
        """A field, with JSON that was logged as a string decoded too."""
        if key not in self._values:
            self._values[key] = parsed(self.get(key))
        return self._values[key]

    def mapping(self, key: str) -> dict[str, Any]:
        return mapping(self.parsed(key))

    def inner(self, key: str) -> "Record":
        """The object in a field, as a record of its own. It is empty if the field holds anything else."""
        if key not in self._inner:
            self._inner[key] = record_of(self.fields.get(key))
        return self._inner[key]

    def at(self, path: str) -> Any:
        """The value at a path such as `metadata.tags[0]`. Keys may hold dots, and JSON in strings is entered."""
        fields = self._fields or self.fields
        for key, rest in _splits(path):
            if key in fields:
                inner = self._inner.get(key)  # an object already split is not decoded whole
                value = (
                    (inner.at(rest) if inner and inner.fields else _walk(self.parsed(key), rest))
                    if rest
                    else self.get(key)
                )
                if value is not None:
                    return value
        return None

    def encoded(self, path: str) -> Any:
        """Like `at`, but leaves the value encoded where it can, since a body is best not decoded whole."""
        if path in self.fields:
            return self.fields[path]
        key, _, rest = path.partition(".")
        return inner.encoded(rest) if rest and (inner := self.inner(key)).fields else self.at(path)


def record_of(value: object) -> Record:
    """An object as a record, whether it is decoded, encoded or inside a string. Anything else gives an empty one."""
    value = unquoted(value)
    if isinstance(value, Raw | str | bytes):
        record = Record(value)
        with suppress(BadRecord):
            if record.fields:
                return record
    return Record(value if isinstance(value, dict) else {})


def unquoted(value: Any) -> Any:
    """An encoded JSON string gives its text, which is often JSON in turn. Anything else is left as it is."""
    if type(value) is Raw and opens_with(value, b'"'):
        value = load(value)
    return _decoded_or_same(value) if type(value) is str and value[:1] == '"' else value


def parsed(value: Any) -> Any:
    """The value, decoded if it is still encoded or is JSON inside a string."""
    if type(value) is Raw or type(value) is bytes:
        value = load(value)
    while type(value) is str and _OPENS_JSON.match(value):
        value, text = _decoded_or_same(value), value
        if value is text:
            break
    return value


def mapping(value: Any) -> dict[str, Any]:
    """An object, or a list that stands for one: pairs, `{name, value}` entries or `key:value` tags."""
    value = parsed(value)
    if type(value) is dict:
        return value
    found = {}
    for entry in value if type(value) is list else ():
        if type(entry) is str:
            entry = re.split("[:=] ?", entry, maxsplit=1)
        elif type(entry) is dict:
            entry = [entry.get("key") or entry.get("name") or entry.get("field"), entry.get("value")]
        if type(entry) is list and len(entry) == 2 and type(entry[0]) is str:
            found[entry[0]] = entry[1]
    return found


def sequence(value: Any) -> list[Any]:
    value = parsed(value)
    return value if type(value) is list else []


def text(value: object) -> str | None:
    """A label or an id. Numbers count, since ids are often logged as such."""
    if type(value) is str:
        return value or None
    return str(value) if type(value) is int or type(value) is float else None


def number(value: object) -> float | None:
    """A duration or a status. Loggers write a negative one for "unknown"."""
    if value is None or not isinstance(value, int | float | str):
        return None
    try:
        amount = float(value)
    except (ValueError, OverflowError):
        return None
    return amount if 0 <= amount < 1e15 else None


def is_true(value: object) -> bool:
    return value is True or (type(value) is str and value.lower() in ("true", "t", "1")) or value == 1


def _decoded_or_same(value: str) -> Any:
    try:
        return load(value)
    except BadRecord:
        return value


@lru_cache(maxsize=1024)
def _splits(path: str) -> tuple[tuple[str, str], ...]:
    """Every way to cut a path into its first key and the rest, longest key first."""
    steps = _INDEX.sub(r".\1", path).split(".")
    return tuple((".".join(steps[:cut]), ".".join(steps[cut:])) for cut in range(len(steps), 0, -1))


def _walk(value: Any, path: str) -> Any:
    if value is None:
        return None
    value = parsed(value)
    if type(value) is list:
        index, rest = _splits(path)[-1]
        if index.isdecimal():
            value = value[int(index)] if int(index) < len(value) else None
            return _walk(value, rest) if rest else value
        # Such lists are mostly HTTP headers, whose names have no case.
        value, path = {key.lower(): entry for key, entry in mapping(value).items()}, path.lower()
    if type(value) is dict:
        for key, rest in _splits(path):
            found = _walk(value.get(key), rest) if rest else value.get(key)
            if found is not None and found != "":
                return found
    return None
