"""Unpacking gzip and zstd as a stream, keeping all that can be saved from a damaged one."""

import io
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from isal import igzip_lib

CHUNK_BYTES = 1 << 20
# Small, because what a decompressor had made of a chunk is lost if it then meets damage in it.
PACKED_CHUNK_BYTES = 16 << 10
DOUBTED_BYTES = 128 << 10  # a zstd block
MOST_HELD_BYTES = 32 << 20


class Compression(NamedTuple):
    name: str
    magic: bytes
    start: Callable[[], tuple[Any, type[Exception]]]  # a decompressor for one member, and the error it raises


def _start_gzip() -> tuple[Any, type[Exception]]:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), igzip_lib.IsalError  # type: ignore[return-value]


def _start_zstd() -> tuple[Any, type[Exception]]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdDecompressor(), zstd.ZstdError


GZIP = Compression("gzip", b"\x1f\x8b\x08", _start_gzip)
ZSTD = Compression("zstd", b"\x28\xb5\x2f\xfd", _start_zstd)


def compression_of(head: bytes) -> Compression | None:
    if head.startswith(GZIP.magic):
        return GZIP
    return ZSTD if head.startswith(ZSTD.magic) or _is_skippable_frame(head) else None


def _is_skippable_frame(data: bytes) -> bool:
    """Parallel zstd writers put one before each frame."""
    return data[1:4] == b"\x2a\x4d\x18" and data[0] >> 4 == 5


def unpack(read: Callable[[int], bytes], compression: Compression, report: Callable[[str], None]) -> Iterator[bytes]:
    """The content of every member. After damage it ends the broken line and goes on at the next member."""
    source = _Packed(read, compression.magic)
    broken = False
    while packed := source.take():
        # Tapes and editors leave NULs or a line end after a member.
        if not (packed := packed.lstrip(b"\0\r\n")) or (broken and not packed.startswith(compression.magic)):
            continue
        if broken:
            yield b"\n"
        damage = yield from _member(packed, source, compression)
        if broken := damage is not None:
            report(f"the {compression.name} stream is {damage}")


def _member(packed: bytes, source: "_Packed", compression: Compression) -> Generator[bytes, None, str | None]:
    """A member that was cut takes the next one for its own data, and makes plausible nonsense of it before failing.

    So whatever follows bytes that could start a member is held back, until this member has shown that it goes on.
    """
    decompressor, failure = compression.start()
    doubted: list[bytes] = []
    held: list[bytes] = []
    doubted_bytes = held_bytes = 0
    while True:
        try:
            content = decompressor.decompress(packed, CHUNK_BYTES)
        except failure:
            source.put_back(doubted)
            return "damaged"
        held.append(content)
        held_bytes += len(content)
        if not doubted or decompressor.eof or doubted_bytes > DOUBTED_BYTES or held_bytes > MOST_HELD_BYTES:
            yield from held
            doubted, held, doubted_bytes, held_bytes = [], [], 0, 0
        if decompressor.eof:
            source.put_back([decompressor.unused_data])
            return None
        packed = source.take() if decompressor.needs_input else b""
        if decompressor.needs_input and not (packed or content):
            source.put_back(doubted)
            return "cut short"
        if doubted or packed.startswith(compression.magic):
            doubted.append(packed)
            doubted_bytes += len(packed)


class _Packed:
    """Packed bytes in stretches, with a new stretch wherever a member could start."""

    def __init__(self, read: Callable[[int], bytes], magic: bytes) -> None:
        self._read, self._magic = read, magic
        self._ready: deque[bytes] = deque()
        self._carried = b""

    def take(self) -> bytes:
        while not self._ready:
            if not (more := self._read(PACKED_CHUNK_BYTES)):
                last, self._carried = self._carried, b""
                return last
            data = self._carried + more
            begun = next((n for n in range(1, len(self._magic)) if data.endswith(self._magic[:n])), 0)
            first, *rest = data[: len(data) - begun].split(self._magic)
            self._carried = self._magic[:begun]
            self.put_back([first, *(self._magic + stretch for stretch in rest)])
        return self._ready.popleft()

    def put_back(self, stretches: list[bytes]) -> None:
        self._ready.extendleft(filter(None, reversed(stretches)))


class ChunkStream(io.RawIOBase):
    """A file that reads from a series of chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            if (chunk := next(self._chunks, None)) is None:
                return 0
            self._rest = memoryview(chunk)
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size

    def readable(self) -> bool:
        return True
