"""JSON as loggers really write it."""

import json
import re
from typing import Any, TypeVar

import msgspec

from pipeline.errors import BadRecord

T = TypeVar("T")
Json = bytes | bytearray | memoryview | msgspec.Raw | str

MAX_DEPTH = 200
TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep"
_SURROGATE = re.compile("[\ud800-\udfff]")
# Without the hook, a number past the range of a float is an error.
_ANY = msgspec.json.Decoder(float_hook=float)


def decode(decoder: msgspec.json.Decoder[T], data: Json) -> T:
    """Decode, also where Python or JavaScript wrote what strict JSON forbids: NaN, or half of a surrogate pair."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except ValueError:
            text = data if isinstance(data, str) else str(data, "utf-8", "replace")
            return decoder.decode(_strict(json.loads(text, parse_constant=lambda _: None)))
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    except msgspec.ValidationError as error:
        raise BadRecord(f"unexpected JSON: {error}") from None
    except json.JSONDecodeError as error:
        raise BadRecord(f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}") from None
    except ValueError as error:
        raise BadRecord(f"not valid JSON: {error}") from None


def load(data: Json) -> Any:
    """Plain Python values. A field that was absent, and so is empty, gives None."""
    return decode(_ANY, data) if data else None


def dump(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return _strict(value)
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    except TypeError as error:
        raise BadRecord(f"not a JSON value: {error}") from None


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def check_depth(value: Any) -> None:
    """Refuses what the recursive code further on could not walk."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return
        level = [item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer)]
    raise BadRecord(TOO_DEEP)


def opens_with(raw: msgspec.Raw, bracket: bytes) -> bool:
    return bytes(memoryview(raw)[:1]) == bracket


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """A list as it is, nothing as an empty one, and any other value as a list of one."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def as_text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _strict(value: Any) -> bytes:
    return well_formed(json.dumps(value, ensure_ascii=False, default=str)).encode()
