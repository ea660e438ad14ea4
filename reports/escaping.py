"""Keeps logged text as text: nothing in it may move a cursor, start a line or turn the writing around."""

import unicodedata

LABEL_CHARS = 80
_JOINERS = "\u200c\u200d"  # part of ordinary words and emoji


def printable(text: str, keep: str = "") -> str:
    """Spells out each control or invisible character, as `\\x1b`, except those in `keep`."""
    if text.isprintable():
        return text
    return "".join(
        char
        if char.isprintable() or char in keep or char in _JOINERS or unicodedata.category(char) == "Zs"
        else ascii(char)[1:-1]
        for char in text
    )


def shortened(text: str, limit: int) -> str:
    """Cuts from the middle, since routes tend to differ at their ends."""
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 3
    return f"{text[: limit - 1 - tail]}…{text[len(text) - tail :]}"


def label(text: str, limit: int = LABEL_CHARS) -> str:
    """A logged name, on one line and of bounded length."""
    return shortened(printable(shortened(text, limit)), limit)
