"""Small invented logs, and what a store holds of them."""

import json
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from pipeline.ingest.run import ingest
from pipeline.settings import Settings
from pipeline.store.store import Store
from pipeline.window import Window

START = datetime(2027, 1, 2, 12, tzinfo=UTC)
EVERYTHING = Window()


def day(number):
    start = datetime(2027, 1, number, tzinfo=UTC)
    return Window(start, start + timedelta(days=1))


def record(number, on=2, **changes):
    return {
        "timestamp": (START.replace(day=on) + timedelta(seconds=number)).isoformat(),
        "provider": "anthropic",
        "agent": "support",
        "route": "/chat",
        "request": {
            "model": "claude-sonnet-4-5",
            "system": "You answer questions about parcels, “politely” {and} [briefly].",
            "messages": [{"role": "user", "content": f'Where is "parcel" {on}-{number}?\n\\'}],
        },
        "response": {"id": f"msg_{on}_{number:05}", "usage": {"input_tokens": 100 + number, "output_tokens": 5}},
    } | changes


def records(count, first=0, on=2):
    return [record(number, on) for number in range(first, first + count)]


def lines(entries):
    return b"".join(json.dumps(entry, ensure_ascii=False).encode() + b"\n" for entry in entries)


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def read(store, *sources, window=None, executor=None, **settings):
    settings = replace(Settings(), **settings)
    return ingest([str(source) for source in sources], Store(store), settings, window, executor)


def ids(store, window=EVERYTHING):
    return sorted(Store(store).scan_requests(window).collect()["request_id"])


def ids_of(entries):
    return sorted(entry["response"]["id"] for entry in entries)


def contents(address, window=EVERYTHING):
    """All that an analysis can read, but for where in which file each call was."""
    store = Store(address)
    requests = store.scan_requests(window).drop("origin", "sequence").sort("call_key").collect()
    blocks = store.blocks(window, requests["parts"].explode().drop_nulls())
    texts = store.texts(window, blocks["rendered_hash"])
    # A part's key depends on how its JSON was spelt.
    parts = {}
    for block in blocks.iter_rows(named=True):
        parts.setdefault(block.pop("part"), []).append(block | {"text": texts[block["rendered_hash"]]})
    return [call | {"parts": [parts[key] for key in call["parts"]]} for call in requests.iter_rows(named=True)]


def problems(store, window=EVERYTHING):
    return [(found.source.rpartition("/")[2], found.line) for found in Store(store).coverage(window).problems]
