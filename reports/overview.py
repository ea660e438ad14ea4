"""What every output lists after the headline: what changed, and the ranking."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from pipeline.result import Figures, Finding, Fixed, Group, Result, Status, add_up
from reports import wording
from reports.escaping import label
from reports.headline import has_loss, is_mostly_unexplained, previous_night
from reports.quantities import counted
from reports.wording import UNEXPLAINED, dollars

LEAST_DUE_BEFORE_ONSET = 8  # requests that the finding would have struck, had it been there all along
LEAST_ROWS = 5  # groups without a loss fill a ranking up to this


class Change(NamedTuple):
    status: Status | Literal["fixed", "unseen"]
    agent: str
    route: str
    cause: str
    amount: str
    before: str
    note: str = ""

    @property
    def text(self) -> str:
        money = ", ".join(filter(None, (self.amount, self.before)))
        return f"{self.cause}{f' ({money})' if money else ''}{f'. {self.note}' if self.note else ''}"


class Ranking(NamedTuple):
    """The top groups and one row for all the others, so that the column adds up. With no loss, it ranks by spend."""

    in_tokens: bool
    leaking: bool
    rows: list[Group]
    others: list[Group]
    rest: Figures
    rest_name: str
    total: Figures

    @property
    def title(self) -> str:
        if self.in_tokens:
            return "Groups with no known price"
        return "Where the money goes" if self.leaking else "The largest groups" if self.others else "Groups"

    @property
    def amount_heading(self) -> str:
        return "Loss" if self.leaking else "Input tokens" if self.in_tokens else "Input spend"

    @property
    def remark_heading(self) -> str:
        return "Main cause" if self.leaking else "Traffic"

    def size(self, figures: Figures) -> float:
        return _loss(figures, self.in_tokens) if self.leaking else _spend(figures, self.in_tokens)

    def amount(self, figures: Figures) -> str:
        if figures.input_tokens is None:
            return "unknown"
        size = self.size(figures)
        return wording.estimated(figures, wording.amount(None if self.in_tokens else size, size))

    def remark(self, group: Group) -> str:
        return main_cause(group) or ("" if self.leaking else counted(group.requests, "request"))


def rankings(result: Result, limit: int) -> list[Ranking]:
    """Groups with a price in dollars, then those without in tokens. The second is kept short beside the first."""
    priced: list[Group] = []
    unpriced: list[Group] = []
    for group in result.groups:
        (unpriced if wording.priced_loss(group) is None else priced).append(group)
    tables = [(priced, False, limit), (unpriced, True, min(limit, LEAST_ROWS) if priced else limit)]
    return [_ranking(*table) for table in tables if table[0]]


def _ranking(groups: list[Group], in_tokens: bool, limit: int) -> Ranking:
    groups.sort(key=lambda group: (-_loss(group, in_tokens), -_spend(group, in_tokens)))
    shown = min(max(sum(map(has_loss, groups[:limit])), LEAST_ROWS), limit)
    if len(groups) == shown + 1:  # a remainder of one would take the same room
        shown += 1
    rest = add_up(groups[shown:])
    total = add_up([*groups[:shown], rest])
    name = counted(len(groups[shown:]), "other group")
    if not has_loss(total):
        groups.sort(key=lambda group: -_spend(group, in_tokens))
        rest = add_up(groups[shown:])
    elif leaking := sum(map(has_loss, groups[shown:])):
        name += f", {leaking:,} with a loss"
    else:
        name += ", no notable loss" if _loss(rest, in_tokens) else ", no loss found"
    return Ranking(in_tokens, has_loss(total), groups[:shown], groups[shown:], rest, name, total)


def _loss(figures: Figures, in_tokens: bool) -> float:
    return figures.loss_tokens if in_tokens else figures.loss_usd or 0.0


def _spend(figures: Figures, in_tokens: bool) -> float:
    return (figures.input_tokens if in_tokens else figures.input_cost_usd) or 0.0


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
    for group in (group for group in result.groups if group.loss_usd):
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


class Changes(NamedTuple):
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
    counts["unseen"] = len(result.unseen)
    running = {(group.agent, group.route) for group in result.groups} if result.unseen else set()
    for gone in result.unseen[:limit]:
        why = "Too early to call it fixed" if (gone.agent, gone.route) in running else "No traffic, so not fixed"
        listed.append(Change("unseen", gone.agent, gone.route, wording.cause_name(gone), "", _was(gone), why))
    hourly = before.start.date() == result.trend[-1].start.date()
    since = (wording.day_and_time if hourly else wording.day)(before.start, wording.zone_of(result.window))
    return Changes(since, {status: count for status, count in counts.items() if count}, listed)


def _was(finding: Finding | Fixed) -> str:
    return "" if finding.previous_saving_usd is None else f"was {dollars(finding.previous_saving_usd)}"
