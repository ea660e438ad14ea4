"""What to do next, in order of money."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.result import Finding, Group, Piece, Result, total
from reports import wording
from reports.headline import has_loss, is_mostly_unexplained
from reports.quantities import counted
from reports.wording import UNEXPLAINED

UNEXPLAINED_ADVICE = (
    "Check that the log holds each request exactly as it was sent, "
    "and that requests reach the same account, region and upstream."
)


class Step(NamedTuple):
    """One fix, or several that pay only together. Without findings, a group's unexplained misses."""

    group: Group
    findings: Sequence[Finding]
    usd: float | None
    tokens: float

    @property
    def size(self) -> tuple[float, float]:
        return self.usd or 0.0, self.tokens

    @property
    def name(self) -> str:
        return " + ".join(dict.fromkeys(map(wording.cause_name, self.findings))) or UNEXPLAINED

    @property
    def amount(self) -> str:
        return wording.estimated(self.group, wording.amount(self.usd, self.tokens))

    @property
    def hit_rate_after(self) -> float | None:
        return max((f.hit_rate_after for f in self.findings if f.hit_rate_after is not None), default=None)

    @property
    def problem(self) -> str:
        if self.findings:
            return " ".join(dict.fromkeys(finding.title for finding in self.findings))
        struck = self.group.unexplained_requests
        who = f"{struck:,} of {counted(self.group.requests, 'request')}" if struck else "Requests"
        return f"{who} missed the cache for no reason that the log shows."

    @property
    def advice(self) -> str:
        if not self.findings:
            return self.group.unexplained_pattern or UNEXPLAINED_ADVICE
        fixes = list(dict.fromkeys(finding.fix for finding in self.findings))
        return " ".join(
            ["Do both: neither pays alone." if len(fixes) == 2 else "These pay only together.", *fixes]
            if fixes[1:]
            else fixes
        )

    @property
    def excerpt(self) -> list[Piece]:
        """The text around the fault, where the report may quote some: it is what a reader searches the code for."""
        templates = (finding.template for finding in self.findings)
        return next((pieces for pieces in templates if any(piece.kind == "quote" for piece in pieces)), [])

    @property
    def risk(self) -> str:
        return " ".join(dict.fromkeys(finding.risk for finding in self.findings if finding.risk))


class Action(NamedTuple):
    step: Step
    elsewhere: str  # a sentence on the other groups that need the same

    @property
    def facts(self) -> str:
        """Where the fault is, and how sure that is."""
        findings = self.step.findings
        places = " and ".join(dict.fromkeys(filter(None, map(wording.place, findings))))
        # The least sure of the findings speaks for the step.
        sureness = sorted(wording.confidence(finding).capitalize() for finding in findings)[-1:]
        return " ".join(filter(None, (places and f"At {places}.", *(f"{word}." for word in sureness))))

    @property
    def text(self) -> str:
        step = self.step
        risk = step.risk and f"Risk: {step.risk}"
        return " ".join(filter(None, (step.problem, self.facts, self.elsewhere, step.advice, risk)))


def steps(group: Group) -> list[Step]:
    """In the order in which the fixes were replayed."""
    bundles: dict[frozenset[str], list[Finding]] = defaultdict(list)
    for finding in sorted(group.findings, key=lambda finding: finding.step):
        bundles[frozenset((finding.id, *finding.needs))].append(finding)
    return [
        Step(group, bundle, total(f.saving_usd for f in bundle), sum(f.saving_tokens for f in bundle))
        for bundle in bundles.values()
    ]


def unexplained(group: Group) -> Step:
    return Step(
        group, (), None if wording.priced_loss(group) is None else group.unexplained_usd, group.unexplained_tokens
    )


def next_actions(result: Result, limit: int) -> list[Action]:
    """Each cause once, where it costs most.

    The largest single step leads, or unexplained misses when they are most of the loss. The other causes follow by
    what they lose in all groups, so that one spread thinly over many is not missed.
    """
    by_cause: dict[str, list[Step]] = defaultdict(list)
    for group in filter(has_loss, result.groups):
        open_steps = [step for step in steps(group) if not all(finding.muted_reason for finding in step.findings)]
        for step in [*open_steps, unexplained(group)] if is_mostly_unexplained(group) else open_steps:
            by_cause[step.name].append(step)
    largest = {name: max(alike, key=lambda step: step.size) for name, alike in by_cause.items()}
    if is_mostly_unexplained(result.totals) and UNEXPLAINED in largest:
        leading: str | None = UNEXPLAINED
    else:
        leading = max(largest, key=lambda name: largest[name].size, default=None)

    def rank(name: str) -> tuple[bool, float, float]:
        alike = by_cause[name]
        return name == leading, sum(step.usd or 0.0 for step in alike), sum(step.tokens for step in alike)

    names = sorted(largest, key=rank, reverse=True)[:limit]
    return [Action(largest[name], _elsewhere(largest[name], by_cause[name])) for name in names]


def _elsewhere(step: Step, alike: Sequence[Step]) -> str:
    others = [other for other in alike if other.group is not step.group and (other.usd is None) == (step.usd is None)]
    if not others:
        return ""
    amount = wording.amount(total(other.usd for other in others), sum(other.tokens for other in others))
    groups = len({id(other.group) for other in others})
    subject = "The same cause loses" if step.findings else "Such misses lose"
    return f"{subject} {wording.estimated(step.group, amount)} more in {counted(groups, 'other group')}."
