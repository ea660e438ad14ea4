"""The `cacheleak` command. A job's module is imported only when that job is called."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from jobs.failures import Stopped, exit_code, report_failure
from jobs.output import protect_streams

# Module jobs/NAME.py defines the command NAME.
SECTIONS = {
    "The nightly job": {
        "run": "Ingest, analyze, report and send, in one go.",
        "ingest": "Read request logs into the store.",
        "analyze": "Find the leaks in the stored requests.",
        "report": "Render the latest analysis.",
        "send": "Email the rendered report.",
        "prune": "Erase the prompt text of earlier days.",
    },
    "Fixing a leak": {
        "explain": "Say why one request missed the cache.",
        "check": "Measure the stable prefix of a few runs.",
        "diff": "Show where two runs first differ.",
        "hash": "Print each message's canonical hash.",
        "lint": "Find cache-breaking patterns in prompts and code.",
        "warm": "Plan calls that keep a cache warm, where they pay.",
    },
    "Getting started": {
        "demo": "Write a report on made-up traffic.",
        "inspect": "Say what a log holds and how it would be read.",
        "init": "Write a commented cacheleak.toml.",
    },
}
SUMMARIES = {name: summary for section in SECTIONS.values() for name, summary in section.items()}


class Jobs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            if ctx.resilient_parsing:
                return None
            from pipeline.validation import suggestion

            ctx.fail(f"No such command {cmd_name!r}. {suggestion(cmd_name, SUMMARIES)}")
        command: click.Command = getattr(import_module(f"jobs.{cmd_name}"), cmd_name)
        command.short_help = SUMMARIES[cmd_name]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), summary) for name, summary in summaries.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, SystemExit):
            raise
        except BaseException as error:  # a panic in Polars is not an Exception
            report_failure(error)
            ctx.exit(exit_code(error))


@click.group(cls=Jobs, name="cacheleak", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cacheleak", message="%(prog)s %(version)s")
def cli() -> None:
    """Find where LLM prompt caching leaks money, from request logs.

    \b
    Try it:      cacheleak demo
    Your logs:   cacheleak run logs/
    """


def main() -> NoReturn:
    # Nothing here multiplies matrices, and idle BLAS threads spin while they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The jobs make millions of short-lived objects and few cycles.
    gc.set_threshold(200_000, 50, 1_000)
    signal.signal(signal.SIGTERM, _stop)
    protect_streams()
    code = 0
    try:
        cli()
    except SystemExit as leaving:
        code = leaving.code if isinstance(leaving.code, int) else 0 if leaving.code is None else 2
    except BaseException as error:
        report_failure(error)
        code = exit_code(error)
    _leave(code)


def _stop(number: int, frame: object) -> NoReturn:
    raise Stopped(number)


def _leave(code: int) -> NoReturn:
    """Exits without taking the interpreter apart object by object: every file is closed by now."""
    import atexit

    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
