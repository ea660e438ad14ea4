"""A scenario: traffic that can be written faulty or fixed, and what a right diagnosis of it says."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from tests.catalogue.targets import Target

EXACT, POLICY = 0.10, 0.35
SCENARIOS = {}


@dataclass(frozen=True)
class Scenario:
    name: str  # starts with its kind: f01 to f18 for faults, h01 to h10 for healthy traffic, m1 to m5 for measurement
    target: Target
    traffic: Callable  # Author -> requests
    causes: tuple = ()  # each must be found; "a|b" accepts either. With none, any loss is one the log cannot explain
    fair: tuple = ()  # causes that may be reported besides
    variety: str | None = None
    part: str | None = None  # the first cause's path lies in "tools" or "history"
    near: str | None = None  # its path and offset point at the slot that follows this text
    route: str | None = None  # the only route to blame
    tolerance: float | None = EXACT  # None: the amount depends on what the product cannot know
    needs_usage: bool = False  # without the bill there is nothing to judge
    counted: bool = True  # the log holds the cache counts
    logger: Callable = field(default=lambda record, random: [record])  # what the log holds for a native record


def scenario(name, target, *causes, given=None, **expected):
    """Register the decorated function, called with `given`, as a scenario. Stack it for several shapes."""

    def register(traffic):
        assert name not in SCENARIOS, name
        SCENARIOS[name] = Scenario(name, target, partial(traffic, **given or {}), causes, **expected)
        return traffic

    return register
