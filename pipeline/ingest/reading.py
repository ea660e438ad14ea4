"""Reading one piece of a log: a whole file, or the lines that start in a range of its bytes."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from pipeline.call import Call
from pipeline.errors import BadRecord
from pipeline.formats.base import EXCLUDED, Link, Rejected
from pipeline.formats.reader import Reader
from pipeline.ingest import containers
from pipeline.ingest.content import Content, open_content
from pipeline.ingest.lines import Lines, skip_line
from pipeline.ingest.record import Record
from pipeline.ingest.rejections import Rejections
from pipeline.ingest.resume import Start, find_start, origin_of
from pipeline.ingest.writer import TableWriter
from pipeline.store.checkpoints import Checkpoint
from pipeline.store.files import Entry, reason

PROGRESS_BYTES = 8 << 20
TABLE_ROWS_TRIED = 1000  # the rows of a table are all alike
JOINED_RECORDS_TRIED = 1000  # in one line, before it is taken for junk
ATTACHMENT_WAIT_NS = 3600 * 10**9  # a body can land after its record


class Piece(NamedTuple):
    entry: Entry
    previous: Checkpoint | None
    start: Start | None = None  # found beforehand for a file that is split
    first_byte: int = 0
    end_byte: int | None = None


class Reading(msgspec.Struct, gc=False):
    start: Start | None = None  # None if the file was never opened
    first_byte: int = 0
    offset: int = 0  # after the last whole line of JSON lines
    lines: int = 0
    last_line_bytes: int = 0
    last_line_hash: int = 0
    calls: int = 0
    sound_records: int = 0
    excluded: bool = False  # some call was left out on purpose
    recognised: bool = False  # some record is in a known format, sound or not
    meant_as_log: bool = True
    rejections: Rejections | None = None
    unfinished: Rejections | None = None
    opening_us: int | None = None  # of the first call and the last, in the file's order
    closing_us: int | None = None
    first_us: int | None = None
    last_us: int | None = None
    failure: str | None = None  # why the file as a whole could not be read
    try_again: bool = False


class Surroundings(NamedTuple):
    """What a piece needs to know of the other files."""

    recipe: int
    others: Mapping[int, Checkpoint]  # by fingerprint
    attachments: Mapping[str, str]  # addresses by name


class PieceReader:
    def __init__(
        self, reader: Reader, writer: TableWriter, surroundings: Surroundings, on_progress: Callable[[int], None] | None
    ) -> None:
        self._on_progress, self._done, self._reported = on_progress, 0, 0
        self._reader, self._writer, self._surroundings = reader, writer, surroundings
        self._reading = Reading()
        self._lines: Lines | None = None
        self._line = 0
        self._refusals: list[str] = []  # of the current record, as not being in any format
        self._first_refused = b""

    def read(self, piece: Piece, fetched: bytes | OSError | None) -> Reading:
        reading = self._reading = Reading(piece.start)
        self._lines, self._line, self._first_refused = None, 0, b""
        try:
            if isinstance(fetched, OSError):
                raise fetched
            with open_content(piece.entry, fetched) as content:
                self._read_content(piece, content)
        except FileNotFoundError:
            reading.try_again = True  # rotated away since it was listed
        except OSError as error:
            reading.failure, reading.try_again = f"the file cannot be read: {reason(error)}", True
        if lines := self._lines:
            reading.offset, reading.lines = lines.offset, lines.count
            reading.last_line_bytes, reading.last_line_hash = len(lines.last_line), xxh3_64_intdigest(lines.last_line)
        return reading

    def _read_content(self, piece: Piece, content: Content) -> None:
        reading, (recipe, others, listed), entry = self._reading, self._surroundings, piece.entry
        start = reading.start = piece.start or find_start(entry, content, piece.previous, others, recipe)
        if content.fingerprint != start.fingerprint:
            reading.try_again = True  # rotated since it was split
            return
        records = self._records(piece, content, start)
        attachments = containers.Attachments(entry.address, listed)
        self._read_records(records, attachments, origin_of(start.log, recipe))
        if attachments.missing and time.time_ns() - entry.modified_ns < ATTACHMENT_WAIT_NS:
            reading.try_again, self._lines = True, None
        if content.damage:
            self._note_damage(content.damage[0])
        if not (reading.recognised or start.offset or containers.is_empty(content)):
            refused = sum(found.total for found in (reading.rejections, reading.unfinished) if found)
            reading.meant_as_log = containers.meant_as_log(content, entry.address, self._first_refused, refused)
            if not refused and content.container not in ("JSON", "Parquet"):
                reading.failure = containers.why_no_records(content)

    def _records(self, piece: Piece, content: Content, start: Start) -> Iterable[Record]:
        offset = max(start.offset, piece.first_byte)
        if offset > start.offset:
            stream = content.stream(offset - 1)
            offset += skip_line(stream) - 1
            records: Iterable[Record] = Lines(stream, offset, piece.end_byte)
        elif offset or piece.end_byte:
            records = Lines(content.stream(offset), offset, piece.end_byte)
        else:
            records = containers.records_of(content, piece.entry.address)
        self._reading.first_byte = offset
        if isinstance(records, Lines):
            self._lines = records
        return self._while_promising(iter(records)) if content.container in ("CSV", "Parquet") else records

    def _while_promising(self, rows: Iterator[Record]) -> Iterator[Record]:
        yield from islice(rows, TABLE_ROWS_TRIED)
        if self._reading.recognised:
            yield from rows

    def _read_records(self, records: Iterable[Record], attachments: containers.Attachments, origin: int) -> None:
        reading, writer = self._reading, self._writer
        place = -1
        for offset, log_format, item in self._reader.read(self._offered(records), attachments):
            if type(item) is Call:
                place = max(offset, place + 1)  # one record can hold several calls
                try:
                    writer.add_call(item, log_format, place, origin)
                except BadRecord as error:
                    item = Rejected(str(error))
                else:
                    reading.calls += 1
                    self._note_time(item.started_us)
            elif type(item) is Link:
                writer.add_link(item)
            elif item == EXCLUDED:
                reading.excluded = True
            if type(item) is not Rejected:
                reading.sound_records += 1
            elif item.recognised:
                self._reject(item.reason)
            else:
                self._refusals.append(item.reason)
                continue
            reading.recognised = True

    def _offered(self, records: Iterable[Record]) -> Iterator[tuple[int, bytes]]:
        """The reader gives all of a record's items before it asks for the next, so its refusals are known here."""
        refusals = self._refusals
        refusals.clear()
        for offset, self._line, data in records:
            if not isinstance(data, bytes):
                self._reject(data.cause)
                continue
            self._done += len(data)
            if self._on_progress and self._done > self._reported + PROGRESS_BYTES:
                self._on_progress(self._done)
                self._reported = self._done
            sound_before = self._reading.sound_records
            yield offset, data
            if not refusals:
                continue
            if not self._first_refused.startswith(b"{"):
                self._first_refused = data
            if self._lines and self._reading.sound_records == sound_before:
                first = refusals[0]
                refusals.clear()
                parts = ((offset + at, part) for at, part in containers.records_run_together(data))
                yield from islice(parts, JOINED_RECORDS_TRIED)
                if self._reading.sound_records == sound_before:
                    refusals[:] = [first]
                else:
                    yield from parts
            for cause in refusals:
                self._reject(cause)
            refusals.clear()

    def _reject(self, cause: str) -> None:
        reading = self._reading
        if self._lines and self._lines.unfinished:
            rejections = reading.unfinished = reading.unfinished or Rejections()
        else:
            rejections = reading.rejections = reading.rejections or Rejections()
        rejections.add(reading.closing_us, self._line, cause)

    def _note_damage(self, cause: str) -> None:
        """It stands for the broken last line if there is one. How many records are gone is not known."""
        reading = self._reading
        reading.unfinished = Rejections()
        reading.unfinished.add(reading.closing_us, self._line or None, cause)

    def _note_time(self, time_us: int | None) -> None:
        if time_us is None:
            return
        reading = self._reading
        reading.closing_us = time_us
        if reading.first_us is None or reading.last_us is None:
            reading.opening_us = reading.first_us = reading.last_us = time_us
        elif time_us > reading.last_us:
            reading.last_us = time_us
        elif time_us < reading.first_us:
            reading.first_us = time_us
