"""What the jobs write to the terminal, and the streams that it goes through."""

import io
import sys
from contextlib import suppress
from typing import Any

import click

from reports.escaping import printable


class _Pipe(io.FileIO):
    """Drops what a reader such as `head` no longer wants, so that the job still finishes and sends its email."""

    def write(self, data: Any, /) -> int:
        with suppress(BrokenPipeError):
            return super().write(data)
        return len(data)


def protect_streams() -> None:
    """After this, neither a closed pipe nor a character that the stream cannot encode stops a job."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            stream = io.StringIO()
        elif stream.isatty():
            stream.reconfigure(errors="backslashreplace")
        else:
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            stream = io.TextIOWrapper(pipe, stream.encoding, "backslashreplace", line_buffering=True)
        setattr(sys, name, stream)


def say(*lines: str) -> None:
    """File names and labels in the lines cannot steer the terminal."""
    for line in lines:
        click.echo(printable(line))


def warn(line: str) -> None:
    click.echo(printable(line), err=True)
