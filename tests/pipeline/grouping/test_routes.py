import gzip
import json

import pytest

from pipeline.errors import CacheleakError
from pipeline.formats.filters import require_stored_fields
from pipeline.grouping.routes import collapse_ids
from tests.pipeline.formats.reading import NATIVE, stored


@pytest.mark.parametrize(
    "an_id",
    [
        "7",
        "123",
        "1a28bf3d-1ee9-42f0-91a8-7835769fb2f4",
        "507f1f77bcf86cd799439011",
        "01ARZ3NDEKTSV4RRFFQ69G5FAV",
        "cus_9s6XKzkNRiz8i3",
        "ord-0012345",
        "PROJ-481",
        "2027-01-02",
        "someone@example.com",
    ],
)
def test_ids_collapse(an_id):
    assert collapse_ids(f"GET /orders/{an_id}/items?page=2") == "GET /orders/{id}/items"


@pytest.mark.parametrize(
    "route",
    [
        "/chat",
        "/v1/chat",
        "/api/2/chat",
        "/api/2024-10-01/chat",
        "/users/alice",
        "/oauth2/callback",
        "/models/gpt-4o",
        "/models/claude-sonnet-4-5-20250929",
        "/route-17",
        "/getUserProfileByEmailV2",
        "/exportHTMLToPDFReport",
        "/feedback/facade",
        "/orders/{order_id}",
        "django__django-11119",
        "test_chat/test_cache[gpt-4.1]",
        "what now?",
    ],
)
def test_names_stay(route):
    assert collapse_ids(route) == route


def test_the_routes_of_the_real_recordings_stay(shared):
    routes = {
        json.loads(line)["route"]
        for log in shared.glob("data/*billed/*.jsonl.gz")
        for line in gzip.decompress(log.read_bytes()).splitlines()
    }
    assert len(routes) > 600
    assert [route for route in routes if collapse_ids(route) != route] == []


GROUPS = [
    ("support", "/orders/123", "1.4"),
    ("support", "/orders/456", "1.5"),
    ("support", "/health", None),
    ("eval-nightly", "/chat", None),
]
ORDERS, HEALTH, EVAL = "support /orders/{id}", "support /health", "eval-nightly /chat"


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, [ORDERS, ORDERS, HEALTH, EVAL]),
        ({"exclude": ["EVAL-*", "/health"]}, [ORDERS, ORDERS]),
        ({"exclude": ["eval", "agent=/health"]}, [ORDERS, ORDERS, HEALTH, EVAL]),
        ({"include": ["support /orders/{id}"]}, [ORDERS, ORDERS]),
        ({"include": ["agent=support", "release=1.?"], "exclude": ["release=1.5"]}, [ORDERS]),
        ({"include": ["route=/chat", "route=/health"]}, [HEALTH, EVAL]),
        ({"include": ["([\\<&~#"]}, []),
    ],
)
def test_include_and_exclude(tmp_path, settings, kept):
    records = [
        NATIVE | {"timestamp": 1_800_000_000 + second, "agent": agent, "route": route, "release": release}
        for second, (agent, route, release) in enumerate(GROUPS)
    ]
    assert [" ".join(row) for row in stored(tmp_path, records, **settings).select("agent", "route").rows()] == kept


def test_a_filter_that_the_store_cannot_apply_is_refused():
    with pytest.raises(CacheleakError, match="does not keep the field 'environment'"):
        require_stored_fields(["eval-*", "model=gpt*", "environment=staging"])


def test_labels_that_look_the_same_are_one(tmp_path):
    spellings = enumerate(["caf\u00e9", "cafe\u0301", " caf\u00e9 "])
    records = [NATIVE | {"timestamp": 1_800_000_000 + n, "agent": name, "route": name} for n, name in spellings]
    assert stored(tmp_path, records).select("agent", "route").rows() == [("caf\u00e9", "caf\u00e9")] * 3
