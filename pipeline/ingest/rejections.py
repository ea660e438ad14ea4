"""Counting bad records by the minute of the call before them, so that each window can report its own."""

import msgspec

from pipeline.store.commits import MINUTE_US, Trouble

EXAMPLES_A_DAY = 10
DAY_MINUTES = 24 * 60


class Rejections(msgspec.Struct, gc=False):
    counts: dict[int | None, int] = {}  # by minute; None until a call has given the time
    examples: list[tuple[int | None, int | None, str]] = []  # minute, line and cause
    _shown: dict[int | None, int] = {}  # by day

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def add(self, time_us: int | None, line: int | None, cause: str) -> None:
        minute = None if time_us is None else time_us // MINUTE_US
        self.counts[minute] = self.counts.get(minute, 0) + 1
        self._show(minute, line, cause)

    def extend(self, later: "Rejections", lines_before: int, time_us: int | None) -> None:
        """`time_us` is for those of `later` that had no call before them."""
        fallback = None if time_us is None else time_us // MINUTE_US
        for minute, count in later.counts.items():
            known = fallback if minute is None else minute
            self.counts[known] = self.counts.get(known, 0) + count
        for minute, line, cause in later.examples:
            self._show(fallback if minute is None else minute, line and line + lines_before, cause)

    def trouble(self, log: int, source: str, offset: int) -> Trouble:
        counts = list(self.counts.items())
        return Trouble(log=f"{log:x}", source=source, offset=offset, rejected=counts, examples=self.examples)

    def _show(self, minute: int | None, line: int | None, cause: str) -> None:
        day = None if minute is None else minute // DAY_MINUTES
        if (shown := self._shown.get(day, 0)) < EXAMPLES_A_DAY:
            self._shown[day] = shown + 1
            self.examples.append((minute, line, cause))
