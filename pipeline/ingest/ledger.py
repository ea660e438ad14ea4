"""From what the workers read to what the commit records: checkpoints, and the trouble met."""

import os
from collections.abc import Sequence

from xxhash import xxh3_64_intdigest

from pipeline.ingest.reading import Piece, Reading
from pipeline.ingest.rejections import Rejections
from pipeline.ingest.resume import Start, origin_of
from pipeline.store.checkpoints import READ_AGAIN, Checkpoint
from pipeline.store.commits import Trouble


class Ledger:
    def __init__(self, recipe: int, troubled: set[str], only_file: bool) -> None:
        """`troubled` are the logs with trouble on record. The only file named is never passed over as no log."""
        self._recipe, self._troubled, self._only_file = recipe, troubled, only_file
        self.checkpoints: list[Checkpoint] = []
        self.troubles: list[Trouble] = []
        self.reread: dict[str, int] = {}
        self.relabelled: list[tuple[str, str]] = []

    def enter(self, piece: Piece, readings: Sequence[Reading]) -> None:
        """One file, with the readings of its pieces in order."""
        entry, previous = piece.entry, piece.previous
        start = readings[0].start or _unopened(piece)
        earlier = start.earlier if start.offset else None
        reading = _joined(readings, earlier)
        folder, _, name = storable(entry.address).rpartition("/")
        size = READ_AGAIN if reading.try_again or entry.kind == "pipe" else entry.size
        origin = origin_of(start.log, self._recipe)
        checkpoint = Checkpoint(
            *(folder, name, size, entry.modified_ns, start.log, self._recipe, origin, start.fingerprint),
            *(start.offset, reading.offset, reading.lines, reading.last_line_bytes, reading.last_line_hash),
            calls=reading.calls,
            sound_records=reading.sound_records,
            first_us=reading.first_us,
            last_us=reading.last_us,
        )
        self.checkpoints.append(checkpoint)
        troubles = self._troubles(checkpoint, reading)
        self.troubles += troubles
        if troubles or (self._troubled and f"{start.log:x}" in self._troubled):
            self.reread[f"{start.log:x}"] = start.offset
        if previous and previous.log != start.log and _was_corrected(previous, checkpoint):
            self.reread[f"{previous.log:x}"] = 0
        if start.earlier and start.earlier.origin != origin:
            # Settings that make nothing of the log, such as a wrong --format, must not erase what others read.
            if reading.try_again or not (reading.calls or reading.excluded):
                checkpoint.origin = start.earlier.origin
            elif start.holds_earlier and not start.offset:
                self.relabelled.append((f"{start.earlier.origin:x}", f"{origin:x}"))

    def _troubles(self, checkpoint: Checkpoint, reading: Reading) -> list[Trouble]:
        """Also fills in the checkpoint's counts of it."""
        if not (reading.rejections or reading.unfinished or reading.failure):
            return []
        log, source = checkpoint.log, checkpoint.source
        if not (reading.recognised or reading.meant_as_log or self._only_file):
            # Were it to grow, what is added should be judged with the rest.
            checkpoint.offset = 0
            return [Trouble(log=f"{log:x}", source=source, offset=0, verdict="skipped")]
        whole, unfinished = reading.rejections or Rejections(), reading.unfinished or Rejections()
        checkpoint.rejected_records, checkpoint.unfinished_records = whole.total, unfinished.total
        checkpoint.unreadable = bool(reading.failure) or not (reading.sound_records or checkpoint.start)
        first, last = whole.trouble(log, source, checkpoint.start), unfinished.trouble(log, source, checkpoint.offset)
        if reading.failure:
            last.examples.append((None, None, reading.failure))
        if checkpoint.unreadable:
            last.verdict = "unreadable"
        return [trouble for trouble in (first, last) if trouble.examples or trouble.verdict]


def storable(address: str) -> str:
    """A file's name need not be UTF-8."""
    return address if address.isascii() else os.fsencode(address).decode(errors="backslashreplace")


def _unopened(piece: Piece) -> Start:
    """A file that cannot be opened tonight keeps its place for tomorrow."""
    if previous := piece.previous:
        return Start(previous.log, previous.fingerprint, previous, offset=previous.offset)
    return Start(xxh3_64_intdigest(os.fsencode(piece.entry.address)), 0)


def _joined(readings: Sequence[Reading], earlier: Checkpoint | None) -> Reading:
    """As far as each piece began where the one before it ended. Lines are numbered from the file's first."""
    first = readings[0]
    if len(readings) == 1 and not (earlier or first.rejections or first.unfinished):
        return first
    whole = Reading(meant_as_log=first.meant_as_log)
    if earlier:
        whole.offset, whole.lines, whole.closing_us = earlier.offset, earlier.lines, earlier.last_us
        whole.last_line_bytes, whole.last_line_hash = earlier.last_line_bytes, earlier.last_line_hash
    opening_us = next((reading.opening_us for reading in readings if reading.opening_us is not None), None)
    for reading in readings:
        whole.failure = reading.failure
        if reading.first_byte != whole.offset:
            # A piece that starts inside an unfinished last line has nothing of its own.
            whole.try_again = reading.try_again or bool(reading.lines or reading.sound_records)
            break
        near_us = opening_us if whole.closing_us is None else whole.closing_us
        if reading.rejections:
            whole.rejections = whole.rejections or Rejections()
            whole.rejections.extend(reading.rejections, whole.lines, near_us)
        if reading.unfinished:
            whole.unfinished = Rejections()
            whole.unfinished.extend(reading.unfinished, whole.lines, near_us)
        _add(whole, reading)
        if reading.try_again:
            break
    return whole


def _add(whole: Reading, reading: Reading) -> None:
    if reading.lines:
        whole.offset, whole.lines = reading.offset, whole.lines + reading.lines
        whole.last_line_bytes, whole.last_line_hash = reading.last_line_bytes, reading.last_line_hash
    whole.calls += reading.calls
    whole.sound_records += reading.sound_records
    whole.excluded |= reading.excluded
    whole.recognised |= reading.recognised
    whole.try_again = reading.try_again
    if reading.closing_us is not None:
        times = [time for part in (whole, reading) for time in (part.first_us, part.last_us) if time is not None]
        whole.first_us, whole.last_us, whole.closing_us = min(times), max(times), reading.closing_us


def _was_corrected(old: Checkpoint, new: Checkpoint) -> bool:
    """Whether new content under the old name is the same log put right, and not the next in a rotation."""
    if old.first_us is None or old.last_us is None:
        return not (old.start or old.sound_records) or (new.first_us is None and new.name != "-")
    if new.first_us is None or new.last_us is None:
        return False
    return (new.first_us < old.last_us and old.first_us < new.last_us) or new.first_us == old.first_us
