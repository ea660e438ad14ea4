"""Bills one request at a time by the providers' documented rules. It is slow and plain on purpose."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

from tests.catalogue.prompts import Block

FIRST_TOKEN_SECONDS = 1.5  # an entry can be read once its writer's response has begun
LIFETIMES = {"lookback": {"short": 300, "long": 3600}, "boundary": {"short": 1800, "long": 43_200}}
LOOKBACK = 20
CLAUDE_TOOL_PROMPT_TOKENS = 497
IMAGE_TOKENS = 972  # 1000 by 750 pixels
ATTRIBUTION = "x-anthropic-billing-header:"
# Splits like a real tokenizer, so that prose, digits, JSON and Japanese each have their own length in tokens.
TOKEN = re.compile(r" ?[A-Za-z]{1,6}|\d{1,3}| ?[!-/:-@\[-`{-~]{1,3}|\s+|.")


@dataclass
class Bill:
    total: int
    read: int
    written: dict = field(default_factory=dict)  # by lifetime

    @property
    def fresh(self):
        return self.total - self.read - sum(self.written.values())

    def weight(self, target):
        """The cost in tokens at the full input price."""
        return self.fresh + self.read * target.read + sum(n * target.write[life] for life, n in self.written.items())


@dataclass
class Entry:
    ready: float
    expires: float
    renewal: float  # seconds that a read buys; 0 where it buys none


@dataclass
class Position:
    """The end of a block."""

    prefix: int
    tokens: int
    role: str
    block: Block
    ends_message: bool


def tokenize(text):
    return TOKEN.findall(text)


@lru_cache(maxsize=512)
def block_tokens(kind, name, call_id, description, text):
    if kind == "image":
        return (text,) * IMAGE_TOKENS
    return (kind, *tokenize(name + call_id + description + text))


class Biller:
    """One provider's caches. Requests must arrive in time order."""

    def __init__(self):
        self.entries = {}
        self.sightings = {}

    def bill(self, request):
        request = request.upstream or request
        return self._marked(request) if request.target.has_markers else self._automatic(request)

    def _live(self, prefix, request):
        entry = self.entries.get(prefix)
        return entry is not None and entry.ready <= request.at <= entry.expires and not request.evicted

    def _marked(self, request):
        target, at, positions = request.target, request.at, _positions(request)
        writes, lookups = (_claude_plan if target.cache == "lookback" else _gpt_plan)(request, positions)
        hit = max((index for index in lookups if self._live(positions[index].prefix, request)), default=-1)
        for position in positions[: hit + 1]:
            if self._live(position.prefix, request):
                entry = self.entries[position.prefix]
                entry.expires = max(entry.expires, at + entry.renewal)

        done = positions[hit].tokens if hit >= 0 else 0
        bill = Bill(positions[-1].tokens + 3, done, {"short": 0, "long": 0})
        for index, lifetime in writes:
            position, seconds = positions[index], LIFETIMES[target.cache][lifetime]
            if position.tokens < target.minimum:
                continue
            bill.written[lifetime] += max(position.tokens - done, 0)
            done = max(done, position.tokens)
            entry = self.entries.get(position.prefix)
            if entry is None or entry.expires < at or request.evicted:
                renewal = 0 if (target.cache, lifetime) == ("boundary", "long") else seconds
                self.entries[position.prefix] = Entry(at + FIRST_TOKEN_SECONDS, at + seconds, renewal)
        return bill

    def _automatic(self, request):
        target, tokens = request.target, []
        for role, blocks in _parts(request):
            tokens += [role] * bool(blocks)
            for block in blocks:
                tokens += _tokens(block)
        seconds = {"in_memory": 420, "24h": 1800}.get(request.settings.get("retention"), target.seconds)
        prefix, read, steps = _scope(request), 0, len(tokens) // target.step
        for step in range(1, steps + 1):
            prefix = hash((prefix, *tokens[(step - 1) * target.step : step * target.step]))
            if self._live(prefix, request):
                read = step * target.step
            # DeepSeek stores a request's whole input, and a shorter prefix once two requests have shared it.
            self.sightings[prefix] = self.sightings.get(prefix, 0) + 1
            if target.cache == "interval" or step == steps or self.sightings[prefix] > 1:
                self.entries[prefix] = Entry(request.at, request.at + seconds, seconds)
        return Bill(len(tokens) + 3, read if read >= target.minimum else 0)


def _tokens(block):
    return block_tokens(block.kind, block.name, block.id, block.description, block.text)


def _scope(request):
    target, settings = request.target, request.settings
    effort = None if target.cache == "lookback" else settings.get("effort")
    key = settings.get("cache_key") if target.cache == "boundary" else None
    return hash((target.provider, target.model, request.labels.get("deployment"), effort, key))


def _parts(request):
    """Roles and their blocks, as the provider renders them."""
    target, system = request.target, request.system.blocks
    if target.provider == "anthropic" and system and system[0].text.startswith(ATTRIBUTION):
        system = system[1:]
    head = [("tools", [tool for tool in request.tools if not tool.deferred]), (request.system.role, system)]
    spoken = [n for n, turn in enumerate(request.messages) if turn.role == "user" and turn.blocks[0].kind != "result"]
    forgotten = spoken[-1] if target.drops_thinking else 0
    turns = [
        (turn.role, [block for block in turn.blocks if block.kind != "thinking" or n >= forgotten])
        for n, turn in enumerate(request.messages)
    ]
    return (head[::-1] if target.system_first else head) + turns


def _positions(request):
    claude = request.target.cache == "lookback"
    prefix, tokens, positions = _scope(request), CLAUDE_TOOL_PROMPT_TOKENS if claude and request.tools else 0, []
    for number, (role, blocks) in enumerate(_parts(request)):
        if number == 2 and claude:  # these settings leave tools and system cached
            prefix = hash((prefix, *map(request.settings.get, ("tool_choice", "thinking", "effort"))))
        for count, block in enumerate(blocks, 1):
            prefix = hash((prefix, role, block.kind, block.name, block.id, block.description, block.text))
            tokens += len(_tokens(block)) + (count == 1)
            positions.append(Position(prefix, tokens, role, block, count == len(blocks)))
    return positions


def _markers(positions):
    return [(index, position.block.marker) for index, position in enumerate(positions) if position.block.marker]


def _claude_plan(request, positions):
    """Where entries are written, with their lifetimes, and where they are looked for."""
    writes = _markers(positions)
    if request.settings.get("automatic_marker"):
        writes.append((len(positions) - 1, "short"))
    assert len(writes) <= 4, "a fifth marker is an HTTP 400"

    def run(index):
        kind = positions[index].block.kind
        return kind if kind in ("call", "result") and request.target.provider == "anthropic" else index

    places = [list(indexes) for _, indexes in groupby(range(len(positions)), run)]
    place_of = {index: number for number, indexes in enumerate(places) for index in indexes}
    return writes, [
        index for mark, _ in writes for index in range(mark + 1) if place_of[mark] - place_of[index] < LOOKBACK
    ]


def _gpt_plan(request, positions):
    markers = _markers(positions)
    lookups = [index for index, _ in markers]
    if request.settings.get("cache_mode") == "explicit":
        return markers[-4:], lookups
    ends = [(index, position.role) for index, position in enumerate(positions) if position.ends_message]
    opening = [index for index, role in ends if role == request.system.role][:1]
    eligible = [index for index, role in ends if role == "user"]
    return [*markers[-3:], (eligible[-1], "short")], [*lookups, *opening, *eligible[-LOOKBACK - 1 :]]
