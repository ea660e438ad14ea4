"""What the page, the email, the Markdown and the terminal all say about a result, worked out once."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from pipeline.result import Result
from pipeline.window import Window
from reports import overview
from reports.actions import next_actions
from reports.headline import Alert, alerts, direction, headline

RANKED_GROUPS = 8
CHANGES_OF_A_KIND = 3
ACTIONS = 3


class Digest:
    """The lists are as long as a short message takes. The page makes its own, longer ones."""

    def __init__(self, result: Result, extra_alerts: Sequence[Alert] = ()) -> None:
        self.result = result
        self.alerts = [*extra_alerts, *alerts(result)]
        self.headline = headline(result, incomplete=bool(self.alerts))
        self.direction = "" if self.headline.figure.endswith("tokens") else direction(result)
        self.changes = overview.changes(result, CHANGES_OF_A_KIND)
        self.actions = next_actions(result, ACTIONS)
        rankings = overview.rankings(result, RANKED_GROUPS)
        self.rankings = [*rankings[:1], *(ranking for ranking in rankings[1:] if ranking.leaking)]

    @property
    def lead(self) -> str:
        return f"{self.headline.lead}, {self.direction}" if self.direction else self.headline.lead


def in_zone(result: Result, zone: str) -> Result:
    """Reports for people give every time in the zone of the window."""
    start, end = (moment and moment.astimezone(ZoneInfo(zone)) for moment in (result.window.start, result.window.end))
    return replace(result, window=Window(start, end))
