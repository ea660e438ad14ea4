"""A stored request, found by its id and rebuilt as a run."""

import json
from datetime import UTC, datetime, time, timedelta
from typing import Any

import polars as pl

from pipeline.analysis.threads import with_inherited_history
from pipeline.desk.runs import Run
from pipeline.dialects.blocks import Block, Part
from pipeline.errors import CacheleakError
from pipeline.store.store import Store
from pipeline.window import Window

Request = dict[str, Any]  # a row of the requests table

_DAY = timedelta(days=1)
_CANDIDATES_SHOWN = 5
_DAYS_TRIED_FIRST = 2


def find_request(store: Store, name: str) -> Request:
    """By call_key, or by a request_id that only one request has."""
    # Keys are nearly always from the last report, and a year's store is slow to search.
    recent = [datetime.combine(day, time(), UTC) for day in store.days()[-_DAYS_TRIED_FIRST:]]
    if recent:
        found = store.scan_requests(Window(recent[0], None)).filter(pl.col("call_key") == name).collect()
        if found.height:
            return found.row(0, named=True)
    named = (pl.col("call_key") == name) | (pl.col("request_id") == name)
    found = store.scan_requests(Window()).filter(named).sort("timestamp", "call_key").collect()
    if found.is_empty():
        raise CacheleakError(
            f"The store at {store.address} has no request {name}. "
            "Take a call_key or request_id from the report or requests.parquet, and name its store with --store."
        )
    if found.height > 1:
        keys = ", ".join(found["call_key"].head(_CANDIDATES_SHOWN))
        more = " and others" if found.height > _CANDIDATES_SHOWN else ""
        raise CacheleakError(f"{found.height:,} requests have the id {name}. Name one by its call_key: {keys}{more}.")
    return found.row(0, named=True)


def stored_run(store: Store, request: Request) -> Run:
    """Raises CacheleakError if the log did not keep the whole prompt."""
    if request["fidelity"] in ("absent", "truncated"):
        kept = "no body" if request["fidelity"] == "absent" else "a cut or redacted body"
        raise CacheleakError(f"The log has {kept} for {request['call_key']}, so its text cannot be compared.")
    started = request["timestamp"]
    window = Window(started - _DAY, started + timedelta(microseconds=1)) if started else Window()
    keys, inherited = _with_history(store, request, window)
    own_day = Window(started, window.end) if started and not inherited else window
    table = store.blocks(own_day, pl.Series(keys, dtype=pl.UInt64))
    texts = store.texts(own_day, table["rendered_hash"].unique())
    by_part: dict[int, list[dict[str, Any]]] = {}
    for row in table.iter_rows(named=True):
        by_part.setdefault(row["part"], []).append(row)
    has_text = all(rendered in texts for rendered in table["rendered_hash"])

    parts, index = [], -inherited
    for key in keys:
        rows = by_part.get(key, [])
        blocks = [
            Block(
                kind=row["kind"],
                path=row["path"].replace("{}", str(index) if index >= 0 else "earlier", 1),
                text=texts[row["rendered_hash"]] if has_text else f"{row['rendered_hash']:016x}",
                marker=row["marker"],
                name=row["name"],
                media_tokens=row["media_tokens"] or 0,
            )
            for row in rows
        ]
        parts.append(Part(rows[0]["role"] if rows else "user", blocks))
        index += not rows or "{}" in rows[0]["path"]
    settings = json.loads(request["settings"] or "{}")
    provider, model, deployment, cache_key = (
        request[name] for name in ("provider", "model", "deployment", "cache_key")
    )
    return Run(parts, settings, provider, model, deployment, cache_key, has_text=has_text)


def _with_history(store: Store, request: Request, window: Window) -> tuple[list[int], int]:
    """The request's parts behind those that it inherits by previous_response_id, and the number of those."""
    if request["previous_response_id"] is None and "conversation" not in json.loads(request["settings"] or "{}"):
        return request["parts"], 0
    earlier = (
        store.scan_requests(window).filter(pl.col("api") == request["api"]).sort("timestamp", "sequence").collect()
    )
    table = store.blocks(window, earlier["parts"].explode().drop_nulls().unique())
    whole = with_inherited_history(earlier, table).row(
        by_predicate=pl.col("call_key") == request["call_key"], named=True
    )
    if whole["history_unknown"]:
        raise CacheleakError(f"Only the provider holds the earlier turns of {request['call_key']}; the log does not.")
    return whole["parts"], whole["inherited_messages"]
