"""One request's bill, the earlier request that it should have matched, where they part and why."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
import polars as pl

from pipeline.causes.advice import advice_for
from pipeline.desk.diagnosis import diagnose
from pipeline.desk.diff import diff_runs
from pipeline.desk.parting import first_parting, spot_of
from pipeline.desk.runs import Run
from pipeline.desk.stored import Request, find_request, stored_run
from pipeline.dialects.blocks import LONG_MARKER
from pipeline.errors import CacheleakError
from pipeline.providers.rules import CacheRule, RuleOverride, cache_rule
from pipeline.result import Cause, Group, Result
from pipeline.store.store import Store

_DIFF_LINES = 24
_CAUSES_IN_TEXT = ("timestamp", "random_id", "per_user_value", "dynamic_content", "history_rewrite", "side_call")


class Explanation(msgspec.Struct, kw_only=True):
    """The first fields are the request's row of requests.parquet."""

    call_key: str
    request_id: str | None
    timestamp: datetime | None
    agent: str
    route: str
    provider: str
    model: str
    input_tokens: int | None
    cached_tokens: int | None
    written_tokens: int | None
    estimated: bool
    replayed_cached_tokens: int | None
    input_cost_usd: float | None
    leak_usd: float | None
    unexplained_usd: float | None
    cause: str | None
    compared_with: str | None
    miss_reason: str | None

    why: str = ""
    fix: str | None = None
    also: Cause | None = None  # a second fault of the route, which this request meets before `cause`
    also_fix: str | None = None
    seconds_earlier: float | None = None  # when the request that it is compared with started
    lifetime_seconds: int | None = None  # of what that request stored
    setting: str | None = None  # one that differs between the two and loses the cache
    message_index: int | None = None
    path: str | None = None
    offset: int | None = None
    only_new_text: bool = False  # they part where this one asks something new, which is no fault
    unified_diff: str | None = None
    note: str | None = None  # why the text could not be compared


def explain(store: Store, name: str, rules: Sequence[RuleOverride] = ()) -> Explanation:
    request = find_request(store, name)
    if request["failed"]:
        raise CacheleakError(f"The call {name} failed, so it was not billed and has no miss to explain.")
    found, group = _outcome(store, request)
    found.why, found.fix = _why(found, group)
    if found.compared_with:
        earlier = find_request(store, found.compared_with)
        if found.timestamp and earlier["timestamp"]:
            found.seconds_earlier = (found.timestamp - earlier["timestamp"]).total_seconds()
        rule = cache_rule(found.provider, found.model, found.timestamp and found.timestamp.date(), rules)
        try:
            first = _compare(found, stored_run(store, earlier), stored_run(store, request), rule)
        except CacheleakError as error:
            first, found.note = None, str(error)
        for finding in group.findings if group and found.cause else ():
            if finding.cause == first != found.cause:
                found.also, found.also_fix = first, finding.fix
    return found


def _outcome(store: Store, request: Request) -> tuple[Explanation, Group | None]:
    for result in _analyses(store, request["timestamp"]):
        rows = store.outcomes(result).filter(pl.col("call_key") == request["call_key"]).collect()
        if rows.height:
            found = msgspec.convert(rows.row(0, named=True), Explanation)
            return found, next((g for g in result.groups if (g.agent, g.route) == (found.agent, found.route)), None)
    day = f" --day {request['timestamp']:%Y-%m-%d}" if request["timestamp"] else ""
    raise CacheleakError(
        f"No analysis covers {request['call_key']}. Run `cacheleak analyze{day}`, without --include or --exclude."
    )


def _analyses(store: Store, started: datetime | None) -> Iterator[Result]:
    """The latest first; the others are read only if it lacks the request."""
    if latest := store.latest_result():
        yield latest
        for result in reversed(store.results()):
            start, end = result.window.start, result.window.end
            if not (started and start and end) or start <= started <= end:
                yield result


def _why(found: Explanation, group: Group | None) -> tuple[str, str | None]:
    if found.cause is None:
        if found.cached_tokens is None:
            return "The log has neither cache counts nor a body to replay for this request.", None
        return "No fix that pays on this route would have let it read more.", None
    if found.cause == "unexplained":
        pattern = group.unexplained_pattern if group else None
        return f"The log shows no reason for this miss. {pattern or ''}".strip(), None
    for finding in group.findings if group else ():
        if finding.cause == found.cause:
            return finding.title, finding.fix
    title = advice_for(found.cause).title  # type: ignore[arg-type]
    return f"{title} No fix for that would pay on this route.", None


def _compare(found: Explanation, earlier: Run, run: Run, rule: CacheRule) -> Cause | None:
    """Notes where the two part, and gives the cause of that unless they merely go on to say different things."""
    if earlier.has_text != run.has_text:
        raise CacheleakError("The text of one of the two requests has been pruned, so they cannot be compared.")
    markers = (block.marker for part in earlier.parts for block in part.blocks)
    long = earlier.asks_long_lifetime or LONG_MARKER in markers
    found.lifetime_seconds = (long and rule.long_seconds) or rule.short_seconds
    if not run.has_text:
        found.note = "The text of these requests has been pruned; only their hashes were compared."
    parting = first_parting(earlier, run, rule)
    if parting is None:
        return None
    found.setting = parting.setting or None
    found.message_index, found.path, found.offset = spot_of((earlier, run), parting)
    if not run.has_text:
        return None
    cause = diagnose((earlier, run), parting).cause
    if cause or found.cause in _CAUSES_IN_TEXT:
        names = (found.compared_with or "", found.call_key)
        found.unified_diff = diff_runs(earlier, run, names, _DIFF_LINES).unified_diff
    else:
        found.only_new_text = True
    return cause
