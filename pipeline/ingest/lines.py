"""Records from JSON lines, from any line on, noting where a later run should go on."""

import sys
from collections.abc import Iterator
from typing import BinaryIO

from pipeline.ingest import record
from pipeline.ingest.compression import CHUNK_BYTES
from pipeline.ingest.record import TOO_LARGE, Record

# A byte-order mark opens each file that was joined to another, and NULs are left by truncating an open log.
PADDING = b"\xef\xbb\xbf\0 \t\r\n\x0c\x1a\x1e"
OPEN_BRACE, NEWLINE = b"{\n"


class Lines:
    """The lines that start from `offset`, where `stream` stands, up to `end`. They are numbered from 1."""

    def __init__(self, stream: BinaryIO, offset: int = 0, end: int | None = None) -> None:
        self._stream = stream
        self._end = sys.maxsize if end is None else end
        self.offset = offset  # after the last whole line
        self.count = 0  # of whole lines
        self.last_line = b""
        self.unfinished = b""  # a last line with no line end, which may be half written

    def __iter__(self) -> Iterator[Record]:
        readline, limit = self._stream.readline, record.MAX_RECORD_BYTES
        while self.offset < self._end and (line := readline(limit + 1)):
            start, number, size = self.offset, self.count + 1, len(line)
            if size > limit:
                ended, line = line[-1] == NEWLINE, b""
                self.offset += size + (0 if ended else skip_line(self._stream))
                self.count, self.last_line = number, b""
                yield start, number, TOO_LARGE
                continue
            if line[-1] == NEWLINE:
                self.offset, self.count, self.last_line = start + size, number, line
            else:
                self.unfinished = line
            if line[0] == OPEN_BRACE or (line := line.lstrip(PADDING)):
                yield start, number, line
            if self.unfinished:
                return


def skip_line(stream: BinaryIO) -> int:
    """Moves past the next line end without holding the line, and says how far that was."""
    skipped = 0
    while piece := stream.readline(CHUNK_BYTES):
        skipped += len(piece)
        if piece[-1] == NEWLINE:
            break
    return skipped
