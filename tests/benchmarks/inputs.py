"""Large logs of awkward shapes. Each is a generator of lines, so none is ever held in memory."""

import json
from datetime import UTC, datetime, timedelta
from math import sqrt
from random import Random

from isal import igzip

START = datetime(2027, 1, 1, tzinfo=UTC)
NIGHT_SECONDS = 20 * 3600
LETTERS = (b"eeeettttaaaooiinnsshhrrdlcumwfgypbvk      " * 7)[:254] + b".\n"
MARKER = {"cache_control": {"type": "ephemeral"}}


def text(random, characters):
    return random.randbytes(characters).translate(LETTERS).decode()


def line(at, route, system, messages, read=0, written=0, fresh=3):
    """A call to Claude. Counts are in characters, and billed at four a token."""
    usage = {"input_tokens": fresh, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    record = {
        "timestamp": (START + timedelta(seconds=at)).isoformat(),
        "provider": "anthropic",
        "agent": f"agent-{route % 50}",
        "route": "/" + "".join("ghijklmnop"[int(digit)] for digit in str(route)),  # digits would collapse as an id
        "request": {"model": "claude-sonnet-4-6", "system": [{"type": "text", "text": system} | MARKER]},
        "response": {"id": f"msg_{route}_{at:.6f}", "usage": {name: n // 4 for name, n in usage.items()}},
    }
    record["request"]["messages"] = messages
    return json.dumps(record) + "\n"


def questions(count, routes=20, shared=12_000, asked=400, day=0, together=None):
    """One-off questions behind each route's system prompt. Every third route has a clock on top of it.

    Routes take turns, `together` of them at a time, so that their prompts stay warm.
    """
    random, together = Random(day), together or routes
    for number in range(count):
        at = day * 86_400 + number * min(NIGHT_SECONDS / count, 200 / together)
        batch, turn = divmod(number, max(count * together // routes, 1))
        route, question = batch * together + turn % together, text(random, asked)
        system = text(Random(route), shared)
        if shared < 4096:  # too short to cache
            bill = {"fresh": shared + asked}
        elif route % 3 == 0:
            system, bill = f"Now: {START + timedelta(seconds=at)}\n{system}", {"written": shared, "fresh": asked}
        else:
            bill = {"read" if turn >= together else "written": shared, "fresh": asked}
        yield line(at, route, system, [{"role": "user", "content": question}], **bill)


def conversation(turns):
    random, history = Random(0), []
    system = text(random, 6000)
    for turn in range(turns):
        said, sent = text(random, 50), len(system) + 100 * turn
        newest = {"role": "user", "content": [{"type": "text", "text": said} | MARKER]}
        bill = {"read": sent - 50, "written": 100} if turn else {"written": sent + 50}
        yield line(turn * 10, 1, system, [*history, newest], **bill)
        history += [{"role": "user", "content": said}, {"role": "assistant", "content": text(random, 50)}]


def unique_text(count):
    random = Random(0)
    for number in range(count):
        messages = [{"role": "user", "content": text(random, 8000)}]
        yield line(number * NIGHT_SECONDS / count, number % 20, text(random, 12_000), messages, 0, 12_000, 8000)


def one_file(lines, folder):
    with (folder / "log.jsonl").open("w") as log:
        log.writelines(lines)


def one_gzip_file(lines, folder):
    with igzip.open(folder / "log.jsonl.gz", "wt") as log:
        log.writelines(lines)


def a_file_each(lines, folder):
    for number, record in enumerate(lines):
        (folder / f"{number // 5000:03}").mkdir(exist_ok=True)
        (folder / f"{number // 5000:03}" / f"{number}.jsonl").write_text(record)


def tiny_requests(count):
    return questions(count, shared=120, asked=60)


def _of(count, share):
    return max(round(count * share), 3)


# Each shape's name, its lines for a share of its full size in bytes, and how they are laid out on disk.
SHAPES = {
    "small-requests": ("5 million small requests", lambda share: tiny_requests(_of(5_000_000, share)), one_file),
    "many-groups": (
        "50,000 groups",
        lambda share: questions(6 * _of(50_000, share), _of(50_000, share), shared=5000, together=1),
        one_file,
    ),
    # Every turn repeats those before it, so the log grows with the square of their number.
    "long-conversation": ("One conversation of 5,000 turns", lambda s: conversation(_of(5000, sqrt(s))), one_file),
    "large-prompts": ("Prompts of 5 MB", lambda share: questions(_of(400, share), 2, shared=5_000_000), one_file),
    "unique-text": ("All-unique text", lambda share: unique_text(_of(100_000, share)), one_file),
    "one-gzip": ("One gzip file, 4 GB unpacked", lambda share: questions(_of(300_000, share)), one_gzip_file),
    "tiny-files": ("100,000 tiny files", lambda share: tiny_requests(_of(100_000, share)), a_file_each),
}
