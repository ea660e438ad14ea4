"""Sets a result beside earlier ones: what is new, worse, better and fixed, the trend, and what fixes have recovered.

Findings are compared by what they lose for each request of their group, so that a change of volume is no news.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from typing import Annotated, NamedTuple

import msgspec
from msgspec.structs import replace

from pipeline.result import Cause, Figures, Finding, Fixed, Group, Night, Result, Status, add_up

TREND_DAYS = 30
TREND_AGENTS = 500
LENGTH_TOLERANCE = 0.1  # a day has 23 or 25 hours when the clocks change
LEAST_CHANGE = 1.3
NOISE_DEVIATIONS = 2.5
# A finding needs about five requests to be reported. Where twelve are due, fewer than five come on one night in 130.
ENOUGH_REQUESTS, SURELY_ENOUGH_REQUESTS = 5, 12
SLIGHT_SHARE = 0.05  # of a group's tokens; a smaller finding can dip out of sight for a night

GroupKey = tuple[str, str]


class Mute(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Silences the findings that match all that it names, up to and including the day `until`."""

    id: str | None = None
    agent: str | None = None
    route: str | None = None
    cause: Cause | None = None
    reason: Annotated[str, msgspec.Meta(min_length=1)]
    until: date

    def __post_init__(self) -> None:
        if not (self.id or self.agent or self.route or self.cause):
            raise ValueError("a mute needs a finding's id, or an agent, a route or a cause")

    def covers(self, group: Group, finding: Finding, day: date) -> bool:
        labels = ((group.agent, self.agent), (group.route, self.route))
        return (
            day <= self.until
            and self.id in (None, finding.id)
            and self.cause in (None, finding.cause)
            and all(wanted in (None, label) or fnmatchcase(label, wanted or "") for label, wanted in labels)
        )


class Sighting(NamedTuple):
    """A finding as it was last seen."""

    group: Group
    finding: Finding

    @property
    def key(self) -> GroupKey:
        return self.group.agent, self.group.route

    @property
    def is_slight(self) -> bool:
        return _share(self.finding.saving_tokens, self.group) < SLIGHT_SHARE

    def per_request(self, amount: float | None) -> float:
        return (amount or 0.0) / max(self.group.requests, 1)


class Ledger:
    """The findings that are still open and those that were fixed, carried through the nights in order."""

    def __init__(self) -> None:
        self.open: dict[str, Sighting] = {}
        self.fixed: dict[str, Sighting] = {}
        self._absences: Counter[str] = Counter()

    def enter(self, groups: Sequence[Group]) -> tuple[list[Sighting], dict[str, float]]:
        """Takes in a night, and gives what it fixed and the dollars that all fixes saved each agent in it."""
        tonight = {(group.agent, group.route): group for group in groups}
        seen = {finding.id: Sighting(group, finding) for group in groups for finding in group.findings}
        gone = []
        for finding_id, last in self.open.items():
            if finding_id not in seen and (group := tonight.get(last.key)):
                self._absences[finding_id] += 1
                if _is_fixed(last, group, self._absences[finding_id]):
                    gone.append(last)
        for last in gone:
            self.fixed[last.finding.id] = self.open.pop(last.finding.id)
        for finding_id in seen:
            self.fixed.pop(finding_id, None)
            self._absences.pop(finding_id, None)
        self.open.update(seen)
        return gone, self._recovered(tonight)

    def _recovered(self, tonight: Mapping[GroupKey, Group]) -> dict[str, float]:
        by_group: dict[GroupKey, list[Sighting]] = defaultdict(list)
        for last in self.fixed.values():
            by_group[last.key].append(last)
        recovered: dict[str, float] = defaultdict(float)
        for key in filter(tonight.__contains__, by_group):
            group, fixes = tonight[key], by_group[key]
            saved = sum(last.per_request(last.finding.saving_usd) for last in fixes) * group.requests
            # A fix recovers nothing where another fault has taken its place.
            lost_before = max(last.per_request(last.group.loss_usd) for last in fixes) * group.requests
            recovered[group.agent] += max(min(saved, lost_before - (group.loss_usd or 0.0)), 0.0)
        return recovered


class Trends:
    """A point a night for all traffic, and for each of the largest agents, whose recipients see no other."""

    def __init__(self, latest: Result) -> None:
        self.overall: list[Night] = []
        self.by_agent: dict[str, list[Night]] = {}
        self._follow(latest.groups)

    def enter(self, night: Result, recovered: Mapping[str, float]) -> None:
        if (start := night.window.start) is None:
            return
        self._follow(night.groups)
        self.overall.append(_point(start, night.totals, sum(recovered.values())))
        groups: dict[str, list[Group]] = defaultdict(list)
        for group in night.groups:
            groups[group.agent].append(group)
        for agent, points in self.by_agent.items():
            points.append(_point(start, add_up(groups[agent]), recovered.get(agent, 0.0)))

    def _follow(self, groups: Sequence[Group]) -> None:
        sizes: Counter[str] = Counter()
        for group in groups:
            if group.agent not in self.by_agent:
                sizes[group.agent] += group.input_tokens or 0
        for agent, _ in sizes.most_common(TREND_AGENTS - len(self.by_agent)):
            self.by_agent[agent] = [_point(night.start, Figures(), 0.0) for night in self.overall]


def compare_with_history(result: Result, earlier: Iterable[Result], mutes: Sequence[Mute] = ()) -> Result:
    """`earlier` is read once, earliest first; its results of this length from the last 30 days are used."""
    ledger, trends = Ledger(), Trends(result)
    last_night = set[str]()
    for night in _comparable(result, earlier):
        _, recovered = ledger.enter(night.groups)
        # A finding is the same under any filter, but the totals of other traffic would make a false rise or fall.
        if (set(night.include), set(night.exclude)) == (set(result.include), set(result.exclude)):
            trends.enter(night, recovered)
            last_night = _finding_ids(night) if night.groups else last_night
    groups = [_with_statuses(group, ledger.open) if group.findings else group for group in result.groups]
    gone, recovered = ledger.enter(result.groups)
    trends.enter(result, recovered)
    missing = last_night - _finding_ids(result)
    unseen = [last for finding_id, last in ledger.open.items() if finding_id in missing and not last.is_slight]
    compared = replace(
        result,
        groups=groups,
        fixed=_listed(gone),
        unseen=_listed(unseen),
        trend=trends.overall,
        agent_trends=trends.by_agent,
        recovered_usd=sum(night.recovered_usd for night in trends.overall) or None,
    )
    return with_mutes(compared, mutes)


def with_mutes(result: Result, mutes: Sequence[Mute]) -> Result:
    """These mutes replace any that a stored result was made under."""
    day = _last_day(result)

    def marked(group: Group, finding: Finding) -> Finding:
        mute = next((mute for mute in mutes if mute.covers(group, finding, day)), None)
        return replace(finding, muted_reason=mute.reason if mute else None, muted_until=mute.until if mute else None)

    groups = [replace(g, findings=[marked(g, f) for f in g.findings]) if g.findings else g for g in result.groups]
    return replace(result, groups=groups)


def _finding_ids(result: Result) -> set[str]:
    return {finding.id for group in result.groups for finding in group.findings}


def _listed(gone: Iterable[Sighting]) -> list[Fixed]:
    return [
        Fixed(id=f.id, agent=g.agent, route=g.route, cause=f.cause, previous_saving_usd=f.saving_usd)
        for g, f in sorted(gone, key=lambda last: (-(last.finding.saving_usd or 0.0), last.finding.id))
    ]


def _last_day(result: Result) -> date:
    """Half a day back from the end is the same date in whichever zone the window is a day."""
    end = result.window.end or datetime.now(UTC)
    return max(end - timedelta(hours=12), result.window.start or end).date()


def _comparable(result: Result, earlier: Iterable[Result]) -> Iterator[Result]:
    start, end = result.window.start, result.window.end
    if start is None or end is None:
        return
    length = end - start
    reached = start - max(timedelta(days=TREND_DAYS), length * 2)
    for other in earlier:
        other_start, other_end = other.window.start, other.window.end
        if not (other_start and other_end and reached < other_start < start):
            continue
        if abs(other_end - other_start - length) <= length * LENGTH_TOLERANCE:
            reached = other_start
            yield other


def _with_statuses(group: Group, known: Mapping[str, Sighting]) -> Group:
    findings = []
    for finding in group.findings:
        last = known.get(finding.id)
        findings.append(
            replace(
                finding,
                status=_status(last, Sighting(group, finding)) if last else "new",
                previous_saving_usd=last.finding.saving_usd if last else None,
            )
        )
    return replace(group, findings=findings)


def _status(last: Sighting, now: Sighting) -> Status:
    before, after = (seen.per_request(seen.finding.saving_tokens) for seen in (last, now))
    if min(before, after) <= 0:
        return "ongoing"
    change = math.log(after / before)
    if abs(change) <= max(math.log(LEAST_CHANGE), NOISE_DEVIATIONS * math.sqrt(_variance(last) + _variance(now))):
        return "ongoing"
    return "worse" if change > 0 else "better"


def _variance(seen: Sighting) -> float:
    """Relative variance of a finding's loss: which requests it strikes is chance, and so is their size."""
    struck = max(seen.finding.requests, 1)
    size_variance = 0.5
    return (max(1 - seen.per_request(struck), 0.0) + size_variance) / struck


def _is_fixed(last: Sighting, now: Group, absences: int) -> bool:
    """Absence is not enough: the traffic must have been able to show the finding."""
    before = last.group
    share = _share(last.finding.saving_tokens, before)
    if _share(now.unexplained_tokens, now) - _share(before.unexplained_tokens, before) > share / 2:
        return False  # the money is still lost, and only its cause is out of sight
    if last.is_slight and absences < 2:
        return False
    due = last.per_request(last.finding.requests) * now.requests
    poorer_log = len(now.notes) > len(before.notes) or now.sampled > before.sampled
    if due >= SURELY_ENOUGH_REQUESTS and not poorer_log:
        return True
    hit_rate_rose = (now.hit_rate or 0.0) - (before.hit_rate or 0.0) > min(share, 1.0) / 2
    return hit_rate_rose and due >= min(ENOUGH_REQUESTS, last.finding.requests) * 0.8


def _share(tokens: float, group: Group) -> float:
    return tokens / max(group.input_tokens or 0, 1)


def _point(start: datetime, figures: Figures, recovered_usd: float) -> Night:
    return Night(
        start=start,
        requests=figures.requests,
        input_cost_usd=figures.input_cost_usd,
        loss_usd=figures.loss_usd,
        hit_rate=figures.hit_rate,
        input_tokens=figures.input_tokens,
        unexplained_usd=figures.unexplained_usd or 0.0,
        recovered_usd=recovered_usd,
    )
