"""Takes out of a result the prompt text that the `quote` setting does not allow."""

from typing import Literal

from msgspec.structs import replace

from pipeline.result import Group, Piece, Result
from reports.quantities import counted

Quote = Literal["shared", "none", "values"]
_FORBIDDEN: dict[Quote, set[str]] = {"values": set(), "shared": {"value"}, "none": {"value", "quote"}}


def with_quotes(result: Result, quote: Quote) -> Result:
    """A stored result may have been made under a looser setting than today's."""
    return replace(result, groups=[_without(group, _FORBIDDEN[quote]) for group in result.groups])


def _without(group: Group, kinds: set[str]) -> Group:
    if not any(piece.kind in kinds for finding in group.findings for piece in finding.template):
        return group
    return replace(group, findings=[replace(f, template=_stripped(f.template, kinds)) for f in group.findings])


def _stripped(template: list[Piece], kinds: set[str]) -> list[Piece]:
    return [
        Piece("gap", f"‹{counted(len(piece.text), 'character')}›") if piece.kind in kinds else piece
        for piece in template
        if piece.kind != "value"
    ]
