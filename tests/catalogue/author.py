"""What scenarios are written with: made-up text, tools, conversations and well-marked requests."""

import json
import uuid
from random import Random

from tests.catalogue.prompts import Block, Request, assistant, marked, message, user

# fmt: off
VOCABULARY = {
    "en": "a an the we you it is are was has not no so if or and but for with from into over under near when while "
          "ship cargo berth crane pilot tide anchor harbour vessel captain manifest customs tariff pallet freight "
          "weather channel permit inspect load unload moor depart arrive delay notify record weigh seal measure "
          "early late heavy empty safe narrow northern coastal refrigerated hazardous schedule container insurance "
          "quay deck hull rope fuel crew watch signal radio chart route storm fog buoy dock gate yard rail truck",
    "de": "der die das ein eine und oder aber nicht wenn mit von für über Schiff Hafen Ladung Kran Zoll Lotse "
          "prüfen melden wiegen früh spät schwer Brücke Behälter Genehmigung Verspätung Küste Mannschaft Gebühr",
    "ja": "船 港 貨物 税関 確認 報告 到着 出発 遅延 天候 許可 予定 安全 重量 検査 "
          "は が を に で と の する した ます 必ず 次に",
}
# fmt: on
TOKENS_A_WORD = {"en": 1.2, "de": 1.6, "ja": 1.7}


class Author:
    """Writes one scenario's traffic. A scenario draws the same random numbers whether or not it is `fixed`."""

    def __init__(self, seed, target, fixed):
        self.random, self.target, self.fixed = Random(seed), target, fixed

    def words(self, count, language="en"):
        return ("" if language == "ja" else " ").join(self.random.choices(VOCABULARY[language].split(), k=count))

    def text(self, tokens, language="en", joint="\n"):
        """About `tokens` tokens, in sentences."""
        sentences = max(round(tokens / (16 * TOKENS_A_WORD[language] + 2)), 1)
        return joint.join(self.words(16, language).capitalize() + "." for _ in range(sentences))

    def rules(self, tokens=3000, **style):
        """Shared text, long enough for the target to cache."""
        return self.text(tokens * self.target.size, **style)

    def uuid(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def hex(self, digits):
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    def shuffled(self, items):
        """In any order, or as given once fixed."""
        other = self.random.sample(list(items), len(items))
        return list(items) if self.fixed else other

    def tools(self, count=6):
        """About 230 tokens each, sorted by name."""
        names = sorted(f"{self.words(2).replace(' ', '_')}_{self.hex(2)}" for _ in range(count))
        return [Block(self.schema(), "tool", name, description=self.text(120)) for name in names]

    def schema(self):
        names = ("limit", "port", "query", "since", "vessel")
        properties = {name: {"description": self.words(7), "type": "string"} for name in names}
        return json.dumps({"properties": properties, "type": "object"})

    def times(self, count=30, gap=40.0):
        """Uneven start times, `gap` seconds apart on average."""
        return [(number + self.random.uniform(0, 0.6)) * gap for number in range(count)]

    def chat(self, at, turns, asked=60, answered=200, pause=(10, 45)):
        """The time and whole history of each request of one conversation."""
        history = [user(self.text(asked))]
        for _ in range(turns):
            yield at, history
            at += self.random.uniform(*pause)
            history = [*history, assistant(self.text(answered)), user(self.text(asked))]

    def loop(self, at, turns, tools, returned=400, parallel=1, thought=0):
        """The same for an agent that calls tools."""
        history = [user(self.text(100))]
        for _ in range(turns):
            yield at, history
            at += self.random.uniform(6, 25)
            calls = [self.call(self.random.choice(tools).name) for _ in range(parallel)]
            results = [Block(self.text(returned), "result", call.name, call.id) for call in calls]
            thinking = thought and Block(self.text(thought), "thinking")
            history = [*history, assistant(thinking, self.text(30), *calls), user(*results)]

    def call(self, name):
        arguments = {key: self.words(2) for key in ("limit", "port", "query", "since", "vessel")}
        return Block(json.dumps(arguments), "call", name, f"call_{self.hex(16)}")

    def conversation(self, at, turns, tools=()):
        return self.loop(at, turns, tools) if tools else self.chat(at, turns)

    def mark(self, turn, lifetime="short"):
        return marked(turn, lifetime) if self.target.has_markers and turn.blocks else turn

    def raw(self, at, system, messages, tools=(), **more):
        """A request with only the markers given. `system` is a message, a string or a list of strings."""
        return Request(at, more.pop("target", self.target), tuple(tools), as_system(system), tuple(messages), **more)

    def ask(self, at, system, messages, tools=(), lifetime="short", settings=None, **more):
        """A one-off request, with a marker after its system prompt."""
        mode = {"cache_mode": "explicit"} if self.target.cache == "boundary" else {}
        system = self.mark(as_system(system), lifetime)
        return self.raw(at, system, messages, tools, settings=mode | (settings or {}), **more)

    def turn(self, at, system, history, tools=(), after="", lifetime="short", **more):
        """A turn of a conversation, marked after its system prompt and its history. `after` is sent once, unmarked."""
        # GPT-5.6 marks the last message by itself.
        last = self.mark(history[-1], lifetime) if after or self.target.cache == "lookback" else history[-1]
        messages = [*history[:-1], last, *([user(after)] if after else [])]
        return self.raw(at, self.mark(as_system(system), lifetime), messages, tools, **more)


def as_system(content):
    if isinstance(content, str):
        return message("system", content)
    return message("system", *content) if isinstance(content, list) else content


def opened_with(text, history):
    """The history with `text` at the start of its first message."""
    return [user(text + history[0].blocks[0].text), *history[1:]]
