"""Shows a template with its guilty slot, under the privacy rule.

Only tool and system text that five conversations share is quoted, briefly and with anything key-shaped masked.
Slots and conversation text appear by their shape.
"""

from collections.abc import Sequence
from statistics import median
from typing import SupportsFloat

from pipeline.causes.patterns import KEY_SHAPED
from pipeline.causes.templates import Template
from pipeline.result import Cause, Piece

QUOTING_CONVERSATIONS = 5
_QUOTE_CHARS, _SEEN_CHARS = 80, 280
_CUT_WITHIN_CHARS = 20
_SHAPES: dict[Cause, str] = {
    "timestamp": "timestamp",
    "random_id": "new id",
    "per_user_value": "per-user value",
    "list_order": "items in changing order",
    "key_order": "keys in changing order",
    "whitespace": "changing white space",
}


def shape(cause: Cause, values: Sequence[str]) -> str:
    return f"‹{_SHAPES.get(cause) or f'{round(median(map(len, values))):,} varying characters'}›"


def around_slot(template: Template, slot: int, guilty: str, value: str | None, quotable: bool) -> list[Piece]:
    before, after = template.stable[slot : slot + 2]
    earlier = sum(map(len, template.stable[:slot]))
    later = sum(map(len, template.stable[slot + 2 :]))
    # Masking comes first and sees more than is shown, so that a cut cannot leave half a key.
    lead = _opening(masked(before[-_SEEN_CHARS:])[::-1])[::-1] if quotable else ""
    trail = _opening(masked(after[:_SEEN_CHARS])) if quotable else ""
    other_slot = [Piece("slot", "‹varying text›")]
    pieces = [
        *_gap(earlier + len(before) - len(lead)),
        *other_slot * (slot > 0 and len(lead) == len(before)),
        Piece("quote", lead),
        Piece("guilty", guilty),
        Piece("value", _opening(masked((value or "")[:_SEEN_CHARS]))),
        Piece("quote", trail),
        *other_slot * (slot + 2 < len(template.stable) and len(trail) == len(after)),
        *_gap(later + len(after) - len(trail)),
    ]
    return [piece for piece in pieces if piece.text]


def outline(tokens_before: SupportsFloat, guilty: str, tokens_after: SupportsFloat) -> list[Piece]:
    """For a fault that is no stretch of text."""
    before, after = (
        [Piece("gap", f"‹about {float(f'{tokens:.2g}'):,.0f} tokens›")] if tokens >= 1 else []
        for tokens in (float(tokens_before), float(tokens_after))
    )
    return [*before, Piece("guilty", f"‹{guilty}›"), *after]


def masked(text: str) -> str:
    return KEY_SHAPED.sub(lambda match: "•" * len(match.group()), text)


def _opening(text: str) -> str:
    """About as much as may be quoted, ending between words."""
    if len(text) <= _QUOTE_CHARS + _CUT_WITHIN_CHARS:
        return text
    space = text.rfind(" ", _QUOTE_CHARS - _CUT_WITHIN_CHARS, _QUOTE_CHARS)
    return text[: space if space > 0 else _QUOTE_CHARS]


def _gap(chars: int) -> list[Piece]:
    return [Piece("gap", f"‹{chars:,} stable characters›")] if chars > 1 else []
