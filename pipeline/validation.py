"""Checks values that a person typed against a Struct, and says what they probably meant."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

import msgspec

Shape = TypeVar("Shape", bound=msgspec.Struct)
KeyPath = tuple[str | int, ...]

PLAIN_WORDS = {
    " | null": "",
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "text",
    "`bool`": "true or false",
    "`array`": "a [list]",
    "`object`": "a table",
    "`date`": "a date such as 2027-02-01",
}


class Invalid(Exception):
    """`cause` quotes a value only where the choices are a fixed list, so never a secret."""

    def __init__(self, path: KeyPath, cause: str) -> None:
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        super().__init__(f"{name}: {cause}")
        self.path, self.cause = path, cause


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
    _check_spelling(table, msgspec.inspect.type_info(shape), (), shape.__struct_fields__)
    try:
        return msgspec.convert(table, shape, strict=False, dec_hook=_text_as)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        for jargon, plain in PLAIN_WORDS.items():
            cause = cause.replace(jargon, plain)
        path = tuple(name or int(index) for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", place))
        raise Invalid(path, f"{cause[0].lower()}{cause[1:]}{'' if cause[-1] in '.?' else '.'}") from error


def _text_as(kind: type[Any], value: object) -> object:
    if not isinstance(value, str):
        raise TypeError("Expected `str`")
    return kind(value)


def _check_spelling(value: object, kind: msgspec.inspect.Type, path: KeyPath, top_keys: Collection[str]) -> None:
    types = msgspec.inspect
    inner: list[tuple[object, msgspec.inspect.Type, KeyPath]] = []
    if isinstance(kind, types.Metadata):
        inner = [(value, kind.type, path)]
    elif isinstance(kind, types.UnionType):
        inner = [(value, member, path) for member in kind.types]
    elif isinstance(kind, types.StructType) and isinstance(value, Mapping):
        fields = {field.encode_name: field.type for field in kind.fields}
        for key in value:
            if key in top_keys and key not in fields:
                raise Invalid((*path, key), "this is inside a table. Move it above the file's first [table].")
            if key not in fields:
                raise Invalid((*path, key), f"there is no such setting. {suggestion(key, fields)}")
        inner = [(item, fields[key], (*path, key)) for key, item in value.items()]
    elif isinstance(kind, types.DictType) and isinstance(value, Mapping):
        inner = [(item, kind.value_type, (*path, key)) for key, item in value.items()]
    elif isinstance(kind, types.CollectionType) and isinstance(value, list):
        inner = [(item, kind.item_type, (*path, index)) for index, item in enumerate(value)]
    elif isinstance(kind, types.LiteralType) and isinstance(value, str) and value not in kind.values:
        raise Invalid(path, f"{value!r} is not a choice. {suggestion(value, map(str, kind.values))}")
    for item, item_kind, item_path in inner:
        _check_spelling(item, item_kind, item_path, top_keys)
