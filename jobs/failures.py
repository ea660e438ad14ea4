"""Words any failure as a message and an exit code, so that no traceback reaches a user."""

import errno
import os
import signal
from contextlib import suppress
from pathlib import Path

import click

from jobs.output import warn
from pipeline.errors import CacheleakError

GATE_TRIPPED, FAILED = 1, 2
TRACEBACK_VARIABLE = "CACHELEAK_TRACEBACK"
RERUN = "What was stored before is intact, and a rerun carries on from there."


class Stopped(KeyboardInterrupt):
    """A signal asked the job to end. It unwinds as Ctrl-C does, so that unfinished files are removed."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


def exit_code(error: BaseException) -> int:
    if isinstance(error, Stopped):
        return 128 + error.signal
    if isinstance(error, KeyboardInterrupt):
        return 128 + signal.SIGINT
    return FAILED


def describe(error: BaseException) -> str:
    if isinstance(error, CacheleakError):
        return str(error)
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return f"Stopped by {error.signal.name if isinstance(error, Stopped) else 'Ctrl-C'}. {RERUN}"
    if isinstance(error, MemoryError):
        return f"Out of memory. Try fewer --workers or a shorter window. {RERUN}"
    if isinstance(error, ImportError):
        return f"The installation is incomplete: {error}. Install cacheleak again, with its dependencies."
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in str(error):
            return f"{place}The disk is full. Free some space; `cacheleak prune` erases old prompt text. {RERUN}"
        return f"{place}{(error.strerror or str(error)).rstrip('.')}."
    # The exception's own message is left out, since it may quote a prompt.
    return (
        f"This is a fault in cacheleak: {type(error).__name__} at {_last_own_line(error)}. "
        f"Set {TRACEBACK_VARIABLE}=1 for the details, which may quote your logs. {RERUN}"
    )


def report_failure(error: BaseException) -> None:
    with suppress(OSError):
        if os.environ.get(TRACEBACK_VARIABLE):
            import traceback

            traceback.print_exception(error)
        for line in f"Error: {describe(error)}".split("\n"):
            warn(line)


def _last_own_line(error: BaseException) -> str:
    import traceback

    places = [
        f"{Path(frame.f_code.co_filename).name}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in ("cacheleak", "jobs", "pipeline", "reports")
    ]
    return places[-1] if places else "an unknown place"
