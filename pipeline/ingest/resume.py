"""Where to go on in a log that may have grown, been rotated or been replaced since it was last read."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from pipeline.ingest.content import Content, open_content
from pipeline.store.checkpoints import Checkpoint
from pipeline.store.files import Entry, files_at


class Start(NamedTuple):
    log: int
    fingerprint: int
    earlier: Checkpoint | None = None  # of the same log
    holds_earlier: bool = False  # all that was read then is still there
    offset: int = 0


def find_start(
    entry: Entry, content: Content, previous: Checkpoint | None, others: Mapping[int, Checkpoint], recipe: int
) -> Start:
    """`previous` is the last reading under this name. `others` are those of nearby files, by fingerprint."""
    fingerprint = content.fingerprint
    fresh = Start(xxh3_64_intdigest(os.fsencode(entry.address), fingerprint), fingerprint)
    same_name = previous is not None and previous.fingerprint == fingerprint
    earlier = previous if same_name else others.get(fingerprint)
    if earlier is None or entry.kind == "pipe" or not (same_name or _has_moved(earlier)):
        return fresh
    continues = earlier.offset > 0 and content.container == "JSON lines" and _last_line_is_there(entry, earlier)
    if not (same_name or continues or earlier.offset == 0):
        return fresh
    unchanged = is_unchanged(entry, earlier)
    edited = same_name and entry.size == earlier.size and not unchanged
    offset = earlier.offset if continues and not edited and earlier.recipe == recipe else 0
    return Start(earlier.log, fingerprint, earlier, continues or unchanged, offset)


def is_unchanged(entry: Entry, checkpoint: Checkpoint) -> bool:
    return entry.kind == "file" and (entry.size, entry.modified_ns) == (checkpoint.size, checkpoint.modified_ns)


def origin_of(log: int, recipe: int) -> int:
    return xxh3_64_intdigest(log.to_bytes(8), recipe)


def _has_moved(checkpoint: Checkpoint) -> bool:
    """Otherwise this file is a copy, whose records are duplicates."""
    entry = files_at(checkpoint.source).entry(checkpoint.source)
    return entry is None or not is_unchanged(entry, checkpoint)


def _last_line_is_there(entry: Entry, checkpoint: Checkpoint) -> bool:
    if not checkpoint.last_line_bytes:
        return False
    with open_content(entry) as content:
        line = content.stream(checkpoint.offset - checkpoint.last_line_bytes).read(checkpoint.last_line_bytes)
    return xxh3_64_intdigest(line) == checkpoint.last_line_hash
