"""`cacheleak explain`: why one request missed the cache."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from jobs.options import with_settings
from jobs.runs_file import json_option
from reports.escaping import printable

if TYPE_CHECKING:
    from pipeline.desk.explain import Explanation
    from pipeline.settings import Settings

_ROUNDING_USD = 1e-9


@click.command()
@click.argument("name", metavar="ID")
@json_option
@with_settings("store")
def explain(name: str, as_json: bool, settings: "Settings") -> None:
    """Say what one request was billed, which earlier request it should have matched, where they part and why.

    ID is a call_key or a request_id, as the report and requests.parquet give them. It shows real prompt text.

    \b
    cacheleak explain msg_01A --store .cacheleak
    """
    import json

    import msgspec

    from pipeline.desk.explain import explain as explain_request
    from pipeline.store.store import Store

    found = explain_request(Store(settings.store), name, settings.rules)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(found)))
        return
    click.echo("\n".join(f"{title:<10}{printable(text)}" for title, text in _rows(found)))
    if found.unified_diff:
        click.echo(f"\n{found.unified_diff}", nl=False)


def _rows(found: "Explanation") -> Iterator[tuple[str, str]]:
    when = f", {found.timestamp:%Y-%m-%d %H:%M:%S} UTC" if found.timestamp else ""
    yield "Request", f"{found.call_key}{f' ({found.request_id})' if found.request_id else ''}{when}"
    yield "Group", f"{found.agent} {found.route}, {found.model} on {found.provider}"
    yield "Estimated" if found.estimated else "Billed", _bill(found)
    if found.replayed_cached_tokens is not None and not found.estimated:
        yield "Replay", f"expects about {found.replayed_cached_tokens:,} read"
    if found.cause:
        yield "Lost", _loss(found)
    if found.compared_with:
        yield "Earlier", found.compared_with + _gap(found)
        yield "Parts at", _place(found)
    elif found.cause:
        yield "Earlier", "no request in the log that it should have matched"
    if found.note:
        yield "Note", found.note
    yield "Why", f"{found.cause}: {found.why}" if found.cause else found.why
    if found.miss_reason:
        yield "Provider", f"says {found.miss_reason}"
    if found.fix:
        yield "Fix", found.fix
    if found.also:
        yield "Also", f"{found.also}, earlier in the prompt. {found.also_fix}"


def _bill(found: "Explanation") -> str:
    if found.input_tokens is None:
        return "unknown"
    read = "an unknown number" if found.cached_tokens is None else f"{found.cached_tokens:,}"
    written = f", {found.written_tokens:,} written" if found.written_tokens else ""
    cost = "no known price" if found.input_cost_usd is None else f"${found.input_cost_usd:,.4f}"
    return f"{found.input_tokens:,} input tokens, {read} read from the cache{written}; {cost}"


def _loss(found: "Explanation") -> str:
    if found.leak_usd is None and found.unexplained_usd is None:
        return "an unknown amount: the model has no price"
    if (lost := (found.leak_usd or 0) + (found.unexplained_usd or 0)) > _ROUNDING_USD:
        return f"about ${lost:,.4f}" if lost >= 0.0001 else "less than $0.0001"
    usual = found.cause == "unexplained"
    return f"nothing that {'goes beyond the usual misses of a best-effort cache' if usual else 'a fix would save'}"


def _gap(found: "Explanation") -> str:
    if found.seconds_earlier is None:
        return ""
    lapsed = found.lifetime_seconds and found.seconds_earlier > found.lifetime_seconds
    return f", {found.seconds_earlier:,.1f} s earlier" + (
        f" (the cache lasts {found.lifetime_seconds:,} s)" if lapsed else ""
    )


def _place(found: "Explanation") -> str:
    if found.setting:
        return f"the setting `{found.setting}`"
    if found.path:
        place = found.path + ("" if found.offset is None else f", character {found.offset}")
        return f"{place}, where it says something new" if found.only_new_text else place
    return "unknown" if found.lifetime_seconds is None else "nowhere: the text is the same as far as the shorter goes"
