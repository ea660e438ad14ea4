"""The flags that several commands share. Nothing heavy is imported until a command runs."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Job = Callable[..., None]


def _completing(*words: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda context, parameter, typed: [word for word in words if word.startswith(typed)]


# A flag has the name of its setting, which also holds its default and checks its value.
FLAGS: dict[str, dict[str, Any]] = {
    "store": {"type": click.Path(), "help": "The store: a folder, or an s3://, gs:// or az:// address. [.cacheleak]"},
    "out": {"type": click.Path(file_okay=False), "metavar": "FOLDER", "help": "The folder for the report. [out]"},
    "timezone": {"metavar": "ZONE", "help": "The time zone of the window, such as Europe/Berlin. [UTC]"},
    "workers": {"metavar": "N", "help": "Worker processes. [the cores available]"},
    "scheduler": {"metavar": "ADDRESS", "help": "Run on the Dask cluster at this address."},
    "format": {"metavar": "NAME", "help": "Read the logs as this format. [recognised by content]"},
    "agent": {"metavar": "FIELD", "help": "The log field that names the agent, such as metadata.team."},
    "route": {"metavar": "FIELD", "help": "The log field that names the route."},
    "include": {"metavar": "PATTERN", "multiple": True, "help": "Analyse only the groups that match. Repeatable."},
    "exclude": {"metavar": "PATTERN", "multiple": True, "help": "Leave out the groups that match. Repeatable."},
    "quote": {
        "metavar": "shared|none|values",
        "shell_complete": _completing("shared", "none", "values"),
        "help": "How much prompt text the report may quote. [shared]",
    },
    "email_to": {"metavar": "ADDRESS", "multiple": True, "help": "Email the report to this address. Repeatable."},
    "email_only_on_change": {"is_flag": True, "help": "Send only when a finding is new, worse, better or fixed."},
    "email_dry_run": {"is_flag": True, "help": "Write the emails into the report folder and send nothing."},
    "fail_over": {"metavar": "USD", "help": "Exit 1 if the loss is above this many dollars."},
    "fail_under_hit_rate": {"metavar": "RATE", "help": "Exit 1 if the hit rate is below this, from 0 to 1."},
    "fail_on_new": {"is_flag": True, "help": "Exit 1 if a finding is new."},
}
READING = ("format", "agent", "route")
WORK = ("workers", "scheduler")
ANALYSIS = ("include", "exclude", "quote")
EMAIL = ("email_to", "email_only_on_change", "email_dry_run")
GATES = ("fail_over", "fail_under_hit_rate", "fail_on_new")

sources_argument = click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True)
)


def with_settings(*names: str, on_failure: Job | None = None) -> Callable[[Job], Job]:
    """Adds --config and the flags of the named settings. The command gets them all as `settings`.

    If the file or a variable has a mistake, `on_failure` is called with the error and the settings that are sound.
    """

    def decorate(job: Job) -> Job:
        @click.option(
            "--config",
            type=click.Path(dir_okay=False, path_type=Path),
            help="The settings file. [cacheleak.toml, if there is one]",
        )
        @functools.wraps(job)
        def load(config: Path | None, **given: Any) -> None:
            from pipeline.settings import BrokenSettings, load_settings

            flags = {name: value for name in names if (value := given.pop(name)) not in (None, ())}
            try:
                settings = load_settings(flags, config)
            except BrokenSettings as error:
                if on_failure:
                    on_failure(error, error.usable)
                raise
            job(settings=settings, **given)

        for name in reversed(names):
            click.option(f"--{name.replace('_', '-')}", default=None, **FLAGS[name])(load)
        return load

    return decorate


def with_window(job: Job) -> Job:
    """Adds --day, --since and --until. Goes below `with_settings("timezone", ...)`; the command gets `window`."""

    @click.option(
        "--day",
        metavar="DAY",
        shell_complete=_completing("yesterday", "today"),
        help="One day: YYYY-MM-DD, yesterday or today. [all that is stored]",
    )
    @click.option("--since", metavar="TIME", help="From this day or time, such as 2027-01-02T22:00.")
    @click.option("--until", metavar="TIME", help="Up to, not including, this day or time.")
    @functools.wraps(job)
    def resolve(day: str | None, since: str | None, until: str | None, **given: Any) -> None:
        from jobs.dates import window_from

        job(window=window_from(day, since, until, given["settings"].timezone), **given)

    return resolve
