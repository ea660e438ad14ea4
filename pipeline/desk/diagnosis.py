"""Why a few runs part where they do, in the nightly run's causes."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.causes.naming import name_difference
from pipeline.causes.templates import learn
from pipeline.desk.parting import OPENING_ROLES, Parting, block_at, leading, rendered, same_part
from pipeline.desk.runs import Run
from pipeline.dialects.blocks import Part
from pipeline.result import Cause

_RESPELLINGS = ("whitespace", "key_order")
_STABLE_CHARS = 120  # of shared text behind a difference, which a fix would win back
_SHORTEST_ID = 12


class Diagnosis(NamedTuple):
    cause: Cause | None  # None where the runs simply say something new
    variety: str | None = None


def diagnose(runs: Sequence[Run], parting: Parting) -> Diagnosis:
    """All the runs share what lies before the parting, and the first two differ at it."""
    if parting.setting == "prompt_cache_key":
        return Diagnosis("routing", "cache_key")
    if parting.setting:
        return Diagnosis("routing" if parting.setting in ("provider", "deployment") else "setting_change")
    a, b = (rendered(run)[parting.part :] for run in runs[:2])
    if "tools" in (a[0].role, b[0].role):
        return _in_tools(runs, parting, a[0], b[0])
    if a[0].role != b[0].role and _texts(a[0]) == _texts(b[0]):
        return Diagnosis("role_mismatch")
    if "".join(_texts(a[0])) == "".join(_texts(b[0])) and len(a[0].blocks) != len(b[0].blocks):
        return Diagnosis("whitespace")  # the same text, cut into other blocks
    if a[0].role in OPENING_ROLES or b[0].role in OPENING_ROLES:
        return Diagnosis(_named(runs, parting))
    return _in_conversation(runs, parting, a, b)


def _in_tools(runs: Sequence[Run], parting: Parting, a: Part, b: Part) -> Diagnosis:
    names, other_names = ([block.name or "" for block in part.blocks] for part in (a, b))
    if names != other_names:
        return Diagnosis("tool_order" if sorted(names) == sorted(other_names) else "tool_set")
    cause = _named(runs, parting)
    return Diagnosis("tool_set" if cause == "dynamic_content" else cause)


def _in_conversation(runs: Sequence[Run], parting: Parting, a: list[Part], b: list[Part]) -> Diagnosis:
    """`a` and `b` start with the messages that differ."""
    if _slid(a, b) or _slid(b, a):
        return Diagnosis("history_rewrite", "slid")
    cause = _named(runs, parting)
    if cause in _RESPELLINGS:
        return Diagnosis(cause, "history" if a[0].role != "user" else None)
    if _texts(a[0]) == _texts(b[0]):  # only the id of the call that it answers differs
        return Diagnosis("key_order", "history")
    if _texts(a[0], without="thinking") == _texts(b[0], without="thinking"):
        return Diagnosis("history_rewrite", "stripped")

    shorter, longer = sorted((a, b), key=len)
    goes_on_alike = len(shorter) > 1 and same_part(a[1], b[1])
    versions = ["".join(_texts(part)) for part in (shorter[0], longer[0])]
    if any(block.kind in ("tool_result", "media") for block in shorter[0].blocks):
        if goes_on_alike or len(longer) > len(shorter):
            return Diagnosis("history_rewrite", "pruned")
    elif len(shorter) == 1 < len(longer) and _related(*versions):
        return Diagnosis("history_rewrite", "annotated")
    if a[0].blocks[-1].kind == "tool_use" and cause == "random_id":
        return Diagnosis("key_order", "history")
    first_turn = parting.part == leading(rendered(runs[0]), OPENING_ROLES)
    if goes_on_alike and not first_turn and cause not in ("timestamp", "random_id"):
        return Diagnosis("history_rewrite")
    shared_behind = sum(map(len, learn(versions).stable[1:])) >= _STABLE_CHARS if len(set(versions)) > 1 else False
    telling = cause in ("timestamp", "list_order") or (cause == "random_id" and len(versions[0]) >= _SHORTEST_ID)
    return Diagnosis(cause if goes_on_alike or shared_behind or (telling and _related(*versions)) else None)


def _named(runs: Sequence[Run], parting: Parting) -> Cause:
    blocks = [block_at(run, parting) for run in runs]
    # A hash stands in for pruned text and for an image, and would pass for an id.
    if not all(run.has_text for run in runs) or any(block and block.kind == "media" for block in blocks):
        return "dynamic_content"
    return name_difference([block.text if block else "" for block in blocks])


def _texts(part: Part, without: str = "") -> list[str]:
    return [block.text for block in part.blocks if block.kind != without]


def _slid(earlier: list[Part], later: list[Part]) -> bool:
    """Whether `later` starts further into `earlier`, and has all the rest of it."""
    starts = [start for start in range(1, len(earlier)) if same_part(earlier[start], later[0])]
    return any(all(map(same_part, earlier[start:], later)) and len(later) > 1 for start in starts[:8])


def _related(a: str, b: str) -> bool:
    """Whether much of the shorter text is in the longer."""
    return a in b or b in a or sum(map(len, learn([a, b]).stable)) >= max(min(len(a), len(b)) / 4, 5)
