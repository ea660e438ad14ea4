"""Turns a character of a block's text into a path and an offset in the request as it was logged."""

import re

_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[{}\[\],]', re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)", re.DOTALL)
_PLAIN_TEXT_FIELDS = (".text", ".content", ".output")


def locate(path: str, kind: str, text: str, offset: int) -> tuple[str, int | None]:
    """A JSON block's place is the string that holds the character; outside any string, the object itself."""
    if kind == "text" or path.endswith(_PLAIN_TEXT_FIELDS) or not text.startswith("{"):
        return path, offset
    trail: list[str | int | None] = []  # None: an object that is waiting for its next key
    for token in _TOKEN.finditer(text):
        if token.start() >= offset:
            break
        word = token.group()
        if word in ("{", "["):
            trail.append(None if word == "{" else 0)
        elif not trail:
            break
        elif word in ("}", "]"):
            trail.pop()
        elif word == ",":
            trail[-1] = trail[-1] + 1 if isinstance(trail[-1], int) else None
        elif trail[-1] is None:
            trail[-1] = word[1:-1] if token.end() <= offset else None
        elif token.end() > offset:
            return path + _spelled(trail), len(_ESCAPE.sub("?", text[token.start() + 1 : offset]))
    return path + _spelled(trail), None


def without_indexes(path: str | None) -> str:
    return re.sub(r"\[\d+\]", "", path or "")


def _spelled(trail: list[str | int | None]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in trail if step is not None)
