"""The columnar replay equals a plain model that takes one request at a time."""

from dataclasses import dataclass
from itertools import accumulate
from random import Random

import pytest

from tests.pipeline.analysis.prompts import CHARS_A_TOKEN, record, replayed_bill, shared_chars, text

MINIMUM, LOOKBACK, LIFETIMES = 1024, 20, {"*": 300, "**": 3600}
OPENING_CHARS, GRAIN_CHARS = 128, 64


@dataclass
class Entry:
    touched: float
    lifetime: float
    ready: float


def at_markers(requests):
    entries = {}
    for at, wait, blocks in requests:
        reach = list(accumulate(len(content) / CHARS_A_TOKEN for _, content, _ in blocks))
        prefixes = [tuple(block[:2] for block in blocks[: row + 1]) for row in range(len(blocks))]
        markers = [row for row, (_, _, stars) in enumerate(blocks) if stars and reach[row] >= MINIMUM]
        matched = 0
        for row in {row for marker in markers for row in range(max(marker - LOOKBACK + 1, 0), marker + 1)}:
            entry = entries.pop(prefixes[row], None)
            if entry and at - entry.touched <= entry.lifetime:
                entries[prefixes[row]], entry.touched = entry, at
                matched = max(matched, reach[row] * (at >= entry.ready))
        for row in markers:
            earlier = entries.get(prefixes[row])
            ready = min(at + wait, earlier.ready) if earlier else at + wait
            entries[prefixes[row]] = Entry(at, LIFETIMES[blocks[row][2]], ready)
        yield matched


def anywhere(requests):
    for number, (at, _, blocks) in enumerate(requests):
        live = [other for then, _, other in requests[:number] if at - then <= LIFETIMES["*"]]
        tokens = max((matched_chars(blocks, other) for other in live), default=0) / CHARS_A_TOKEN
        yield tokens if tokens >= MINIMUM else 0


def matched_chars(blocks, others):
    chars = 0
    for (role, content, _), (other_role, other, _) in zip(blocks, others, strict=False):
        if (role, content) != (other_role, other):
            inside = shared_chars(content, other) * (role == other_role)
            return chars + (inside // GRAIN_CHARS * GRAIN_CHARS if inside >= OPENING_CHARS else 0)
        chars += len(content)
    return chars


def traffic(random, markers):
    """Each request branches off an earlier one, at a block or inside it, after a gap near some lifetime."""
    requests, at = [], 0
    for number in range(60):
        at += random.choice([1, 1, 2, 20, 20, 150, 299, 300, 301, 3600, 3601] if number % 3 else [1, 2, 20])
        earlier = random.choice(requests[-5:])[2] if requests else []
        kept = [block[:2] for block in earlier[: random.choice([len(earlier), random.randint(0, len(earlier))])]]
        if kept and random.random() < 0.4:
            role, content = kept.pop()
            kept.append((role, content[: random.randrange(len(content))] + text(f"x{random.randrange(3)}", 40)))
        for _ in range(random.choice([0, 1, 2, 2, 19, 20, 21]) if kept else 2):
            tokens = random.choice([10, 100, 700]) if len(kept) < 4 else 10
            kept.append((random.choice("UUA"), text(f"t{random.randrange(3)}", tokens)))
        marked = {len(kept) - 1, *random.choices(range(len(kept)), k=random.randrange(3))} if markers else set()
        stars = [random.choice(["*", "*", "**"]) * (row in marked) for row in range(len(kept))]
        wait = random.choice([0, 1, 3]) * markers
        requests.append((at, wait, [(*block, marker) for block, marker in zip(kept, stars, strict=True)]))
    return requests


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(("model", "plain"), [("claude-sonnet-4-6", at_markers), ("gpt-4o", anywhere)])
def test_the_replay_equals_the_plain_model(model, plain, seed):
    requests = traffic(Random(seed), markers=plain is at_markers)
    _, replayed = replayed_bill([record(at, p, model, labels={"ttft_ms": wait * 1000}) for at, wait, p in requests])
    assert replayed.matched_tokens.tolist() == pytest.approx(list(plain(requests)))
