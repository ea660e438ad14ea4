"""`cacheleak inspect`: what a log holds, and how it would be read."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from jobs.options import READING, sources_argument, with_settings
from pipeline.errors import CacheleakError
from reports.quantities import counted, file_size

if TYPE_CHECKING:
    from pipeline.formats.survey import FormatSurvey, Survey
    from pipeline.settings import Settings

WIDTH = 100
SHOWN = 5
VALUE_CHARS = 60


@click.command()
@sources_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@with_settings(*READING)
def inspect(sources: tuple[str, ...], settings: "Settings", as_json: bool) -> None:
    """Say what a log holds and how it would be read: its format, its labels, and what it is too poor to show.

    It reads only the first records of a few files, writes nothing, and prints no prompt text.

    \b
    cacheleak inspect s3://bucket/gateway-logs --route metadata.feature
    """
    import msgspec

    from pipeline.formats.survey import survey
    from reports.escaping import printable

    found = survey(sources, settings)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(found)).decode())
    else:
        for indent, line in _lines(found):
            hanging = " " * (indent + (10 if indent and not line.startswith("- ") else 2 if indent else 0))
            wrap = textwrap.TextWrapper(WIDTH, " " * indent, hanging, break_long_words=False, break_on_hyphens=False)
            click.echo(wrap.fill(printable(line)))
    if not found.formats:
        raise CacheleakError(
            "None of the records that were looked at is a request. If they should be, force a format with --format, "
            "or describe yours in cacheleak.toml (docs/getting-logs.md)."
        )


def _lines(found: "Survey") -> Iterator[tuple[int, str]]:
    """Each line with its indent."""
    containers = f" ({', '.join(found.containers)})" if found.containers else ""
    size = f", {file_size(found.bytes_listed)}" if found.bytes_listed else ""
    read = f"{counted(found.records_read, 'record')} of {counted(found.files_read, 'file')}"
    yield 0, f"{counted(found.files_listed, 'file')}{size}{containers}. Looked at {read}."
    for log_format in found.formats:
        yield from ((0, ""), (0, f"{log_format.title} (--format {log_format.name})"))
        yield from ((2, f"{name:<10}{value}") for name, value in _facts(log_format))
        yield from ((2, f"- {limit}") for limit in log_format.limits)
    skipped = [f"{counted(records, 'record')}: {reason}" for reason, records in found.skipped.items()]
    for heading, entries in (("Skipped", skipped), ("Not readable", found.problems)):
        if entries:
            yield from ((0, ""), (0, heading))
            yield from ((2, f"- {entry}") for entry in _few(entries))
    if found.suggested_paths:
        yield from ((0, ""), (0, "To read these records in full, try this in cacheleak.toml:"), (2, "[formats.mine]"))
        yield from ((2, f'{key} = "{path}"') for key, path in found.suggested_paths.items())


def _facts(found: "FormatSurvey") -> Iterator[tuple[str, str]]:
    yield "Calls", f"{found.served:,} served, {found.failed:,} failed"
    yield "Time", f"{found.first:%Y-%m-%d %H:%M:%S} to {found.last:%Y-%m-%d %H:%M:%S} UTC" if found.first else "none"
    if found.served:
        yield "Models", _values(found.models)
        yield "Prompts", ", ".join(f"{calls:,} {fidelity}" for fidelity, calls in found.bodies.items())
        yield "Usage", f"in {found.with_usage:,}, with cached tokens in {found.with_cache_counts:,}"
    for name, label in found.labels.items():
        values = counted(len(label.values), "value") if name == "session" else _values(label.values)
        yield name.title(), f"in {label.calls:,}, from {' or '.join(label.fields)}: {values}" if label.calls else "none"


def _values(values: list[str]) -> str:
    return ", ".join(_few([value if len(value) <= VALUE_CHARS else f"{value[:VALUE_CHARS]}…" for value in values]))


def _few(entries: list[str]) -> list[str]:
    return entries if len(entries) <= SHOWN + 1 else [*entries[:SHOWN], f"and {len(entries) - SHOWN:,} more"]
