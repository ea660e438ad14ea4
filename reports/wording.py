"""How every output spells amounts, times and causes."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Protocol

from pipeline.result import Cause, CommonPrefix, Figures, Finding, Fixed
from pipeline.window import Window
from reports.escaping import LABEL_CHARS, label

UNKNOWN = "–"
UNEXPLAINED = "Unexplained misses"
HALF_A_CENT = 0.005

CAUSE_NAMES: dict[Cause, str] = {
    "timestamp": "Timestamp in the prefix",
    "random_id": "Random id in the prefix",
    "per_user_value": "Per-user value too early",
    "dynamic_content": "Changing text too early",
    "tool_order": "Tools change order",
    "list_order": "A list changes order",
    "tool_set": "Tools change mid-conversation",
    "key_order": "JSON keys change order",
    "whitespace": "White space differs",
    "role_mismatch": "A role changes",
    "history_rewrite": "History is rewritten",
    "no_breakpoint": "No cache marker",
    "misplaced_breakpoint": "Cache marker misplaced",
    "marker_dropped": "Cache markers are dropped",
    "setting_change": "A setting flips",
    "side_call": "Side call resends history",
    "routing": "Requests reach another cache",
    "expired": "Cache expires between uses",
    "overpaid_lifetime": "Lifetime longer than needed",
    "unread_writes": "Writes are never read",
    "fan_out": "Parallel requests each pay",
    "below_minimum": "Prefix just under the minimum",
}
_VARIETY_NAMES = {
    "slid": "History window slides",
    "pruned": "Old turns are pruned",
    "annotated": "Old turns are edited",
    "stripped": "Old turns are stripped",
}


def cause_name(finding: Finding | Fixed) -> str:
    return _VARIETY_NAMES.get(getattr(finding, "variety", ""), CAUSE_NAMES[finding.cause])


class Labelled(Protocol):
    @property
    def agent(self) -> str: ...
    @property
    def route(self) -> str: ...


def group_name(group: Labelled, limit: int = 2 * LABEL_CHARS) -> str:
    agent = label(group.agent, max(limit // 2, limit - len(group.route) - 3))
    agent += separator(group)
    return agent + label(group.route, limit - len(agent))


def separator(group: Labelled) -> str:
    return " " if group.route.startswith("/") else " · "


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unpriced"
    if 0 < usd < HALF_A_CENT:
        return "<$0.01"
    return f"${usd:,.2f}" if round(usd, 2) < 1000 else f"${usd:,.0f}"


def rough_dollars(usd: float) -> str:
    """Two significant digits, which is all that a projection deserves."""
    return f"${float(f'{usd:.2g}'):,.0f}" if usd >= 10 else dollars(usd)


def compact(number: float | None) -> str:
    """950, 1.2k, 48k, 3.4M."""
    if number is None:
        return UNKNOWN
    for unit, size in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            scaled = number / size
            return f"{scaled:.1f}{unit}" if scaled < 9.95 else f"{scaled:.0f}{unit}"
    return f"{number:.0f}"


def percent(share: float | None) -> str:
    """Never rounds a little down to none, or nearly all up to all."""
    if share is None:
        return UNKNOWN
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def amount(usd: float | None, tokens: float) -> str:
    """Money where there is a price, and otherwise tokens."""
    return f"{compact(tokens)} tokens" if usd is None else dollars(usd)


def priced_loss(figures: Figures) -> float | None:
    """The loss in dollars, or None if it falls on requests that have no price."""
    only_unpriced = figures.unpriced_requests and figures.loss_tokens > 0 and not figures.loss_usd
    return None if only_unpriced else figures.loss_usd


def loss(figures: Figures) -> str:
    if figures.input_tokens is None:
        return "unknown"
    return estimated(figures, amount(priced_loss(figures), figures.loss_tokens))


def estimated(figures: Figures, text: str) -> str:
    """Marks a figure that rests on the replay, not on the bill, for a tenth of its requests or more."""
    return f"≈{text}" if is_estimate(figures) and not text.startswith(("<", ">", UNKNOWN, "$0.00", "0 ")) else text


def is_estimate(figures: Figures) -> bool:
    return figures.estimated_requests * 10 >= figures.requests > 0


def hit_rate(figures: Figures) -> str:
    return estimated(figures, percent(figures.hit_rate))


def confidence(finding: Finding) -> str:
    return "confirmed by the bill" if finding.confidence == "confirmed" else "predicted"


def prefix_length(prefix: CommonPrefix) -> str:
    if prefix.tokens:
        return f"{compact(prefix.tokens)} token{'s' * (prefix.tokens > 1)}"
    return "none" if prefix.path else "unknown"  # with no prompt to compare, it has no end either


def place(found: Finding | CommonPrefix) -> str:
    """Where in the request, with the path between backticks."""
    if not found.path:
        return ""
    path = label(found.path).replace("`", "'")
    return f"`{path}`" if found.offset is None else f"`{path}`, character {found.offset:,}"


def zone_of(window: Window) -> tzinfo:
    return (window.start.tzinfo if window.start else None) or UTC


def day(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b}"


def day_and_time(moment: datetime, zone: tzinfo) -> str:
    return f"{day(moment, zone)} {moment.astimezone(zone):%H:%M}"


def span(window: Window) -> timedelta | None:
    return window.end - window.start if window.start and window.end else None


def period(window: Window, brief: bool = False) -> str:
    """ "Sat 2 Jan 2027 (UTC)" for a whole day, and both ends for anything else."""
    if window.start is None or window.end is None:
        return "all stored requests"
    zone = zone_of(window)
    start, end = window.start.astimezone(zone), window.end.astimezone(zone)
    whole_days = start.time() == end.time() == time() and start < end
    last = end - timedelta(days=1) if whole_days else end
    one_day = start.date() == last.date()
    if brief:
        return day(start, zone) if one_day else f"{day(start, zone)} to {day(last, zone)}"
    first, final = f"{start:%a} {day(start, zone)}", f"{last:%a} {day(last, zone)} {last.year}"
    if start.year != last.year:
        first += f" {start.year}"
    if whole_days:
        return f"{final} ({start:%Z})" if one_day else f"{first} to {final} ({start:%Z})"
    if one_day:
        times = dict.fromkeys((f"{start:%H:%M}", f"{end:%H:%M}"))
        return f"{final}, {' to '.join(times)} {end:%Z}"
    return f"{first}, {start:%H:%M} to {final}, {end:%H:%M %Z}"
