"""`cacheleak warm`: calls that keep a cache warm, where they pay."""

import math
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jobs.options import with_settings, with_window
from jobs.output import warn
from pipeline.errors import CacheleakError
from reports.escaping import label
from reports.quantities import counted

if TYPE_CHECKING:
    from pipeline.desk.warm_schedule import Prefix, Schedule
    from pipeline.settings import Settings
    from pipeline.window import Window

_FOLDER = "warm"
_MOST_SHOWN = 10


@click.command()
@click.option("--send", is_flag=True, help="Send each call of the written schedule once. This spends money.")
@click.option("--max-usd", type=click.FloatRange(0), metavar="USD", help="With --send: the cap for each UTC day.")
@click.option("--only", metavar="ID", multiple=True, help="With --send: only this call. Repeatable.")
@click.option("--endpoint", metavar="URL", help="With --send: a gateway to call instead of the provider.")
@with_settings("store", "out", "timezone", "include", "exclude")
@with_window
def warm(
    send: bool,
    max_usd: float | None,
    only: tuple[str, ...],
    endpoint: str | None,
    settings: "Settings",
    window: "Window",
) -> None:
    """Find the prefixes that are cheaper to keep warm than to miss, and write a schedule and request bodies.

    It looks at the store's last 7 days unless given a window, and writes to the folder `warm` in --out. Only --send
    calls a provider, with ANTHROPIC_API_KEY or OPENAI_API_KEY.

    \b
    cacheleak warm
    cacheleak warm --send --max-usd 2
    """
    folder = Path(settings.out, _FOLDER)
    if not send:
        if max_usd is not None or only or endpoint:
            raise click.UsageError("--max-usd, --only and --endpoint go with --send.")
        _plan(folder, settings, window)
    elif max_usd is None or not math.isfinite(max_usd):
        raise click.UsageError("--send needs --max-usd, the most that it may spend in one UTC day.")
    else:
        _send(folder, max_usd, only, endpoint)


def _plan(folder: Path, settings: "Settings", window: "Window") -> None:
    from pipeline.desk.warm_files import BODY_FILES, CRONTAB_FILE, plan_files
    from pipeline.desk.warm_plan import plan_warming
    from pipeline.store.store import Store
    from reports.files import replace_file

    plan = plan_warming(Store(settings.store), window, settings)
    program = shutil.which("cacheleak", path=Path(sys.executable).parent) or "cacheleak"
    files = plan_files(plan, folder.parent, program)
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)  # the bodies are prompt text
    for name, content in files.items():
        replace_file(folder / name, content)
    for stale in folder.glob(BODY_FILES):
        if stale.name not in files:
            stale.unlink()
    _show(plan.schedule)
    if plan.bodies:
        click.echo(f"The schedule is {folder / CRONTAB_FILE}, and the request bodies are beside it. Nothing was sent.")


def _show(schedule: "Schedule") -> None:
    def named(prefix: "Prefix") -> str:
        misses = f"{prefix.misses:,} of {counted(prefix.requests, 'request')} missed"
        return f"{prefix.id}  {label(f'{prefix.agent} {prefix.route}')}, about {prefix.tokens:,} tokens, {misses}"

    if not schedule.calls:
        click.echo("No prefix is worth warming." if schedule.not_warmed else "No marked prefix keeps going cold.")
    for call in schedule.calls:
        action = "Keep alive" if call.purpose == "keep_alive" else "Pre-warm"
        action += ", once its markers ask for the long lifetime," if call.needs_long_lifetime else ""
        saving = f"about {call.saving_tokens:,.0f} tokens (the price is unknown)"
        if call.saving_usd is not None:
            saving = f"about ${call.saving_usd:,.2f} after ${call.calls_usd:,.2f} of calls"
        click.echo(f"{named(call)}\n  {action} at `{call.cron}` UTC. In this window it would have saved {saving}.")
    for prefix in schedule.not_warmed[:_MOST_SHOWN]:
        instead = ""
        if prefix.verdict == "longer_lifetime":
            saving = (
                f" to save about ${prefix.longer_lifetime_saving_usd:,.2f}" if prefix.longer_lifetime_saving_usd else ""
            )
            instead = f" Ask for the long lifetime{saving}."
        click.echo(f"{named(prefix)}\n  Not warmed: {prefix.reason}.{instead}")
    if len(schedule.not_warmed) > _MOST_SHOWN:
        click.echo(f"{len(schedule.not_warmed) - _MOST_SHOWN:,} more that are not warmed are in schedule.json.")


def _send(folder: Path, max_usd: float, only: tuple[str, ...], endpoint: str | None) -> None:
    from pipeline.desk.warm_schedule import read_schedule
    from pipeline.desk.warm_send import send
    from pipeline.desk.warm_spending import Spending

    calls = {call.id: call for call in read_schedule(folder).calls}
    if unknown := [name for name in only if name not in calls]:
        raise CacheleakError(f"The schedule in {folder} has no call {unknown[0]}. Update the crontab from that folder.")
    if not calls:
        click.echo("The schedule has no calls, so nothing was sent.")
    spending, failed = Spending(folder, max_usd), False
    for name in dict.fromkeys(only or calls):
        try:
            sent = send(calls[name], folder, spending, endpoint)
        except CacheleakError as error:
            warn(f"Error: {name}: {error}")
            failed = True
        else:
            click.echo(
                f"{name}: {sent.written_tokens:,} tokens written and {sent.read_tokens:,} read, ${sent.usd:.4f}."
            )
    if failed:
        raise SystemExit(2)
