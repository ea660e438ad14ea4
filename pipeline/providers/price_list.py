"""One model's price at one time: genai-prices, then our table of its gaps, then the user's own prices."""

import tomllib
from collections.abc import Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from pipeline.providers.identity import identify
from pipeline.providers.price_settings import Discount, PriceOverride

_LISTED_AS = {"bedrock": "aws", "vertex": "google", "gemini": "google", "xai": "x-ai"}
_LATEST = datetime(9000, 1, 1, tzinfo=UTC)
_SELF_HOSTED = ("vllm", "sglang", "ollama")
_PRICE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")


class Rates(NamedTuple):
    """US dollars a million tokens. None is unknown."""

    input: float | None = None
    read: float | None = None
    write: float | None = None
    long_write: float | None = None
    output: float | None = None

    def times(self, factor: float) -> "Rates":
        return Rates(*(None if rate is None else rate * factor for rate in self))


class Case(NamedTuple):
    provider: str
    model: str
    service_tier: str | None
    regional: bool
    time: datetime
    input_tokens: int


def rates_for(case: Case, prices: Sequence[PriceOverride] = (), discounts: Sequence[Discount] = ()) -> Rates:
    scope = case.provider, case.model, case.time.date()
    override = next((price for price in reversed(prices) if price.applies(*scope)), None)
    discount = next((discount.percent for discount in reversed(discounts) if discount.applies(*scope)), 0.0)
    if override and override.like:
        provider, model = _like(case.provider, override.like)
        case = case._replace(provider=provider, model=model)
    gaps = _gaps(case.provider, case.model)
    standard, rates = _listed(case._replace(service_tier=None)), _listed(case)
    factor = 1 - discount / 100
    if override and override.input is not None:
        return _overridden(_filled(standard, gaps), override, gaps).times(factor * _tier_factor(case, gaps))
    if rates == standard:
        factor *= _tier_factor(case, gaps)
    if case.regional:
        factor *= gaps.get("regional", 1.0)
    return _filled(rates, gaps).times(factor)


def size_thresholds(provider: str, model: str, prices: Sequence[PriceOverride] = ()) -> set[int]:
    """The input sizes above which the model's price may change."""
    names = [(provider, model), *(_like(provider, price.like) for price in prices if price.like)]
    thresholds = set()
    for info in filter(None, (_find(*name) for name in names)):
        dated = [info.prices] if isinstance(info.prices, ModelPrice) else [entry.prices for entry in info.prices]
        for listed in (*dated, *(variant.prices for variant in info.price_variants or ())):
            for key in _PRICE_KEYS:
                if isinstance(price := getattr(listed, key), TieredPrices):
                    thresholds |= {tier.start for tier in price.tiers}
    return thresholds


def _like(provider: str, like: str) -> tuple[str, str]:
    at_own_provider = identify(provider, like)
    return at_own_provider if _find(*at_own_provider) else identify(None, like)


def _tier_factor(case: Case, gaps: dict[str, float]) -> float:
    """The tier's price over the standard one. Tiers were sold before the list began to record them."""
    if case.service_tier is None:
        return 1.0
    for dated in (case, case._replace(time=_LATEST)):
        standard, tiered = _listed(dated._replace(service_tier=None)).input, _listed(dated).input
        if standard and tiered and tiered != standard:
            return tiered / standard
    return gaps.get(case.service_tier, 1.0)


def _overridden(listed: Rates, override: PriceOverride, gaps: dict[str, float]) -> Rates:
    scaled = listed.times(override.input / listed.input) if listed.input and override.input else Rates()
    defaults = Rates(None, None, scaled.write, scaled.long_write, listed.output)
    given = (override.input, override.read, override.write, override.long_write, override.output)
    return _filled(
        Rates(*(default if own is None else own for own, default in zip(given, defaults, strict=True))), gaps
    )


def _filled(rates: Rates, gaps: dict[str, float]) -> Rates:
    """A model that lists no cache price charges cached tokens like any other."""
    if rates.input is None:
        return Rates()
    read = rates.input * gaps.get("read", 1.0) if rates.read is None else rates.read
    write = rates.input * gaps.get("write", 1.0) if rates.write is None else rates.write
    long_write = rates.long_write
    if long_write is None:
        long_write = rates.input * gaps["long_write"] if "long_write" in gaps else write
    return Rates(rates.input, read, write, long_write, rates.output)


def _listed(case: Case) -> Rates:
    if case.provider == "openrouter" and case.model.endswith(":free"):
        return Rates(0.0, 0.0, 0.0, 0.0, 0.0)
    info = _find(case.provider, case.model)
    if info is None:
        return Rates()
    tier = case.service_tier
    listed = info.get_prices(case.time, {"processing": tier, "service_tier": tier, "speed": tier} if tier else None)
    rates = Rates(*(_at_size(getattr(listed, key), case.input_tokens) for key in _PRICE_KEYS))
    # A write price below the input price is a storage fee, as on OpenRouter's Gemini, and not the whole price.
    return rates._replace(write=None) if (rates.write or 0) < (rates.input or 0) else rates


def _at_size(price: Any, input_tokens: int) -> float | None:
    if isinstance(price, TieredPrices):
        price = next((tier.price for tier in reversed(price.tiers) if input_tokens > tier.start), price.base)
    return None if price is None else float(price)


@lru_cache(maxsize=4096)
def _find(provider: str, model: str) -> ModelInfo | None:
    if provider in _SELF_HOSTED:
        return None
    listed = get_snapshot().providers
    host = find_provider_by_id(listed, _LISTED_AS.get(provider, provider))
    if host and (info := host.find_model(model, all_providers=listed)):
        return info
    if host is None or provider == "openrouter":
        # A gateway passes on the price of the model's maker.
        maker = identify(None, model)
        if maker != (provider, model) and maker[0] != "unknown":
            return _find(*maker)
    return None


@lru_cache(maxsize=4096)
def _gaps(provider: str, model: str) -> dict[str, float]:
    multiples: dict[str, float] = {}
    for gap in reversed(_gap_table()):
        if fnmatchcase(provider, gap.get("provider", "*")) and fnmatchcase(model, gap.get("model", "*")):
            multiples |= {name: value for name, value in gap.items() if isinstance(value, float)}
    return multiples


@cache
def _gap_table() -> list[dict[str, Any]]:
    table: list[dict[str, Any]] = tomllib.loads(files(__package__).joinpath("price_gaps.toml").read_text("utf-8"))[
        "gap"
    ]
    return table
