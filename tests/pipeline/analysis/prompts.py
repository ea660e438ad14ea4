"""Requests written as in the providers' worked examples: `S2000*` is 2,000 tokens of system text with a marker.

T is a tool, U a user's text and A the assistant's. `**` asks for the long lifetime, and letters after the number tell
texts of one length apart.
"""

import json
import re
from datetime import UTC, datetime, timedelta
from random import Random

import polars as pl

from pipeline.analysis.costs import bill_for, stepped_read
from pipeline.analysis.rendering import as_the_cache_saw_it
from pipeline.analysis.replay import replay
from pipeline.analysis.run import analyze
from pipeline.analysis.shard import load_shard
from pipeline.formats.native import unmistakable_call
from pipeline.ingest.run import ingest
from pipeline.ingest.tabulate import tabulate
from pipeline.settings import Settings
from pipeline.store.store import Store
from pipeline.window import Window
from tests.pipeline.store.frames import all_texts

CHARS_A_TOKEN = 4
START = datetime(2027, 1, 2, 12, tzinfo=UTC)
SONNET = "claude-sonnet-4-6"
ROLES = {"S": "system", "U": "user", "A": "assistant"}
WORDS = ["berth", "crane", "pilot", "tide", "anchor", "cargo", "permit", "the", "and", "northern", "weigh", "seal"]


def text(name, tokens):
    return " ".join([name, *Random(name).choices(WORDS, k=tokens)])[: tokens * CHARS_A_TOKEN]


def shared_chars(a, b):
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def record(at, prompt, model=SONNET, *, labels=None, usage=None, **fields):
    """`prompt` is a string of blocks, or a list of them in which a pair of a letter and a text is a block too."""
    claude, body = model.startswith("claude"), {"model": model, "messages": []}
    for word in prompt.split() if isinstance(prompt, str) else prompt:
        letter, content, stars = _block(word)
        block = {"type": "text", "text": content}
        if letter == "T":
            block = _tool(content)
        if stars and claude:
            block["cache_control"] = {"type": "ephemeral"} | ({"ttl": "1h"} if stars == "**" else {})
        elif stars:
            block["prompt_cache_breakpoint"] = {"mode": "explicit"}
        if letter == "T" or (letter == "S" and claude):
            body.setdefault("tools" if letter == "T" else "system", []).append(block)
        else:
            body["messages"].append({"role": ROLES[letter], "content": [block]})
    envelope = {"timestamp": (START + timedelta(seconds=at)).isoformat(), "agent": "a", "route": "/r"}
    response = {"id": f"id-{at}-{json.dumps(labels)}"} | ({"usage": usage} if usage else {})
    return envelope | (labels or {}) | {"request": body | fields, "response": response}


def billed(read, write, fresh):
    return {"input_tokens": fresh, "cache_read_input_tokens": read, "cache_creation_input_tokens": write}


def replayed_bill(records, rules=()):
    """With every block at exactly its stated tokens, and no framing."""
    requests, blocks, texts = tabulate(unmistakable_call(json.dumps(each)) for each in records)
    requests, blocks = requests.with_columns(group=0, counted=True), blocks.sort("part", "position")
    shard = load_shard(requests, lambda _: blocks, lambda _: all_texts(texts), rules)
    logged = shard.traffic
    exact = logged.with_rows(tokens=logged.blocks.chars[logged.rows.block] / CHARS_A_TOKEN)
    traffic = as_the_cache_saw_it(exact, shard)
    replayed = replay(traffic)
    return bill_for(replayed, stepped_read(traffic, replayed.matched_tokens)), replayed


def analysed(records, folder, window=None, **settings):
    """The result, and the table of requests in time order."""
    folder.mkdir(exist_ok=True)
    (folder / "log.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    store, settings = Store(folder / "store"), Settings(**settings)
    ingest([str(folder / "log.jsonl")], store, settings)
    result = analyze(store, window or Window(), settings)
    return result, store.outcomes(result).sort("timestamp", pl.col("route")).collect()


def _block(word):
    if not isinstance(word, str):
        return (*word, "")[:3]
    name, letter, tokens, stars = re.fullmatch(r"(([TSUA])(\d+)\w*)(\**)", word).groups()
    return letter, text(name, int(tokens)), stars


def _tool(content):
    """A name that ends in `r` gives the same tool with its schema's keys reversed."""
    name, _, _ = content.partition(" ")
    schema = [("type", "object"), ("properties", {})][:: -1 if name.endswith("r") else 1]
    tool = {"description": "", "input_schema": dict(schema), "name": "look_up"}
    room = len(content) - len(json.dumps(tool, separators=(",", ":")))
    return tool | {"description": text(name.removesuffix("r"), len(content))[:room]}
