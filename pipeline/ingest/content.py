"""An open log file: unpacked, and known by its first bytes for what it holds."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, Literal, Self, cast

from xxhash import xxh3_64_intdigest

from pipeline.ingest.compression import CHUNK_BYTES, ChunkStream, compression_of, unpack
from pipeline.ingest.csv_header import find_header
from pipeline.ingest.sources import STANDARD_INPUT
from pipeline.store.files import Entry, files_at

Container = Literal["JSON lines", "JSON", "CSV", "Parquet"]

SMALL_FILE_BYTES = 1 << 20  # read in one go
LONGEST_FIRST_LINE = 16 << 20  # JSON with a longer one is split as a document
MOST_LAYERS = 3  # Firehose compresses what CloudWatch has compressed already
SAMPLE_BYTES = 64 << 10
FINGERPRINT_BYTES = 4096  # of a file that has no first line

BLANK = re.compile(rb"(?:\xef\xbb\xbf)?[\s\0]*+")
ARRAY = re.compile(rb"\[\s*+(?:\[\s*+)?(?:[{\]]|\Z)")
RECORD_LINE = re.compile(rb'\n(?:\S++ )?\{\s*+"')


class Content:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._rest = file
        self.compression: str | None = None
        self.damage: list[str] = []  # grows as the stream is read
        self.head = _read_head(file)
        for _ in range(MOST_LAYERS):
            if not (compression := compression_of(self.head)):
                break
            self.compression = self.compression or compression.name
            self._rest = _buffered(unpack(self._from_start().read, compression, self.damage.append))
            self.head = _read_head(self._rest)
        blank = BLANK.match(self.head)
        start = blank.end() if blank else 0
        line_end = self.head.find(b"\n", start) + 1
        self.opens_as_json = self.head.startswith((b"{", b"["), start)
        self.container = _container(self.head, start, line_end)
        # Appending to a log never changes its first line, so that line names it through growth and renaming.
        end = line_end or len(self.head) if self.container == "JSON lines" else start + FINGERPRINT_BYTES
        self.fingerprint = xxh3_64_intdigest(self.head[:end].rstrip())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def seekable(self) -> bool:
        return self.compression is None and self._file.seekable()

    @property
    def is_utf16(self) -> bool:
        return self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    def stream(self, offset: int = 0) -> BinaryIO:
        """The content from `offset` on. Unless it is seekable, this can be asked for only once."""
        if self.seekable:
            self._file.seek(offset)
            return self._file
        stream = self._from_start()
        while offset and (skipped := stream.read(min(offset, CHUNK_BYTES))):
            offset -= len(skipped)
        return stream

    def _from_start(self) -> BinaryIO:
        if len(self.head) < SMALL_FILE_BYTES:
            return io.BytesIO(self.head)
        return _buffered(chain([self.head], iter(partial(self._rest.read, CHUNK_BYTES), b"")))


def open_content(entry: Entry, data: bytes | None = None) -> Content:
    """`data` is the whole file, if it has been fetched already."""
    if data is not None:
        return Content(io.BytesIO(data))
    if entry == STANDARD_INPUT:
        return Content(_buffered(iter(partial(sys.stdin.buffer.read, CHUNK_BYTES), b"")))
    file = io.BufferedReader(cast(io.RawIOBase, files_at(entry.address).open(entry.address)), CHUNK_BYTES)
    try:
        return Content(file)
    except BaseException:
        file.close()
        raise


def _buffered(chunks: Iterator[bytes]) -> BinaryIO:
    return io.BufferedReader(ChunkStream(chunks), CHUNK_BYTES)


def _read_head(file: BinaryIO) -> bytes:
    head = file.read(SMALL_FILE_BYTES)
    if len(head) == SMALL_FILE_BYTES and b"\n" not in head.strip():
        head += file.readline(LONGEST_FIRST_LINE - len(head))
    return head


def _container(head: bytes, start: int, line_end: int) -> Container | None:
    """None for what is neither text nor Parquet."""
    if head.startswith(b"PAR1"):
        return "Parquet"
    if ARRAY.match(head, start):
        return "JSON"
    if head.startswith(b"{", start):
        if not line_end:
            return "JSON" if len(head) >= LONGEST_FIRST_LINE else "JSON lines"
        ending = head[max(start, line_end - 64) : line_end].rstrip()[-1:]
        # An envelope can have its entries one to a line, after a first line that opens their list.
        return "JSON lines" if ending == b"}" or (ending != b"[" and head.startswith(b"{", line_end)) else "JSON"
    if find_header(head[:SAMPLE_BYTES]):
        return "CSV"
    if b"\0" in head[start : start + SAMPLE_BYTES] and not RECORD_LINE.search(head):
        return None
    return "JSON lines"
