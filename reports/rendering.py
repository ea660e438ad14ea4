"""The Jinja2 environment of the page and the email."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from reports import actions, charts, escaping, headline, overview, quantities, trust, wording

TEMPLATES = Path(__file__).parent / "templates"
PROSE_CHARS = 1500


class _OptionalCache(jinja2.FileSystemBytecodeCache):
    """Compiling the templates costs more than all the rest of a report, but a report must not fail for a cache."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with suppress(OSError, RuntimeError):  # no private temporary folder
        environment.bytecode_cache = _OptionalCache(pattern="cacheleak-%s.cache")
    environment.globals.update(
        actions=actions, charts=charts, headlines=headline, overview=overview, trust=trust, wording=wording
    )
    environment.filters.update(
        label=escaping.label,
        prose=_prose,
        lines=_lines,
        problem=trust.problem_line,
        dollars=wording.dollars,
        percent=wording.percent,
        compact=wording.compact,
        counted=quantities.counted,
        grouped="{:,}".format,
    )
    return environment


def _visible(value: object) -> object:
    return escaping.printable(value, keep="\n\t") if type(value) is str else value


def _lines(text: str) -> Markup:
    """Outlook ignores `white-space`."""
    return Markup("<br>").join(map(escaping.printable, text.split("\n")))


def _prose(text: str, limit: int = PROSE_CHARS) -> Markup:
    """A sentence of the analysis, with `this` as code."""
    parts = escaping.printable(escaping.shortened(text, limit), keep="\n").split("`")
    if len(parts) % 2 == 0:
        return escape("`".join(parts))
    return Markup().join(Markup("<code>%s</code>") % part if index % 2 else part for index, part in enumerate(parts))
