"""Every setting, with its default. `load_settings` takes flags first, then variables, then `cacheleak.toml`."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import msgspec
from msgspec import Meta

from pipeline.analysis.history import Mute
from pipeline.errors import CacheleakError
from pipeline.formats.field_paths import FieldPaths
from pipeline.providers.price_settings import Discount, PriceOverride
from pipeline.providers.rules import RuleOverride
from pipeline.validation import Invalid, nearest, validated

FILE_NAME = "cacheleak.toml"
PREFIX = "CACHELEAK_"
FILE_VARIABLE = f"{PREFIX}CONFIG"
# Read where they are used, so that no login is ever part of the settings.
OTHER_VARIABLES = ("CONFIG", "SMTP_USER", "SMTP_PASSWORD", "TRACEBACK")
MOST_MISTAKES = 10

Text = Annotated[str, Meta(min_length=1)]


class Secret(str):
    """Text that may hold a password, and so stays out of any repr."""

    def __repr__(self) -> str:
        return "'***'"


class TimeZone(str):
    """An IANA name that this machine knows."""

    def __new__(cls, name: str) -> Self:
        if name.upper() == "UTC":
            return super().__new__(cls, "UTC")
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            by_city = {zone.rpartition("/")[2]: zone for zone in sorted(available_timezones())}
            city = nearest(name.rpartition("/")[2], by_city)
            advice = f"Did you mean {by_city[city]!r}?" if city else "Use an IANA name, such as Europe/Berlin."
            raise ValueError(f"{name!r} is not a time zone. {advice}") from error
        return super().__new__(cls, name)


class Recipient(msgspec.Struct, kw_only=True, frozen=True):
    """People who are sent only the groups of some agents."""

    to: Annotated[list[Text], Meta(min_length=1)]
    agents: Annotated[list[Text], Meta(min_length=1)]  # globs


UTC = TimeZone("UTC")


class Settings(msgspec.Struct, kw_only=True, frozen=True):
    store: Text = ".cacheleak"
    out: Text = "out"
    timezone: TimeZone = UTC
    workers: Annotated[int, Meta(ge=1)] | None = None  # None: the cores available
    scheduler: Text | None = None

    format: Text | None = None
    agent: Text | None = None
    route: Text | None = None
    include: list[Text] = []
    exclude: list[Text] = []
    formats: dict[str, FieldPaths] = {}

    quote: Literal["shared", "none", "values"] = "shared"
    rules: list[RuleOverride] = []
    prices: list[PriceOverride] = []
    discounts: list[Discount] = []
    mute: list[Mute] = []

    smtp_url: Secret | None = None
    email_from: Text | None = None
    email_to: list[Text] = []
    recipients: list[Recipient] = []
    email_only_on_change: bool = False
    email_dry_run: bool = False

    fail_over: Annotated[float, Meta(ge=0)] | None = None
    fail_under_hit_rate: Annotated[float, Meta(ge=0, le=1)] | None = None
    fail_on_new: bool = False

    @property
    def out_folder(self) -> Path:
        return Path(self.out).expanduser()


class BrokenSettings(CacheleakError):
    """`usable` holds the settings that have no mistake, so that a nightly run can still tell people that it failed."""

    def __init__(self, message: str, usable: Settings) -> None:
        super().__init__(message)
        self.usable = usable


def load_settings(
    flags: Mapping[str, object] | None = None, path: Path | None = None, environ: Mapping[str, str] = os.environ
) -> Settings:
    """`flags` holds the settings given on the command line, by name. A file that is named must exist."""
    given = {name: _setting(name, value, f"--{name.replace('_', '-')}") for name, value in (flags or {}).items()}
    named = path or environ.get(FILE_VARIABLE)
    file = Path(named or FILE_NAME)
    mistakes: list[str] = []
    values = _from_file(file, mistakes) if named or file.exists() else {}
    settings = Settings(**values | _from_variables(environ, mistakes) | given)
    if mistakes:
        raise BrokenSettings("\n".join(mistakes[:MOST_MISTAKES]), settings)
    return settings


def _from_file(file: Path, mistakes: list[str]) -> dict[str, Any]:
    text, table = "", {}
    try:
        text = file.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except OSError as error:
        mistakes.append(f"{file}: cannot read the settings: {error.strerror}.")
    except UnicodeDecodeError:
        mistakes.append(f"{file}: the settings are not UTF-8 text. Save the file as UTF-8.")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        mistakes.append(f"{file}: not valid TOML: {error}.")
    values = {}
    for name, value in table.items():
        try:
            values[name] = getattr(validated({name: value}, Settings), name)
        except Invalid as error:
            mistakes.append(f"{file}:{_line_of(error.path, text)}: {_advice(name, value) or error}")
    return values


def _advice(name: str, value: object) -> str | None:
    """For the mistakes that a complaint about the key or its type would not help with."""
    if name.upper() in OTHER_VARIABLES:
        return f"{name}: this cannot be set in the file. Set the variable {PREFIX}{name.upper()}."
    if isinstance(value, dict) and isinstance(getattr(Settings(), name, None), list):
        return f"{name}: this table can be repeated, so write it as [[{name}]]."
    return None


def _from_variables(environ: Mapping[str, str], mistakes: list[str]) -> dict[str, Any]:
    names = {name.upper(): name for name in Settings.__struct_fields__}
    values = {}
    for variable, text in environ.items():
        suffix = variable.removeprefix(PREFIX)
        if suffix == variable or suffix in OTHER_VARIABLES or not text:
            continue
        if name := names.get(suffix):
            is_list = isinstance(getattr(Settings(), name), list)
            items = [item.strip() for item in text.split(",") if item.strip()]
            try:
                values[name] = _setting(name, items if is_list else text, variable)
            except CacheleakError as error:
                mistakes.append(str(error))
        # Only a near miss is an error: Kubernetes, for one, sets CACHELEAK_PORT for a service of this name.
        elif meant := nearest(suffix, [*names, *OTHER_VARIABLES], cutoff=0.8):
            mistakes.append(f"{variable} is not a setting. Did you mean {PREFIX}{meant}?")
    return values


def _setting(name: str, value: object, origin: str) -> Any:
    try:
        return getattr(validated({name: value}, Settings), name)
    except Invalid as error:
        raise CacheleakError(f"{origin}: {error.cause}") from error


def _line_of(path: tuple[str | int, ...], text: str) -> int:
    """The line of the deepest key of `path` that can be found, since tomllib keeps no positions."""
    code = re.sub(r"(?m)^[ \t]*#.*$", "", text)
    position = 0
    for step, following in zip(path, (*path[1:], None), strict=True):
        if isinstance(step, str):
            key = re.compile(rf"""(?<![\w-]){re.escape(step)}["']?[ \t]*[=.\]]""")
            starts = [match.start() for match in key.finditer(code, position)]
            if starts:
                position = starts[following if isinstance(following, int) and following < len(starts) else 0]
    return code.count("\n", 0, position) + 1
