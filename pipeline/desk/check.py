"""The longest prefix that all of a few runs share, against the length that a cache needs."""

import json
from bisect import insort
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipeline.causes.advice import advice_for
from pipeline.desk.diagnosis import Diagnosis, diagnose
from pipeline.desk.parting import Parting, Spot, blocks_ahead, first_parting, rendered, spot_of, tokens_in
from pipeline.desk.runs import Run
from pipeline.errors import CacheleakError
from pipeline.providers.rules import CacheRule, RuleOverride, cache_rule
from pipeline.result import Cause

_MOST_VERSIONS = 24
_SHOWN_CHARS = 80


class StablePrefix(NamedTuple):
    """What all the runs share, and what ends it."""

    stable_messages: int  # whole ones; a system prompt is one, and there are none if the tools differ
    stable_tokens: int  # an estimate for the tools and those messages
    threshold: int
    passed: bool
    cause: Cause | None  # None if the runs do not differ, or differ only by saying something new
    message_index: int | None
    offset: int | None  # of the first differing character
    path: str | None
    reason: str
    fix: str
    runs: int
    differing_run: int | None  # the first that parts from run 0 there
    shared_tokens: int  # like `stable_tokens`, but down to the character


def check_runs(runs: Iterable[Run], threshold: int | None = None, rules: Sequence[RuleOverride] = ()) -> StablePrefix:
    """Holds only the first run and a few that differ from it, so the runs may be a whole log."""
    remaining = iter(runs)
    first = next(remaining, None)
    if first is None:
        raise CacheleakError("There are no runs to compare.")
    rule = cache_rule(first.provider, first.model, overrides=rules)
    count, shortest = 1, len(rendered(first))
    earliest: list[tuple[Parting, int, Run]] = []
    for run in _with_history(first, remaining):
        if parting := first_parting(first, run, rule):
            insort(earliest, (parting, count, run))
            del earliest[_MOST_VERSIONS:]
        count, shortest = count + 1, min(shortest, len(rendered(run)))
    if count < 2:
        raise CacheleakError("There is only one run. A stable prefix needs at least two to compare.")

    end = earliest[0][0] if earliest and earliest[0][0].part < shortest else None
    stable = rendered(first)[: end.part if end else shortest]
    tokens = shared = round(tokens_in((block for part in stable for block in part.blocks), first.model))
    threshold = rule.minimum_tokens if threshold is None else threshold
    passed = tokens >= threshold
    diagnosis, spot, differing = Diagnosis(None), Spot(None, None, None), None
    reason = "The runs are alike as far as the shortest goes."
    if end:
        versions = [first, *(run for parting, _, run in earliest if parting[:2] == end[:2])]
        diagnosis, spot, differing = diagnose(versions, end), spot_of(versions[:2], end), earliest[0][1]
        shared += round(tokens_in(blocks_ahead(first, end), first.model))
        reason = _reason(diagnosis, spot, end, {0: first, differing: versions[1]})
    ends_mid_message = tokens < threshold <= shared
    if ends_mid_message:
        reason += f" About {shared:,} tokens ahead of that are shared, but only whole messages count."
    return StablePrefix(
        stable_messages=sum(part.role != "tools" for part in stable),
        stable_tokens=tokens,
        threshold=threshold,
        passed=passed,
        cause=diagnosis.cause,
        message_index=spot.message_index,
        offset=spot.offset,
        path=spot.path,
        reason=reason,
        fix=_fix(diagnosis, passed, ends_mid_message, _lacks_marker(first, len(stable), rule)),
        runs=count,
        differing_run=differing,
        shared_tokens=shared,
    )


def _reason(diagnosis: Diagnosis, spot: Spot, parting: Parting, pair: dict[int, Run]) -> str:
    if parting.setting:
        values = (f"{_shown(run.setting(parting.setting))} in run {number}" for number, run in pair.items())
        return f"{diagnosis.cause}: `{parting.setting}` is {' and '.join(values)}."
    if diagnosis.cause is None:
        return f"The runs say something new from {spot}."
    title = advice_for(diagnosis.cause, diagnosis.variety).title
    return f"{diagnosis.cause} at {spot}, in run {max(pair)}. {title}"


def _shown(value: object) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)[:_SHOWN_CHARS]


def _with_history(first: Run, others: Iterable[Run]) -> Iterable[Run]:
    for run in others:
        if not (first.holds_history and run.holds_history):
            raise CacheleakError(
                "A run continues a conversation that the provider holds, so its prompt is not all here. "
                "Use `cacheleak run`, which follows previous_response_id through a log."
            )
        yield run


def _lacks_marker(run: Run, stable_parts: int, rule: CacheRule) -> bool:
    if rule.kind != "breakpoint" or rule.implicit_marker:
        return False
    parts = rendered(run)
    automatic = "cache_control" in run.settings and stable_parts == len(parts)
    return not automatic and not any(block.marker for part in parts[:stable_parts] for block in part.blocks)


def _fix(diagnosis: Diagnosis, passed: bool, ends_mid_message: bool, lacks_marker: bool) -> str:
    if diagnosis.cause:
        return advice_for(diagnosis.cause, diagnosis.variety).fix
    if ends_mid_message:
        return "Send the shared text as a message of its own, such as the system prompt, and the rest after it."
    if not passed:
        return f"The shared text is too short to cache. {advice_for('below_minimum').fix}"
    if lacks_marker:
        return f"This model caches only up to a marker, and the shared text has none. {advice_for('no_breakpoint').fix}"
    return "Nothing to change."
