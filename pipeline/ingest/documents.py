"""Records from JSON that is not one to a line: arrays, indented or concatenated values, and large envelopes."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from pipeline.formats.envelopes import LIST_FIELDS
from pipeline.formats.otlp import EXPORT_FIELDS
from pipeline.ingest import record
from pipeline.ingest.compression import CHUNK_BYTES
from pipeline.ingest.record import TOO_LARGE, Record, Unreadable

LARGE_OBJECT_BYTES = 16 << 20
# The lists that make an envelope large. Each of their items is passed on alone, in the same envelope.
ENVELOPES = {(b"log", b"entries"), *((field.encode(),) for field in (*LIST_FIELDS, *EXPORT_FIELDS))}

SEPARATORS = re.compile(rb"(?:[\s,\0]++|\xef\xbb\xbf)*+")
STRING = rb'"(?:[^"\\\n]++|\\.)*+"?'
KEY = re.compile(rb'"([^"\\\n]{0,200})"\s*+:\s*+')
SCALAR = re.compile(STRING + rb"|.[^\n,\[\]{}]*+", re.DOTALL)
TOKEN = re.compile(STRING + rb"|[\[{]++|[\]}]++|\n[ \t]*+(?=\{)")
NEXT_VALUE = re.compile(r"trailing characters \(byte (\d+)\)")
CUT_SHORT = Unreadable("the JSON document is cut short")

_decode = msgspec.json.Decoder(msgspec.Raw).decode


class Document:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._buffer = b""
        self._at = 0
        self._dropped = 0  # bytes before the buffer
        self._line = 1  # at `_at`
        self._ended = False
        self._cut = False  # the last record ran into the end of the file

    def __iter__(self) -> Iterator[Record]:
        while first := self._next_byte():
            if first == b"[":
                yield from self._items(b"", b"")
            elif first == b"{" and self._end_of_value(LARGE_OBJECT_BYTES) is None and self._is_envelope():
                yield from self._members(())
            else:
                yield self._record()

    def _items(self, before: bytes, after: bytes) -> Iterator[Record]:
        self._advance(self._at + 1)
        while (first := self._next_byte()) != b"]":
            if not first:
                if not self._cut:
                    self._cut = True
                    yield self._dropped + self._at, self._line, CUT_SHORT
                return
            offset, line, item = self._record()
            yield offset, line, b"".join((before, item, after)) if before and isinstance(item, bytes) else item
        self._advance(self._at + 1)

    def _is_envelope(self) -> bool:
        """Whether the object here leads to one of the known lists."""
        at, path = self._at + 1, tuple[bytes, ...]()
        while key := KEY.match(self._buffer, _after(SEPARATORS, self._buffer, at)):
            at, opening = key.end(), self._buffer[key.end() : key.end() + 1]
            if opening == b"[" and (*path, key[1]) in ENVELOPES:
                return True
            if opening == b"{" and _leads_to_list((*path, key[1])):
                at, path = at + 1, (*path, key[1])
            elif (end := _value_end(self._buffer, at)) is None:
                break
            else:
                at = end
        return False

    def _members(self, path: tuple[bytes, ...]) -> Iterator[Record]:
        self._advance(self._at + 1)
        while (first := self._next_byte()) and first != b"}":
            if key := KEY.match(self._buffer, self._at):
                self._advance(key.end())
                first, inner = self._next_byte(), (*path, key[1])
                if first == b"[" and inner in ENVELOPES:
                    yield from self._items(b'{"' + b'":{"'.join(inner) + b'":[', b"]" + b"}" * len(inner))
                    continue
                if first == b"{" and _leads_to_list(inner):
                    yield from self._members(inner)
                    continue
            if first:
                self._record()
        self._advance(min(self._at + 1, len(self._buffer)))

    def _record(self) -> Record:
        offset, line = self._dropped + self._at, self._line
        end = self._end_of_value(record.MAX_RECORD_BYTES)
        if end is None:
            self._skip_large_value()
            return offset, line, TOO_LARGE
        value = self._buffer[self._at : end]
        self._advance(end)
        self._cut = self._ended and not is_json(value) if end == len(self._buffer) else False
        return offset, line, value if len(value) <= record.MAX_RECORD_BYTES else TOO_LARGE

    def _end_of_value(self, limit: int) -> int | None:
        """None if the value goes on past the limit."""
        while (end := _value_end(self._buffer, self._at, self._ended)) is None:
            held = len(self._buffer) - self._at
            if held > limit:
                return None
            self._fill(min(3 * held, limit + 1 - held))
        return end

    def _skip_large_value(self) -> None:
        """Goes on at the next line that opens an object as far in as this one, without holding what lies between."""
        opening = _line_opening(self._buffer, self._at)
        if opening is None:
            self._skip_by_brackets()
            return
        while (found := self._buffer.find(opening + b"{", self._at)) < 0 and not self._ended:
            self._advance(max(self._at, len(self._buffer) - len(opening)))
            self._fill()
        self._advance(len(self._buffer) if found < 0 else found)
        self._cut = found < 0

    def _skip_by_brackets(self) -> None:
        depth, in_string = 0, False
        while not self._ended or self._at < len(self._buffer):
            # Hiding escapes leaves only real quotes, between which the text is out of a string and in one by turns.
            chunk = self._buffer[self._at : self._at + CHUNK_BYTES].replace(b"\\\\", b"__").replace(b'\\"', b"__")
            if chunk.endswith(b"\\") and len(chunk) > 1:
                chunk = chunk[:-1]
            at = self._at
            for stretch in chunk.split(b'"'):
                for bracket in () if in_string else TOKEN.finditer(stretch):
                    depth, end = _count_brackets(bracket, depth)
                    if end is not None:
                        self._advance(at + end)
                        return
                at, in_string = at + len(stretch) + 1, not in_string
            in_string = not in_string
            self._advance(self._at + len(chunk))
            if len(self._buffer) - self._at < CHUNK_BYTES:
                self._fill()
        self._cut = True

    def _next_byte(self) -> bytes:
        """Moves to what follows any separators, with enough in the buffer to see a key."""
        while True:
            self._advance(_after(SEPARATORS, self._buffer, self._at))
            if self._ended or len(self._buffer) - self._at > 1024:
                return self._buffer[self._at : self._at + 1]
            self._fill()

    def _advance(self, to: int) -> None:
        if self._buffer.find(b"\n", self._at, to) >= 0:
            self._line += self._buffer.count(b"\n", self._at, to)
        self._at = to

    def _fill(self, size: int = 0) -> None:
        more = self._stream.read(max(size, CHUNK_BYTES))
        self._ended = len(more) < max(size, CHUNK_BYTES)
        keep = max(0, self._at - 256)  # enough to see how far the current line is indented
        self._buffer = b"".join((memoryview(self._buffer)[keep:], more))
        self._dropped += keep
        self._at -= keep


def _value_end(buffer: bytes, at: int, ended: bool = False) -> int | None:
    """Where the value at `at` ends. None if the buffer may hold only its beginning."""
    if buffer[at : at + 1] not in (b"{", b"["):
        end = _after(SCALAR, buffer, at)
        return end if end < len(buffer) or ended else None
    try:
        _decode(memoryview(buffer)[at:])
    except (msgspec.DecodeError, RecursionError) as error:
        # msgspec scans far faster than anything else to hand, and says where the next value starts only in this way.
        if following := NEXT_VALUE.search(str(error)):
            return at + int(following[1]) - 1
        if "truncated" in str(error) and not ended:
            return None
        return _end_of_damage(buffer, at) or (len(buffer) if ended else None)
    return len(buffer)


def _end_of_damage(buffer: bytes, at: int) -> int | None:
    """A value that is not strict JSON ends where its brackets close, or at a line that opens as its own did."""
    opening, depth = _line_opening(buffer, at) or b"\n", 0
    is_flat = buffer.startswith(b"{" + opening + b'"', at)  # then so do the lines of the objects inside it
    for token in TOKEN.finditer(buffer, at):
        if token[0] == opening and not (is_flat and buffer[token.start() - 1] in b"[,"):
            return token.start()
        depth, end = _count_brackets(token, depth)
        if end is not None:
            return end
    return None


def _count_brackets(token: re.Match[bytes], depth: int) -> tuple[int, int | None]:
    """The depth after this token, and where it reached zero if it did."""
    first, length = token.string[token.start()], token.end() - token.start()
    if first in b"[{":
        return depth + length, None
    if first in b"]}":
        return depth - length, token.start() + depth if length >= depth else None
    return depth, None


def _line_opening(buffer: bytes, at: int) -> bytes | None:
    """The line end and indentation before `at`, if nothing else comes before it on its line."""
    indentation = buffer[max(0, at - 256) : at].rpartition(b"\n")[2]
    return None if indentation.strip() else b"\n" + indentation


def is_json(value: bytes) -> bool:
    try:
        _decode(value)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _leads_to_list(path: tuple[bytes, ...]) -> bool:
    return any(len(envelope) > len(path) and envelope[: len(path)] == path for envelope in ENVELOPES)


def _after(pattern: re.Pattern[bytes], buffer: bytes, at: int) -> int:
    match = pattern.match(buffer, at)
    return match.end() if match else at
