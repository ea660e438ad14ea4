"""The canonical hash of each message of a run."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.desk.runs import Run
from pipeline.dialects.hashes import message_hashes


class MessageHash(NamedTuple):
    run: int
    message_index: int | None  # a separate system prompt is message 0; None for the tools
    role: str
    hash: str  # 16 hexadecimal digits


def hash_runs(runs: Sequence[Run], first_number: int = 0) -> list[MessageHash]:
    hashes = iter(message_hashes([part for run in runs for part in run.parts]))
    found = []
    for number, run in enumerate(runs, first_number):
        indexes = iter(range(len(run.parts)))
        for part in run.parts:
            index = None if part.role == "tools" else next(indexes)
            found.append(MessageHash(number, index, part.role, f"{next(hashes):016x}"))
    return found
