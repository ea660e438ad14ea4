"""The first thing that every output says: the money, its direction, and whether the logs can be believed."""

from datetime import timedelta
from statistics import median
from typing import Literal, NamedTuple

from pipeline.result import Figures, Night, Result, add_up
from reports import wording
from reports.quantities import counted
from reports.wording import HALF_A_CENT, compact, dollars, percent

MONTH = timedelta(days=30)
SHORTEST_PROJECTED = timedelta(hours=1)
SHORTEST_DAY = timedelta(hours=23)
DROP_SHARE, DROP_NIGHTS, DROP_LEAST_REQUESTS = 0.5, 7, 20
UNREADABLE_SHARE = 0.1
STEADY_WITHIN = 0.05
LOW_HIT_RATE = 0.5  # below this, a reader will ask why nothing was found
NOTABLE_TOKENS = 2000  # about half a cent at common prices
LOST = "lost to prompt-cache misses"
UNREAD_LOGS = "Some logs could not be read"


class Headline(NamedTuple):
    tone: Literal["loss", "healthy", "unknown"]
    figure: str  # the amount that `title` follows, if there is one
    title: str
    detail: str

    @property
    def lead(self) -> str:
        return f"{self.figure} {self.title}".strip()


class Alert(NamedTuple):
    title: str
    detail: str


def failure_headline() -> Headline:
    return Headline("unknown", "", "The run failed", "No report was made, so this says nothing about leaks.")


def headline(result: Result, incomplete: bool = False) -> Headline:
    """`incomplete`: there is reason to think that logs are missing."""
    totals = result.totals
    if not totals.requests:
        detail = "Nothing was analysed, so this says nothing about leaks. Check that the logs are being delivered."
        if failed := result.coverage.failed_requests:
            detail = f"The logs hold only {counted(failed, 'failed call')}, so this says nothing about leaks."
        return Headline("unknown", "", "No requests were logged", detail)
    if totals.input_tokens is None:
        detail = f"Its {counted(totals.requests, 'request')} came with neither a prompt nor token counts."
        return Headline("unknown", "", "The log is too poor to show leaks", detail)
    unpriced = [group for group in result.groups if wording.priced_loss(group) is None and has_loss(group)]
    if unpriced and (totals.loss_usd or 0.0) < HALF_A_CENT:
        return _loss_in_tokens(add_up(unpriced))
    if has_loss(totals) and wording.priced_loss(totals) is not None:
        return _loss_in_dollars(result, add_up(unpriced).loss_tokens)
    return _no_loss(result, incomplete)


def has_loss(figures: Figures) -> bool:
    usd = wording.priced_loss(figures)
    return bool(figures.leak_tokens) or (figures.loss_tokens >= NOTABLE_TOKENS if usd is None else usd >= HALF_A_CENT)


def is_mostly_unexplained(figures: Figures) -> bool:
    if wording.priced_loss(figures) is None:
        return figures.unexplained_tokens > figures.leak_tokens
    return (figures.unexplained_usd or 0.0) > (figures.leak_usd or 0.0)


def _loss_in_dollars(result: Result, unpriced_tokens: float) -> Headline:
    totals = result.totals
    usd, size = totals.loss_usd or 0.0, []
    if totals.input_cost_usd:
        size.append(f"{percent(min(usd / totals.input_cost_usd, 1))} of {dollars(totals.input_cost_usd)} input spend")
    if (length := wording.span(result.window)) and SHORTEST_PROJECTED <= length < MONTH:
        rate = "this rate" if length >= SHORTEST_DAY else "this rate around the clock"
        size.append(f"a projected {wording.rough_dollars(usd * (MONTH / length))} a month at {rate}")
    sentences = [f"That is {', and '.join(size)}."] if size else []
    sentences.append(_split(totals.leak_usd or 0.0, totals.unexplained_usd or 0.0, in_tokens=False))
    if unpriced_tokens:
        sentences.append(f"Models with no known price lost another {compact(unpriced_tokens)} tokens.")
    elif totals.unpriced_requests:
        sentences.append(f"This leaves out {counted(totals.unpriced_requests, 'request')} with no known price.")
    return Headline("loss", wording.loss(totals), LOST, " ".join([*sentences, *_estimate_note(totals)]))


def _loss_in_tokens(unpriced: Figures) -> Headline:
    sentences = [
        _split(unpriced.leak_tokens, unpriced.unexplained_tokens, in_tokens=True),
        "No price is known for this traffic, so the loss is in tokens at the full input price.",
        *_estimate_note(unpriced),
    ]
    return Headline("loss", wording.loss(unpriced), LOST, " ".join(sentences))


def _split(named: float, unexplained: float, in_tokens: bool) -> str:
    fixable = wording.amount(None if in_tokens else named, named)
    if not unexplained:
        return "All of it has a named fix."
    if not named:
        return "None of it has a named fix: the log does not show the cause."
    if unexplained > named:
        return f"Only {fixable} has a named fix: the log does not show the cause of the rest."
    return f"{fixable} has a named fix, and the rest is unexplained."


def _no_loss(result: Result, incomplete: bool) -> Headline:
    totals = result.totals
    facts = counted(totals.requests, "request")
    if totals.input_cost_usd is not None:
        facts += f" cost {wording.estimated(totals, dollars(totals.input_cost_usd))} in input and"
    sentences = [
        f"{facts} read {wording.hit_rate(totals)} of {compact(totals.input_tokens)} tokens from the cache."
        if totals.hit_rate is not None
        else f"{facts} sent {compact(totals.input_tokens)} tokens; the log does not say how many were cached."
    ]
    if unpriced := totals.unpriced_requests:
        how_many = "any" if unpriced >= totals.requests else f"{unpriced:,}"
        sentences.append(f"No price is known for {how_many} of the requests.")
    sentences += _estimate_note(totals)
    if (unseen := result.coverage.unreplayed_requests) * 2 >= totals.requests:
        sentences.insert(
            0, f"The log lacks the full prompt of {counted(unseen, 'request')}, so a leak could hide there."
        )
        return Headline("unknown", "", "No leak is visible in this log", " ".join(sentences))
    if incomplete:
        return Headline("unknown", "", "No leak in the requests that arrived", " ".join(sentences))
    if totals.hit_rate is not None and totals.hit_rate < LOW_HIT_RATE:
        sentences.insert(1, "A low hit rate is no leak where prompts are new, short or rarely repeated.")
    return Headline("healthy", "", "No cache leaks found", " ".join(sentences))


def _estimate_note(totals: Figures) -> list[str]:
    if not wording.is_estimate(totals):
        return []
    share = totals.estimated_requests / totals.requests
    some = "" if share >= 1 else f" for {'most' if share > 0.5 else 'some'} of the requests"
    return [f"These are estimates: the log has no billed cache counts{some}."]


def alerts(result: Result) -> list[Alert]:
    """Reasons to think that the figures describe only part of the traffic."""
    found = []
    requests, coverage = result.totals.requests, result.coverage
    if requests and (usual := _usual_requests(result.trend)) >= DROP_LEAST_REQUESTS and requests < usual * DROP_SHARE:
        detail = (
            f"{counted(requests, 'request')} arrived where about {usual:,.0f} are usual. "
            "Logs may be missing, so a lower loss is not an improvement."
        )
        found.append(Alert(f"Request volume fell {percent(1 - requests / usual)}", detail))
    unread = []
    if coverage.rejected_records > (requests + coverage.rejected_records) * UNREADABLE_SHARE:
        unread.append(counted(coverage.rejected_records, "record"))
    if coverage.unreadable_files:
        unread.append(counted(coverage.unreadable_files, "file"))
    if unread:
        detail = f"{' and '.join(unread)} could not be read. The figures cover the rest."
        found.append(Alert(UNREAD_LOGS, detail))
    return found


def _usual_requests(trend: list[Night]) -> float:
    """The median of the last week, or the same day a week ago if that was quieter: a weekend is no outage."""
    earlier = [night for night in trend[:-1] if night.requests]
    if not earlier:
        return 0
    week_ago = trend[-1].start - timedelta(days=7)
    same_day = [night.requests for night in earlier if abs(night.start - week_ago) <= timedelta(hours=1)]
    return min([median(night.requests for night in earlier[-DROP_NIGHTS:]), *same_day])


def previous_night(result: Result) -> Night | None:
    """The latest earlier window that had traffic."""
    return next((night for night in reversed(result.trend[:-1]) if night.requests), None)


def direction(result: Result) -> str:
    """ "up from $3.10", "down from $9.00" or "steady"; empty where there is nothing to compare."""
    before, now = previous_night(result), wording.priced_loss(result.totals)
    if before is None or before.loss_usd is None or now is None:
        return ""
    if abs(now - before.loss_usd) <= max(before.loss_usd * STEADY_WITHIN, HALF_A_CENT):
        return "steady" if has_loss(result.totals) else ""
    return f"{'up' if now > before.loss_usd else 'down'} from {dollars(before.loss_usd)}"
