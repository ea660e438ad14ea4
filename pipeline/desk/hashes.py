"""The canonical hash of each message of a run."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from pipeline.desk.runs import Run
from pipeline.dialects.hashes import part_hash


class MessageHash(NamedTuple):
    run: int
    message_index: int | None  # a separate system prompt is message 0; None for the tools
    role: str
    hash: str  # 16 hexadecimal digits


def hash_runs(runs: Iterable[Run]) -> list[MessageHash]:
    found = []
    for number, run in enumerate(runs):
        indexes = count()
        for part in run.parts:
            index = None if part.role == "tools" else next(indexes)
            found.append(MessageHash(number, index, part.role, f"{part_hash(part):016x}"))
    return found
