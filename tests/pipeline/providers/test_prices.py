from datetime import UTC, date, datetime

import polars as pl
import pytest

from pipeline.providers.prices import RATES, Discount, PriceOverride, price_data_version, with_rates
from pipeline.store.schema import REQUESTS

ORDINARY = {
    "timestamp": datetime(2026, 8, 1, 12, tzinfo=UTC),
    "provider": "anthropic",
    "model": "claude-sonnet-4-5",
    "service_tier": None,
    "regional": False,
    "input_tokens": 10_000,
}
SONNET = (3, 0.3, 3.75, 6, 15)
UNKNOWN = (None,) * 5


def priced(*changes, **settings):
    """US dollars a million tokens: input, read, write, long write and output."""
    requests = pl.DataFrame([ORDINARY | change for change in changes], {name: REQUESTS[name] for name in ORDINARY})
    return with_rates(requests, **settings).select((pl.col(*RATES) * 1e6).round(6)).rows()


def on(provider, model, **more):
    return {"provider": provider, "model": model, **more}


CASES = {
    "standard": ({}, SONNET),
    "at the size threshold": ({"input_tokens": 200_000}, SONNET),
    "above it": ({"input_tokens": 200_001}, (6, 0.6, 7.5, 12, 22.5)),
    "size unknown": ({"input_tokens": None}, SONNET),
    "no clock": ({"timestamp": None}, SONNET),
    "batch": ({"service_tier": "batch"}, (1.5, 0.15, 1.875, 3, 7.5)),
    "regional": ({"regional": True}, (3.3, 0.33, 4.125, 6.6, 16.5)),
    "Bedrock's region is charged once, and its batch is half": (
        on("bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", regional=True, service_tier="batch"),
        (1.65, 0.165, 2.0625, 3.3, 8.25),
    ),
    "Vertex": (on("vertex", "claude-sonnet-4-5@20250929"), SONNET),
    "OpenRouter's hour": (on("openrouter", "anthropic/claude-sonnet-4.6"), SONNET),
    "OpenRouter at the maker's price": (on("openrouter", "google/gemini-3-pro-preview"), (2, 0.2, 2, 2, 12)),
    "free": (on("openrouter", "google/gemini-3-pro-preview:free"), (0, 0, 0, 0, 0)),
    "no write premium": (on("openai", "gpt-4.1"), (2, 0.5, 2, 2, 8)),
    "priority": (on("openai", "gpt-4.1", service_tier="priority"), (3.5, 0.875, 3.5, 3.5, 14)),
    "twelve hours": (on("openai", "gpt-5.6-sol"), (5, 0.5, 6.25, 12.5, 30)),
    "Nova": (on("bedrock", "us.amazon.nova-lite-v1:0"), (0.06, 0.015, 0.06, 0.06, 0.24)),
    "Mistral's reads": (on("mistral", "mistral-large-latest"), (2, 0.2, 2, 2, 6)),
    "a gateway": (on("our gateway", "claude-sonnet-4-5"), SONNET),
    "unknown model": (on("azure", "chat-prod"), UNKNOWN),
    "self-hosted": (on("vllm", "deepseek-chat"), UNKNOWN),
}


@pytest.mark.parametrize(("change", "rates"), CASES.values(), ids=CASES)
def test_listed_prices(change, rates):
    assert priced(change) == [rates]


def test_rows_keep_their_order():
    changes, rates = zip(*CASES.values(), strict=True)
    assert priced(*changes, *reversed(changes)) == [*rates, *reversed(rates)]
    assert priced() == []


def input_prices(provider, model, *times):
    changes = [on(provider, model, timestamp=time and datetime(*time, tzinfo=UTC)) for time in times]
    return [rates[0] for rates in priced(*changes)]


def test_prices_follow_the_date_and_the_hour():
    assert input_prices("gemini", "gemini-3.8-flash", (2026, 12, 31, 23, 59), (2027, 1, 1)) == [0.75, 1.5]
    assert input_prices("deepseek", "deepseek-chat", (2025, 9, 4, 16, 29), (2025, 9, 4, 16, 31)) == [0.27, 0.135]


def test_a_made_up_year_gets_the_current_price():
    assert len(set(input_prices("gemini", "gemini-3.8-flash", (2000, 1, 1), (9999, 1, 1), None))) == 1


@pytest.mark.parametrize(
    ("change", "settings", "rates"),
    [
        pytest.param({}, {"prices": [PriceOverride(input=2, read=0.1)]}, (2, 0.1, 2.5, 4, 15), id="own price"),
        pytest.param(
            {"service_tier": "batch"},
            {"prices": [PriceOverride(input=2, read=0.1)]},
            (1, 0.05, 1.25, 2, 7.5),
            id="own price in a batch",
        ),
        pytest.param(
            on("vllm", "qwen3"),
            {"prices": [PriceOverride(model="Qwen*", input=1, read=0)]},
            (1, 0, 1, 1, None),
            id="unlisted model",
        ),
        pytest.param(
            on("azure", "chat-prod"),
            {"prices": [PriceOverride(model="chat-prod", like="gpt-4.1")]},
            (2, 0.5, 2, 2, 8),
            id="deployment name",
        ),
        pytest.param(
            {}, {"prices": [PriceOverride(input=1, read=1, since=date(2026, 8, 2))]}, SONNET, id="not yet in force"
        ),
        pytest.param({}, {"discounts": [Discount(provider="openai", percent=50)]}, SONNET, id="another's discount"),
        pytest.param(
            {},
            {"discounts": [Discount(percent=50), Discount(model="claude-*", percent=20)]},
            (2.4, 0.24, 3, 4.8, 12),
            id="the last discount wins",
        ),
    ],
)
def test_own_prices(change, settings, rates):
    assert priced(change, **settings) == [rates]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        pytest.param(lambda: PriceOverride(input=1), "needs `input` and `read`", id="no read price"),
        pytest.param(lambda: PriceOverride(input=-1, read=0), "not below 0", id="negative"),
        pytest.param(lambda: Discount(percent=120), "from 0 to 100", id="more than all"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_the_version_names_its_source():
    assert price_data_version().startswith("genai-prices 0.")
