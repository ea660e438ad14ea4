"""What the figures rest on, and what they leave out."""

from collections import defaultdict
from collections.abc import Sequence

from pipeline.result import Agreement, Group, Problem, Result, Spend, total
from reports.escaping import label
from reports.quantities import counted
from reports.wording import group_name, percent

SOURCE_CHARS = 120
MOST_NOTES = 4
NAMED_MODELS = 3


def in_brief(result: Result) -> str:
    """One paragraph, for the outputs that have no room for tables."""
    size = f"{counted(result.totals.requests, 'request')} in {counted(len(result.groups), 'group')}"
    prices = f" Prices: {label(result.price_data, 200)}." if result.price_data else ""
    return f"{'. '.join([size, *coverage_facts(result)])}. {agreement_line(result)}{prices}"


def coverage_facts(result: Result) -> list[str]:
    """One line for each way in which the figures fall short of all the traffic; nothing for a whole, clean log."""
    coverage, totals = result.coverage, result.totals
    models = f" (model {names})" if (names := unpriced_models(result)) else ""
    facts = (
        (coverage.rejected_records, "record", "could not be read"),
        (coverage.unreadable_files, "file", "could not be read in full"),
        (totals.unpriced_requests, "request", f"had no known price{models}: set [[prices]] to count them in dollars"),
        (totals.estimated_requests, "request", "had no billed cache counts: estimated by the replay"),
        (coverage.impossible_usage, "request", "had token counts that contradict each other: counts set aside"),
        (coverage.unreplayed_requests, "request", "lacked the full prompt: no cause can be named"),
        (coverage.untimed_requests, "request", "had no time: expiry cannot be judged"),
        (sum(group.sampled for group in result.groups), "group", "had more hits than the log explains: likely sampled"),
        (coverage.failed_requests, "call", "failed: left out"),
        (coverage.duplicate_records, "record", "repeated a call: counted once"),
        (coverage.late_records, "record", "arrived late: that day is analysed again"),
    )
    filters = (
        ("Only traffic that matches {} is counted", result.include),
        ("Traffic that matches {} is left out", result.exclude),
    )
    return [
        *(text.format(label(" or ".join(patterns), SOURCE_CHARS)) for text, patterns in filters if patterns),
        *(f"{counted(count, noun)} {fact}" for count, noun, fact in facts if count),
    ]


def capture_advice(result: Result, limit: int) -> list[str]:
    return [f"To capture more: {advice}" for advice in result.coverage.advice[:limit]]


def unpriced_models(result: Result) -> str:
    """The busiest few."""
    unpriced = sorted((spend for spend in result.spend if spend.input_cost_usd is None), key=lambda s: -s.requests)
    models = list(dict.fromkeys(spend.model for spend in unpriced))
    return ", ".join(label(model, 40) for model in models[:NAMED_MODELS]) + (", …" if models[NAMED_MODELS:] else "")


def problem_line(problem: Problem) -> str:
    line = "" if problem.line is None else f":{problem.line}"
    return f"{label(problem.source, SOURCE_CHARS)}{line}: {label(problem.cause, 3 * SOURCE_CHARS)}"


def agreement_shares(agreement: Agreement) -> tuple[float, float, float]:
    """Matched, billed more and billed less."""
    requests = max(agreement.requests, 1)
    return agreement.matched / requests, agreement.billed_more / requests, agreement.billed_less / requests


def agreement_line(result: Result) -> str:
    compared = [agreement for agreement in result.agreement if agreement.requests]
    if not compared:
        return "The replay could not be checked against a bill: no request has both its prompt and billed cache counts."
    compared.sort(key=lambda agreement: -agreement.requests)
    rates = ", ".join(f"{label(one.provider)} {percent(agreement_shares(one)[0])}" for one in compared[:6])
    return f"Requests on which the replay matched the bill: {rates}."


def notes_without_a_card(result: Result, carded: Sequence[Group]) -> list[tuple[str, str]]:
    """The commonest caveats of the groups that have no card to carry them, each with whom it concerns."""
    shown = {(group.agent, group.route) for group in carded}
    noted: dict[str, list[Group]] = defaultdict(list)
    for group in result.groups:
        for note in () if (group.agent, group.route) in shown else group.notes:
            noted[note].append(group)
    commonest = sorted(noted.items(), key=lambda item: -len(item[1]))[:MOST_NOTES]
    return [
        (note, counted(len(groups), "group") if groups[1:] else group_name(groups[0])) for note, groups in commonest
    ]


def spend_rows(result: Result, limit: int) -> list[Spend]:
    """The dearest models, the rest as one, and a total."""
    models = sorted(result.spend, key=lambda spend: (-(spend.input_cost_usd or 0.0), -spend.requests))
    rows = models
    if len(models) > limit + 1:
        rows = [*models[:limit], _combined(f"{len(models) - limit:,} other models", models[limit:])]
    return [*rows, _combined("Total", models)] if models[1:] else rows


def _combined(name: str, models: Sequence[Spend]) -> Spend:
    return Spend(
        provider="",
        model=name,
        requests=sum(spend.requests for spend in models),
        input_tokens=total(spend.input_tokens for spend in models),
        cached_tokens=total(spend.cached_tokens for spend in models),
        written_tokens=total(spend.written_tokens for spend in models),
        output_tokens=total(spend.output_tokens for spend in models),
        input_cost_usd=total(spend.input_cost_usd for spend in models),
        output_cost_usd=total(spend.output_cost_usd for spend in models),
        estimated_requests=sum(spend.estimated_requests for spend in models),
    )
