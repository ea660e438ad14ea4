"""What every output lists after the headline: what changed, and the ranking."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from pipeline.result import Figures, Finding, Fixed, Group, Result, Status, add_up
from reports import wording
from reports.escaping import label
from reports.headline import has_loss, is_mostly_unexplained, previous_night
from reports.wording import UNEXPLAINED, counted, dollars

LEAST_DUE_BEFORE_ONSET = 8  # requests that the finding would have struck, had it been there all along
LEAST_ROWS = 5  # groups without a loss fill a ranking up to this


@dataclass(frozen=True)
class Change:
    status: Status | Literal["fixed"]
    agent: str
    route: str
    cause: str
    amount: str
    before: str
    onset: str = ""

    @property
    def money(self) -> str:
        return f"({', '.join(known)})" if (known := [text for text in (self.amount, self.before) if text]) else ""


@dataclass(frozen=True)
class Ranking:
    """The top groups and one row for all the others, so that the column adds up."""

    in_tokens: bool
    rows: list[Group]
    others: list[Group]
    rest: Figures
    total: Figures

    @property
    def title(self) -> str:
        if self.in_tokens:
            return "Groups with no known price"
        return "Where the money goes" if has_loss(self.total) else "The largest groups" if self.others else "Groups"

    @property
    def rest_name(self) -> str:
        leaking = sum(map(has_loss, self.others))
        name = counted(len(self.others), "other group")
        if leaking:
            return f"{name}, {leaking:,} with a loss"
        return f"{name}, no notable loss" if self.size(self.rest) else f"{name}, no loss found"

    def size(self, figures: Figures) -> float:
        return figures.loss_tokens if self.in_tokens else figures.loss_usd or 0.0

    def loss(self, figures: Figures) -> str:
        if figures.input_tokens is None:
            return "unknown"
        return wording.estimated(
            figures, wording.amount(None if self.in_tokens else self.size(figures), self.size(figures))
        )


def rankings(result: Result, limit: int) -> list[Ranking]:
    """Groups with a price in dollars, then those without in tokens. The second is kept short beside the first."""
    priced = [group for group in result.groups if wording.priced_loss(group) is not None]
    unpriced = [group for group in result.groups if wording.priced_loss(group) is None]
    priced.sort(key=lambda group: (-(group.loss_usd or 0.0), -(group.input_cost_usd or 0.0)))
    unpriced.sort(key=lambda group: (-group.loss_tokens, -(group.input_tokens or 0)))
    tables = [(priced, False, limit), (unpriced, True, min(limit, LEAST_ROWS) if priced else limit)]
    return [_ranking(*table) for table in tables if table[0]]


def _ranking(groups: list[Group], in_tokens: bool, limit: int) -> Ranking:
    shown = min(max(sum(map(has_loss, groups[:limit])), LEAST_ROWS), limit)
    if len(groups) == shown + 1:  # a remainder of one would take the same room
        shown += 1
    rest = add_up(groups[shown:])
    return Ranking(in_tokens, groups[:shown], groups[shown:], rest, add_up([*groups[:shown], rest]))


def main_cause(group: Group) -> str:
    if group.input_tokens is None:
        return "Log too poor to tell"
    if not has_loss(group):
        return ""
    names = [wording.cause_name(finding) + (" (muted)" if finding.muted_reason else "") for finding in group.findings]
    if not names or is_mostly_unexplained(group):
        names.insert(0, UNEXPLAINED)
    return names[0] if len(names) == 1 else f"{names[0]}, +{len(names) - 1} more"


def hit_rate_after(group: Group) -> float | None:
    """With every named fix."""
    return max(group.findings, key=lambda finding: finding.step).hit_rate_after if group.findings else None


class CauseTotal(NamedTuple):
    name: str
    groups: int
    usd: float


def by_cause(result: Result) -> list[CauseTotal]:
    """The priced loss, for when the groups are too many to read."""
    usd: dict[str, float] = defaultdict(float)
    groups: Counter[str] = Counter()
    for group in result.groups:
        losses = [(wording.cause_name(finding), finding.saving_usd) for finding in group.findings]
        losses.append((UNEXPLAINED, group.unexplained_usd))
        groups.update({name for name, loss in losses if loss})
        for name, loss in losses:
            usd[name] += loss or 0.0
    return sorted((CauseTotal(name, count, usd[name]) for name, count in groups.items()), key=lambda row: -row.usd)


def saving(group: Group, finding: Finding) -> str:
    return wording.estimated(group, wording.amount(finding.saving_usd, finding.saving_tokens))


def onset(group: Group, finding: Finding, result: Result) -> str:
    """When the finding began, if the group was running well before it; a first miss alone is no onset."""
    began = finding.first_seen
    if began is None:
        return ""
    before = sum(this.requests for this, following in pairwise(group.timeline) if following.start <= began)
    due_before = before * finding.requests / max(group.requests - before, 1)
    if due_before < LEAST_DUE_BEFORE_ONSET and not (finding.release and before):
        return ""
    text = f"Began {wording.day_and_time(began, wording.zone_of(result.window))}"
    return f"{text}, with release {label(finding.release, 40)}" if finding.release else text


def needed_with(group: Group, finding: Finding) -> str:
    """The other findings without whose fix this one saves nothing."""
    names = (wording.cause_name(other) for other in group.findings if other.id in finding.needs)
    return "; ".join(dict.fromkeys(names))


def unmuted(result: Result, statuses: Sequence[Status]) -> Iterator[tuple[Group, Finding]]:
    """The findings with these statuses, in the order of `statuses` and then by size."""
    for status in statuses:
        found = [(g, f) for g in result.groups for f in g.findings if f.status == status and not f.muted_reason]
        yield from sorted(found, key=lambda pair: (-(pair[1].saving_usd or 0.0), -pair[1].saving_tokens))


@dataclass(frozen=True)
class Changes:
    since: str
    counts: dict[str, int]  # by status, without the zeros
    listed: list[Change]

    @property
    def tally(self) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in self.counts.items())

    @property
    def unlisted(self) -> int:
        return sum(self.counts.values()) - len(self.listed)


def changes(result: Result, limit: int) -> Changes | None:
    """Up to `limit` of each kind. None on a first night, when calling everything new would be no news."""
    before = previous_night(result)
    if before is None or not result.totals.requests:
        return None
    counts, listed = {}, []
    for status in ("new", "worse", "better"):
        found = list(unmuted(result, [status]))
        counts[status] = len(found)
        for group, finding in found[:limit]:
            cause, amount = wording.cause_name(finding), saving(group, finding)
            began = onset(group, finding, result) if finding.status == "new" else ""
            listed.append(Change(finding.status, group.agent, group.route, cause, amount, _was(finding), began))
    counts["fixed"] = len(result.fixed)
    for fixed in result.fixed[:limit]:
        listed.append(Change("fixed", fixed.agent, fixed.route, wording.cause_name(fixed), "", _was(fixed)))
    hourly = before.start.date() == result.trend[-1].start.date()
    since = (wording.day_and_time if hourly else wording.day)(before.start, wording.zone_of(result.window))
    return Changes(since, {status: count for status, count in counts.items() if count}, listed)


def _was(finding: Finding | Fixed) -> str:
    return "" if finding.previous_saving_usd is None else f"was {dollars(finding.previous_saving_usd)}"
