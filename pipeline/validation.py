"""Checks values that a person typed against a Struct, and says what they probably meant."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

Shape = TypeVar("Shape")
Path = tuple[str | int, ...]


class Invalid(Exception):
    """The message names the key and the cause. It quotes a value only where the choices are a fixed list."""

    def __init__(self, path: Path, cause: str) -> None:
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        super().__init__(f"{name}: {cause}")
        self.path = path


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = sorted(choices)
    meant = nearest(word, choices)
    return f"Did you mean {meant!r}?" if meant else f"Choose from: {', '.join(choices)}."


def validated(table: Mapping[str, object], shape: type[Shape]) -> Shape:
    _check_spelling(table, msgspec.inspect.type_info(shape), ())
    try:
        return msgspec.convert(table, shape, strict=False, dec_hook=_text_as)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        path = tuple(name or int(index) for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", place))
        raise Invalid(path, f"{cause[0].lower()}{cause[1:]}.".replace(" | null", "")) from error


def _text_as(kind: type[Any], value: object) -> object:
    if not isinstance(value, str):
        raise TypeError("Expected `str`")
    return kind(value)


def _check_spelling(value: object, kind: msgspec.inspect.Type, path: Path) -> None:
    types = msgspec.inspect
    if isinstance(kind, types.Metadata):
        _check_spelling(value, kind.type, path)
    elif isinstance(kind, types.UnionType):
        for member in kind.types:
            _check_spelling(value, member, path)
    elif isinstance(kind, types.StructType) and isinstance(value, Mapping):
        fields = {field.encode_name: field.type for field in kind.fields}
        for key, item in value.items():
            if key not in fields:
                raise Invalid((*path, key), f"there is no such setting. {suggestion(key, fields)}")
            _check_spelling(item, fields[key], (*path, key))
    elif isinstance(kind, types.DictType) and isinstance(value, Mapping):
        for key, item in value.items():
            _check_spelling(key, kind.key_type, (*path, key))
            _check_spelling(item, kind.value_type, (*path, key))
    elif isinstance(kind, types.CollectionType) and isinstance(value, list):
        for index, item in enumerate(value):
            _check_spelling(item, kind.item_type, (*path, index))
    elif isinstance(kind, types.LiteralType) and isinstance(value, str) and value not in kind.values:
        raise Invalid(path, f"{value!r} is not a choice. {suggestion(value, map(str, kind.values))}")
