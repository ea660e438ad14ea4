"""Shows a template with its guilty slot, under the privacy rule.

Only tool and system text that five conversations share is quoted, briefly and with anything key-shaped masked.
Slots and conversation text appear by their shape.
"""

from collections.abc import Sequence
from statistics import median

from pipeline.causes.patterns import KEY_SHAPED
from pipeline.causes.templates import Template
from pipeline.result import Cause, Piece

QUOTING_CONVERSATIONS = 5
_QUOTE_CHARS, _MARGIN_CHARS = 80, 200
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
    lead = masked(before[-_QUOTE_CHARS - _MARGIN_CHARS :])[-_QUOTE_CHARS:] if quotable else ""
    trail = masked(after[: _QUOTE_CHARS + _MARGIN_CHARS])[:_QUOTE_CHARS] if quotable else ""
    pieces = [
        *_gap(earlier + max(len(before) - _QUOTE_CHARS * quotable, 0)),
        *([Piece("slot", "‹varying text›")] if slot > 0 and len(before) <= _QUOTE_CHARS else []),
        Piece("quote", lead),
        Piece("guilty", guilty),
        Piece("value", masked((value or "")[: _QUOTE_CHARS + _MARGIN_CHARS])[:_QUOTE_CHARS]),
        Piece("quote", trail),
        *([Piece("slot", "‹varying text›")] if slot + 2 < len(template.stable) and len(after) <= _QUOTE_CHARS else []),
        *_gap(later + max(len(after) - _QUOTE_CHARS * quotable, 0)),
    ]
    return [piece for piece in pieces if piece.text]


def outline(tokens_before: float, guilty: str, tokens_after: float) -> list[Piece]:
    """For a fault that is no stretch of text."""
    before, after = (
        [Piece("gap", f"‹about {tokens:,.0f} tokens›")] if tokens >= 1 else []
        for tokens in (tokens_before, tokens_after)
    )
    return [*before, Piece("guilty", f"‹{guilty}›"), *after]


def masked(text: str) -> str:
    return KEY_SHAPED.sub(lambda match: "•" * len(match.group()), text)


def _gap(chars: int) -> list[Piece]:
    return [Piece("gap", f"‹{chars:,} stable characters›")] if chars > 1 else []
