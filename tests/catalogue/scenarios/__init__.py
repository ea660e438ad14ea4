"""Importing a family registers its scenarios."""

from tests.catalogue.scenario import SCENARIOS
from tests.catalogue.scenarios import (
    healthy,
    history,
    lifetimes,
    markers,
    measurement,
    ordering,
    regions,
    settings,
    slots,
    stacked,
    templates,
    transcripts,
)

__all__ = [
    "SCENARIOS",
    "healthy",
    "history",
    "lifetimes",
    "markers",
    "measurement",
    "ordering",
    "regions",
    "settings",
    "slots",
    "stacked",
    "templates",
    "transcripts",
]
