"""The warming schedule, as `warm` writes it and `warm --send` reads it."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from pipeline.errors import CacheleakError
from pipeline.window import Window

SCHEDULE_FILE = "schedule.json"

Rate = Annotated[float, msgspec.Meta(ge=0)]


class Prefix(msgspec.Struct, kw_only=True):
    """A prefix that keeps going cold. Money is an estimate for the window, and None where the price is unknown."""

    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{12}\Z")]
    agent: str
    route: str
    provider: str
    model: str
    tokens: int
    requests: int
    misses: int
    verdict: Literal["warm", "longer_lifetime", "leave"]
    reason: str
    longer_lifetime_saving_usd: float | None = None


class Rates(msgspec.Struct):
    """US dollars a token."""

    input: Rate
    read: Rate
    write: Rate
    long_write: Rate
    output: Rate


class Call(Prefix, kw_only=True):
    """A prefix that it pays to warm. Its request body is in the file `<id>.json`."""

    purpose: Literal["keep_alive", "prewarm"]
    cron: str  # in UTC
    calls_per_day: int
    needs_long_lifetime: bool  # the application's markers on this prefix must first ask for it
    misses_prevented: int
    calls_usd: float | None
    saving_usd: float | None  # after paying for the calls
    saving_tokens: float  # the same in tokens at the full input price
    usd_per_day: float | None  # of the calls
    api: str
    rates: Rates | None


class Schedule(msgspec.Struct, kw_only=True):
    window: Window
    calls: list[Call]
    not_warmed: list[Prefix]


def read_schedule(folder: Path) -> Schedule:
    try:
        return msgspec.json.decode((folder / SCHEDULE_FILE).read_bytes(), type=Schedule)
    except FileNotFoundError:
        raise CacheleakError(f"There is no schedule in {folder}. Run `cacheleak warm` without --send first.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CacheleakError(f"{folder / SCHEDULE_FILE} is damaged ({error}). Run `cacheleak warm` again.") from None
