"""A body's fields other than its prompt. Few combinations occur, so each is parsed once."""

from operator import attrgetter
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from pipeline.dialects.apis import Api
from pipeline.dialects.body import Body
from pipeline.dialects.decoding import as_object, dump, load
from pipeline.dialects.settings import Settings, stated
from pipeline.dialects.usage import STANDARD_TIER, is_regional, price_tier

_FIELDS = (
    *("tool_choice", "function_call", "parallel_tool_calls", "thinking", "reasoning", "reasoning_effort"),
    *("output_config", "output_format", "response_format", "text", "verbosity", "speed", "service_tier"),
    *("inference_geo", "context_management", "cache_control", "prompt_cache_options", "prompt_cache_retention"),
    *("conversation", "thread", "snake_tool_config", "additional_fields", "output_format_config"),
    *("generation_config", "snake_generation_config", "cached_content", "snake_cached_content"),
    "previous_interaction_id",
)
_raw_fields = attrgetter(*_FIELDS)
_REMEMBERED = 1024


class Options(NamedTuple):
    settings: Settings
    settings_json: str
    prewarm: bool
    service_tier: str | None
    regional: bool

    def with_citations(self) -> "Options":
        return _options(self.settings | {"citations": True}, *self[2:])


_known: dict[tuple[str, int, bytes], Options] = {}


def read_options(api: Api, body: Body) -> Options:
    raws = _raw_fields(body)
    more = api.setting_fields(body) if api.setting_fields else None
    key = api.name, xxh3_64_intdigest(b"\0".join(raws)), dump(more) if more else b""
    if (options := _known.get(key)) is None:
        fields = {name: load(raw) for name, raw in zip(_FIELDS, raws, strict=True) if raw} | (more or {})
        tier = price_tier(fields.get("service_tier"))
        settings = stated(api.settings(fields), {"service_tier": None if tier == STANDARD_TIER else tier})
        prewarm = as_object(fields.get("prompt_cache_options")).get("prewarm") is True
        price = price_tier(settings.get("speed")) or tier
        if len(_known) >= _REMEMBERED:
            _known.clear()
        options = _known[key] = _options(settings, prewarm, price, is_regional(fields.get("inference_geo")))
    return options


def _options(settings: Settings, prewarm: bool, service_tier: str | None, regional: bool) -> Options:
    return Options(settings, msgspec.json.encode(settings, order="sorted").decode(), prewarm, service_tier, regional)
