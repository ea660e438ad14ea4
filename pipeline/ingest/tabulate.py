"""Calls into the store's tables. This is the hot path: almost every part of a prompt was seen before."""

from collections.abc import Callable, Iterable
from datetime import date, timedelta
from typing import Any, NamedTuple

import polars as pl
from xxhash import xxh3_64_hexdigest

from pipeline.call import Call, Usage
from pipeline.dialects.apis import OPENAI_RESPONSES, recognise
from pipeline.dialects.body import Body
from pipeline.dialects.decoding import as_text, dump, load
from pipeline.dialects.openai_responses import ITEM
from pipeline.dialects.options import Options, read_options
from pipeline.dialects.tools import split
from pipeline.dialects.usage import STANDARD_TIER, is_impossible, possible_output
from pipeline.errors import BadRecord
from pipeline.ingest.tabulate_keys import call_key
from pipeline.ingest.tabulate_parts import DayParts
from pipeline.ingest.tabulate_requests import request_table
from pipeline.providers.identity import identify
from pipeline.store.schema import BLOCKS, REQUESTS
from pipeline.store.texts import TEXTS

# The keys of the parts and the hashes of the texts that the store already has for a day.
Held = Callable[[date | None], tuple[Iterable[int], Iterable[int]]]

FLUSH_BYTES = 48 << 20
_REQUEST_BYTES = 700
_KEY_BYTES = 80
_MOST_REMEMBERED = 1_500_000
_DAY_MICROSECONDS = 86_400_000_000
_EPOCH = date(1970, 1, 1)
_NO_USAGE = Usage()
_NO_OPTIONS = Options({}, "{}", prewarm=False, service_tier=None, regional=False)


class Tables(NamedTuple):
    requests: pl.DataFrame
    blocks: pl.DataFrame
    texts: pl.DataFrame  # belongs in one file, since its differences need their bases


class _Day(NamedTuple):
    day: date | None
    parts: DayParts
    rows: list[tuple[Any, ...]]


class Tabulator:
    """Gives each part and each text once a day, for as many of them as fit in its memory."""

    def __init__(self, held: Held | None = None) -> None:
        self._held = held
        self._days: dict[int | None, _Day] = {}
        self._owners: dict[tuple[str | None, str | None], int] = {}
        self._pending_bytes = 0

    @property
    def full(self) -> bool:
        return self._pending_bytes > FLUSH_BYTES

    def add(self, call: Call, log_format: str, place: int, origin: int = 0) -> None:
        """`place` is where the call is in the log that `origin` names. Raises BadRecord past a limit of nesting."""
        started_us, body = call.started_us, call.body
        number = None if started_us is None else started_us // _DAY_MICROSECONDS
        _, day_parts, rows = self._days.get(number) or self._open_day(number)
        bytes_before = day_parts.pending_bytes
        provider, model = _identity(call, body)

        api = cache_key = previous_id = None
        parts: list[int] = []
        output_parts: list[int] = []
        options, prewarm = _NO_OPTIONS, False
        if body is not None:
            api, body = recognise(body, provider)
            options = read_options(api, body)
            day_parts.owner = self._owners.setdefault((call.agent, call.route), len(self._owners))
            parts = day_parts.keys(api.sections(body, provider))
            if day_parts.citing and not day_parts.citing.isdisjoint(parts):
                options = options.with_citations()
            prewarm = options.prewarm or (len(body.max_tokens) == 1 and bytes(body.max_tokens) == b"0")
            if body.prompt_cache_key or body.cache_salt:
                cache_key = _cache_key(body)
            if api is OPENAI_RESPONSES:
                previous_id = as_text(load(body.previous_response_id))
                if call.response_output:
                    output_parts = day_parts.keys([(ITEM, split(call.response_output))])

        usage = call.usage or _NO_USAGE
        impossible = is_impossible(usage)
        counts = _NO_USAGE if impossible else usage
        tier = usage.service_tier or options.service_tier
        deployment = call.deployment
        if call.upstream:
            deployment = f"{deployment}/{call.upstream.lower()}" if deployment else call.upstream.lower()
        rows.append(  # in the order of tabulate_requests.COLUMNS
            (
                call_key(call, parts, options.settings_json, place),
                call.response_id,
                started_us,
                place,
                origin,
                call.span,
                call.failed,
                call.agent,
                call.route,
                call.session,
                call.release,
                provider,
                model,
                deployment,
                log_format,
                api and api.name,
                call.fidelity if parts else "absent",
                parts,
                options.settings_json,
                cache_key,
                previous_id,
                output_parts,
                prewarm,
                counts.input_tokens,
                counts.read_tokens,
                counts.write_tokens,
                counts.long_write_tokens,
                possible_output(usage),
                impossible,
                usage.server_tools,
                None if tier == STANDARD_TIER else tier,
                usage.regional or options.regional,
                call.miss_reason,
                call.latency_ms,
                call.ttft_ms,
            )
        )
        self._pending_bytes += _REQUEST_BYTES + _KEY_BYTES * len(parts) + day_parts.pending_bytes - bytes_before

    def flush(self) -> dict[date | None, Tables]:
        """What was added since the last flush, by UTC day. Calls without a time are under None."""
        tables = {}
        for day, parts, rows in self._days.values():
            if rows:
                tables[day] = Tables(request_table(rows), *parts.flush())
                rows.clear()
        if sum(day.parts.remembered for day in self._days.values()) > _MOST_REMEMBERED:
            self._days.clear()
        self._owners, self._pending_bytes = {}, 0
        return tables

    def _open_day(self, number: int | None) -> _Day:
        try:
            day = None if number is None else _EPOCH + timedelta(days=number)
        except OverflowError:
            raise BadRecord("the time is outside the calendar") from None
        opened = self._days[number] = _Day(day, DayParts(*self._held(day)) if self._held else DayParts(), [])
        return opened


def tabulate(calls: Iterable[Call], log_format: str = "native") -> Tables:
    """A few calls as one set of tables, with the requests in the order given."""
    tabulator = Tabulator()
    for place, call in enumerate(calls):
        tabulator.add(call, log_format, place)
    empty = Tables(REQUESTS.to_frame(), BLOCKS.to_frame(), TEXTS.to_frame())
    requests, blocks, texts = (pl.concat(frames) for frames in zip(empty, *tabulator.flush().values(), strict=True))
    return Tables(requests.sort("sequence"), blocks.unique(["part", "position"], maintain_order=True), texts)


def _identity(call: Call, body: Body | None) -> tuple[str, str]:
    if call.model is None:
        return identify(call.provider, body and body.model_name)
    served = identify(call.provider, call.model)
    if body is not None and call.model != body.model and served[0] in ("bedrock", "anthropic"):
        # Bedrock answers with Anthropic's name for the model. The request's id says where it ran, and at what price.
        asked = identify(call.provider, body.model_name)
        if asked[0] == "bedrock" and served[1] in asked[1]:
            return asked
    return served


def _cache_key(body: Body) -> str | None:
    """The key is often a user's or a session's id, so only its hash is kept."""
    keys = load(body.prompt_cache_key), load(body.cache_salt)
    return xxh3_64_hexdigest(dump(keys)) if any(keys) else None
