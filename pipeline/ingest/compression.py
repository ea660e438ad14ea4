"""Unpacking gzip and zstd as a stream, keeping all that can be saved from a damaged one."""

import io
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from isal import igzip_lib

CHUNK_BYTES = 1 << 20
# Small, because what a decompressor had made of a chunk is lost if it then meets damage in it.
PACKED_CHUNK_BYTES = 16 << 10


class Compression(NamedTuple):
    name: str
    magic: bytes
    start: Callable[[], tuple[Any, type[Exception]]]  # a decompressor for one member, and the error it raises


def _start_gzip() -> tuple[Any, type[Exception]]:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), igzip_lib.IsalError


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
    packed = b""
    while packed := _unpadded(packed, read):
        decompressor, failure = compression.start()
        searched = 1  # so that this member's own start is not found again
        try:
            yield decompressor.decompress(packed, CHUNK_BYTES)
            while not decompressor.eof:
                more = b""
                if decompressor.needs_input:
                    more = read(PACKED_CHUNK_BYTES)
                    # A cut member can swallow the start of the next before the damage shows.
                    if more:
                        packed = packed[searched:][-4 * PACKED_CHUNK_BYTES :] + more
                        searched = 0
                content = decompressor.decompress(more, CHUNK_BYTES)
                yield content
                if not (more or content or decompressor.eof):
                    raise EOFError
            packed = decompressor.unused_data
        except (failure, EOFError) as error:
            report(f"the {compression.name} stream is {'cut short' if isinstance(error, EOFError) else 'damaged'}")
            packed = _next_member(packed[searched:], read, compression)
            if packed:
                yield b"\n"


def _unpadded(packed: bytes, read: Callable[[int], bytes]) -> bytes:
    """Tapes and editors leave NULs or a line end after a member."""
    while not (packed := packed.lstrip(b"\0\r\n")) and (packed := read(PACKED_CHUNK_BYTES)):
        pass
    return packed


def _next_member(packed: bytes, read: Callable[[int], bytes], compression: Compression) -> bytes:
    while (start := packed.find(compression.magic)) < 0:
        if not (more := read(PACKED_CHUNK_BYTES)):
            return b""
        packed = packed[-len(compression.magic) :] + more
    return packed[start:]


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
