"""From a window of the store to a warming schedule and its request bodies."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from typing import Any, NamedTuple

import polars as pl

from pipeline.analysis.diagnosis import load
from pipeline.analysis.ledger import Ledger, open_ledger
from pipeline.analysis.planning import MOMENT, number_groups, plan
from pipeline.analysis.warming import Warming, find_warmings
from pipeline.desk.stored import Request, stored_run
from pipeline.desk.warm_bodies import Json, NotWarmed, warming_body
from pipeline.desk.warm_schedule import Call, Prefix, Rates, Schedule
from pipeline.errors import CacheleakError
from pipeline.grouping.labels import label_groups
from pipeline.providers.rules import cache_rule
from pipeline.settings import Settings
from pipeline.store.store import Store
from pipeline.window import Window

DEFAULT_DAYS = 7


class Plan(NamedTuple):
    schedule: Schedule
    bodies: dict[str, Json]  # by the id of their call


def plan_warming(store: Store, window: Window, settings: Settings) -> Plan:
    """An open window means the store's last days, since an older prefix is no longer sent."""
    days = store.days()
    if days and window == Window():
        window = Window(datetime.combine(days[-1], time(), UTC) - timedelta(days=DEFAULT_DAYS - 1), None)
    requests = label_groups(store.scan_requests(window), store, window, settings).filter(~pl.col("failed"))
    first, last = requests.select(first=pl.min("timestamp"), last=pl.max("timestamp")).collect().row(0)
    if first is None:
        raise CacheleakError(
            f"The store at {store.address} has no request with a time in this window. Run `cacheleak ingest` first."
        )
    found = Plan(Schedule(window=Window(first, last), calls=[], not_warmed=[]), {})
    for rows in _shards(requests, store, window, settings):
        shard, baseline = load(rows, store, settings)
        if baseline is not None:
            ledger = open_ledger(shard, baseline, settings)
            for warming in find_warmings(shard, baseline, ledger.prices):
                key = shard.requests["call_key"][warming.request]
                request = rows.row(by_predicate=pl.col("call_key") == key, named=True)
                _add(found, warming, request, _rates(ledger, warming.request), store, settings)
    found.schedule.calls.sort(key=lambda call: (-(call.saving_usd or 0), -call.saving_tokens))
    found.schedule.not_warmed.sort(key=lambda prefix: -prefix.misses * prefix.tokens)
    return found


def _shards(requests: pl.LazyFrame, store: Store, window: Window, settings: Settings) -> Iterator[pl.DataFrame]:
    """The requests to caches with markers. Of a group too large for memory, its latest."""
    models = requests.select("provider", "model").unique().collect()
    has_markers = [
        cache_rule(provider, model, None, settings.rules).kind == "breakpoint" for provider, model in models.iter_rows()
    ]
    requests = requests.join(models.filter(has_markers).lazy(), on=("provider", "model"))
    requests, _, _ = number_groups(requests.with_columns(counted=True))
    for piece in {piece.groups[0]: piece for piece in plan(requests, store.distinct_chars(window))}.values():
        yield requests.filter(pl.col("group").is_in(piece.groups), piece.warm <= MOMENT).collect()


def _rates(ledger: Ledger, request: int) -> Rates | None:
    prices = ledger.prices
    plain = float(prices.usd_per_token[request])
    cache_rates = (plain * float(multiple[request]) for multiple in (prices.read, prices.write, prices.long_write))
    rates = (plain, *cache_rates, float(ledger.output_usd_per_token[request]))
    return None if math.isnan(sum(rates)) else Rates(*rates)


def _add(
    found: Plan, warming: Warming, request: Request, rates: Rates | None, store: Store, settings: Settings
) -> None:
    def usd(tokens: float) -> float | None:
        return None if math.isnan(warming.usd_per_token) else tokens * warming.usd_per_token

    best, longer = warming.best, warming.longer_lifetime_cost
    longer_pays = longer is not None and longer < warming.cost
    facts: dict[str, Any] = {name: request[name] for name in ("agent", "route", "provider", "model")}
    facts |= {
        "id": warming.name,
        "tokens": round(warming.tokens),
        "requests": warming.requests,
        "misses": warming.misses,
    }
    facts["longer_lifetime_saving_usd"] = None if longer is None else usd(warming.cost - longer)
    try:
        if best is None or (longer is not None and longer <= best.cost):
            raise NotWarmed(
                "a longer lifetime costs less" if longer_pays else "the calls would cost more than the misses"
            )
        if request["fidelity"] != "exact":
            raise NotWarmed("the log does not have its exact body")
        day = request["timestamp"].date()
        rule = cache_rule(request["provider"], request["model"], day, settings.rules)
        run = stored_run(store, request)
        body = warming_body(run, request["api"], warming.blocks, rule, day, long=best.needs_long_lifetime)
    except NotWarmed as why:
        verdict: Any = "longer_lifetime" if longer_pays else "leave"
        found.schedule.not_warmed.append(Prefix(**facts, verdict=verdict, reason=str(why)))
        return
    calls_per_day = len(best.clock.minutes) * len(best.clock.hours)
    call = Call(
        **facts,
        verdict="warm",
        reason="the calls cost less than the misses, and than a longer lifetime alone",
        purpose=best.clock.purpose,
        cron=best.clock.cron,
        calls_per_day=calls_per_day,
        needs_long_lifetime=best.needs_long_lifetime,
        misses_prevented=warming.misses - best.misses,
        calls_usd=usd(best.calls_cost),
        saving_usd=usd(warming.cost - best.cost),
        saving_tokens=warming.cost - best.cost,
        usd_per_day=usd(best.calls_cost / best.calls * calls_per_day),
        api=request["api"],
        rates=rates,
    )
    # Routes in different shards can share a prefix, which needs only one schedule.
    rival = next((other for other in found.schedule.calls if other.id == call.id), None)
    if rival is None or rival.saving_tokens < call.saving_tokens:
        found.schedule.calls[:] = [*(other for other in found.schedule.calls if other is not rival), call]
        found.bodies[call.id] = body
