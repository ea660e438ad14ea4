"""The stretch of time that one analysis covers."""

from datetime import datetime

import msgspec


class Window(msgspec.Struct, frozen=True):
    """From `start` up to, not including, `end`. None leaves that side open."""

    start: datetime | None = None
    end: datetime | None = None
