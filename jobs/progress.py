"""Progress bars for a person at a terminal, and nothing for cron."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int, int], None]  # stage, done, total


@contextmanager
def progress_bars() -> Iterator[Progress | None]:
    """The bars go to standard error and are erased at the end."""
    if not sys.stderr.isatty():
        yield None
        return

    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    tasks: dict[str, progress.TaskID] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage[:1].upper() + stage[1:])
        bars.update(tasks[stage], completed=done, total=total or None)

    with bars:
        yield show
