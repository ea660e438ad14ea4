"""Finds the fixes that pay for one group: apply one, replay, and look again, so that hidden faults appear in turn."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from pipeline.analysis.traffic import Traffic
from pipeline.analysis.trials import Search, Trial
from pipeline.causes import markers
from pipeline.causes.fix import Fix, Scene
from pipeline.causes.registry import DETECTORS

# A finding needs evidence: this many affected requests, or this much money.
EVIDENCE_REQUESTS, EVIDENCE_USD = 5, 1.0
# It must also matter: this share of the group's cost, or this much money.
_MATERIAL_SHARE, _MATERIAL_USD = 0.01, 10.0
AFFECTED_SHARE = 0.02  # of a request's own cost
_MOST_ROUNDS, _MOST_PENDING = 12, 6
_AS_GOOD = 0.9
WAGERS = ("expired", "overpaid_lifetime", "unread_writes")  # fixes that gain on some requests and lose on others


@dataclass(eq=False)
class State:
    """The traffic after some fixes, and how it fares."""

    scene: Scene
    trial: Trial
    fix: Fix | None = None  # the one that led here
    _proposed: list[Fix] = field(default_factory=list)
    _detecting: Iterator[Fix] | None = None
    _next: dict[Hashable, "State"] = field(default_factory=dict)

    def proposal(self, unless: set[Hashable]) -> Fix | None:
        """The first fix that a detector proposes. Detectors run only as far as needed, and once."""
        scene = self.scene  # a generator that held `self` would be a cycle, and keep the arrays alive
        self._detecting = self._detecting or chain.from_iterable(detect(scene) for detect in DETECTORS)
        while (fix := next((fix for fix in self._proposed if fix.key not in unless), None)) is None:
            if (more := next(self._detecting, None)) is None:
                return None
            self._proposed.append(more)
        return fix

    def after(self, fix: Fix) -> Search["State"]:
        if (fix.key, fix.fix) not in self._next:
            traffic = fix.rewrite()
            self._next[fix.key, fix.fix] = State(replace(self.scene, traffic=traffic), (yield traffic), fix)
        return self._next[fix.key, fix.fix]


@dataclass(frozen=True)
class Gain:
    """Fixes that pay only together, or one that pays alone."""

    before: State
    steps: list[State]


@dataclass(frozen=True)
class Searcher:
    cost: float  # of the group as served, weighted as Trial.value is
    log_seconds: float
    sampled: bool
    body_trusted: bool
    ruling: Hashable = None  # the subject of the one wager that is made, whether or not it pays here

    def search(self, state: State) -> Search[tuple[Traffic, list[Gain]]]:
        gains: list[Gain] = []
        for _ in range(_MOST_ROUNDS):
            steps = yield from self._climb(state, set())
            if not steps:
                break
            needed = yield from self._only_what_is_needed(state, steps)
            gains += self._in_paying_runs(state, needed)
            state = State(needed[-1].scene, needed[-1].trial)  # lets go of the branches not taken
            if needed is steps and steps[-1].fix is not None and steps[-1].fix.is_policy:
                break
        if self.ruling and not any(step.fix and step.fix.subject == self.ruling for g in gains for step in g.steps):
            for fix in markers.alternatives(state.scene):
                if fix.subject == self.ruling:
                    gains.append(Gain(state, [state := (yield from state.after(fix))]))
        return state.scene.traffic, gains

    def pays(self, before: State, after: State) -> bool:
        saved = before.trial.value - after.trial.value
        affected = (saved > AFFECTED_SHARE * before.trial.value).sum()
        material = saved.sum() >= min(_MATERIAL_SHARE * self.cost, _MATERIAL_USD)
        return bool(material and (affected >= EVIDENCE_REQUESTS or saved.sum() >= EVIDENCE_USD))

    def _climb(self, start: State, vetoed: set[Hashable]) -> Search[list[State]]:
        """Piles up fixes until they pay. One that pays nothing alone waits for the next."""
        steps: list[State] = []
        state, tried = start, set(vetoed)
        while len(steps) < _MOST_PENDING and (fix := state.proposal(tried)) is not None:
            tried.add(fix.key)
            if self.body_trusted or fix.cause in ("marker_dropped", "setting_change", "routing", "fan_out"):
                state = yield from state.after(fix)
                steps.append(state)
                if self.pays(start, state) and reads_more(start, state):
                    return steps
        steps += yield from self._best_policy(state)
        if steps and self.pays(start, steps[-1]):
            return steps
        # A fix that does harm may be all that keeps the later ones from paying.
        for before, after in zip([start, *steps], steps[:-1], strict=False):
            if (
                after.fix is not None
                and not after.fix.is_policy
                and _saving(before, after) < -_MATERIAL_SHARE * self.cost
            ):
                return (yield from self._climb(start, vetoed | {after.fix.key}))
        return []

    def _only_what_is_needed(self, start: State, steps: list[State]) -> Search[list[State]]:
        vetoed: set[Hashable] = set()
        needed: set[Hashable] = set()
        while waiting := [s.fix.key for s in steps[:-1] if s.fix and not s.fix.is_policy and s.fix.key not in needed]:
            without = yield from self._climb(start, vetoed | {waiting[0]})
            if without and _saving(start, without[-1]) >= _AS_GOOD * _saving(start, steps[-1]):
                vetoed.add(waiting[0])
                steps = without
            else:
                needed.add(waiting[0])
        return steps

    def _best_policy(self, state: State) -> Search[list[State]]:
        """Replays the alternatives for markers and lifetimes. Of two that are about as good, the simpler wins."""
        placed: list[list[State]] = [[]]
        for fix in markers.placements(state.scene) if self.body_trusted else ():
            placed.append([(yield from state.after(fix))])
        options = list(placed)
        for steps in placed:
            last = steps[-1] if steps else state
            for fix in self._lifetimes(last):
                options.append([*steps, (yield from last.after(fix))])
        bill, scene = state.trial.bill, state.scene
        gaps_known = self._can_judge_gaps(state) or (not self.sampled and not state.trial.lapsed_tokens.any())
        if bill.write.sum() > 2 * bill.read.sum() and gaps_known and scene.missed.mean() < 0.2:
            options.append([(yield from state.after(markers.without_markers(scene)))])
        for fix in markers.lengthened(scene) if self.body_trusted else ():
            options.append([(yield from state.after(fix))])

        best, most = [], 0.0
        for steps in options[1:]:
            saving = _saving(state, steps[-1])
            if saving > 1.05 * most and self.pays(state, steps[-1]) and self._allows(state, steps[-1]):
                best, most = steps, saving
        return best

    def _lifetimes(self, state: State) -> Iterator[Fix]:
        if self._can_judge_gaps(state):
            if state.trial.lapsed_tokens.sum() > _MATERIAL_SHARE * state.trial.cost_tokens.sum():
                yield from markers.longer_lifetimes(state.scene.traffic)
            yield from markers.shorter_lifetimes(state.scene.traffic)

    def _allows(self, before: State, after: State) -> bool:
        if self.ruling is None or after.fix is None or after.fix.subject == self.ruling:
            return True
        only_writes_less = after.fix.cause == "misplaced_breakpoint" and not reads_more(before, after)
        return not (after.fix.cause in WAGERS or only_writes_less)

    def _can_judge_gaps(self, state: State) -> bool:
        return not self.sampled and bool(self.log_seconds > state.scene.traffic.rule("long_seconds").max())

    def _in_paying_runs(self, start: State, steps: list[State]) -> list[Gain]:
        gains, run = [], []
        for step, later in zip(steps, [*steps[1:], None], strict=True):
            run.append(step)
            if later is None or (self.pays(start, step) and reads_more(start, step) and self.pays(step, steps[-1])):
                gains.append(Gain(start, run))
                start, run = step, []
        return gains


def reads_more(before: State, after: State) -> bool:
    """As opposed to merely writing less."""
    gained = after.trial.bill.read.sum() - before.trial.bill.read.sum()
    return bool(gained > 0.2 * (before.trial.cost_tokens.sum() - after.trial.cost_tokens.sum()))


def _saving(before: State, after: State) -> float:
    return float(before.trial.value.sum() - after.trial.value.sum())
