"""Decompresses gzip, xz and bzip2 input piece by piece, with limits on the size of the output."""

from __future__ import annotations

import importlib
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError

ALWAYS_ALLOWED_BYTES = 8 * units.MIB  # output this small is allowed at any compression ratio
MAX_DECOMPRESSED_BYTES = 16 * units.GIB
_PIECE_BYTES = 512  # small, because the piece in which a stream is damaged is lost


class Compression(NamedTuple):
    name: str
    magics: tuple[bytes, ...]
    module: str  # imported on first use, because Python may have been built without it
    program: str
    max_ratio: int  # of output to input size; no real log compresses this well


COMPRESSIONS = (
    Compression("gzip", (b"\x1f\x8b",), "gzip", "zcat", 500),
    Compression("xz", (b"\xfd7zXZ",), "lzma", "xzcat", 3000),
    Compression("bzip2", tuple(b"BZh%d1AY&" % level for level in range(1, 10)), "bz2", "bzcat", 3000),
)


class _ChunkFile(io.RawIOBase):
    """The chunks as a file, for the standard library to read."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.bytes_read, self.is_exhausted = 0, False
        self.failure: Exception | None = None  # of reading the input, as opposed to decompressing it
        self._chunks, self._chunk = filter(None, chunks), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._chunk.readinto(buffer)):
            try:
                self._chunk = io.BytesIO(next(self._chunks, b""))
            except Exception as error:
                self.failure = error
                raise
            count = self._chunk.readinto(buffer)
        self.bytes_read, self.is_exhausted = self.bytes_read + count, not count
        return count


def decompress_stream(
    chunks: Iterator[bytes], compression: Compression, on_cut: Callable[[str], None], on_damage: Callable[[str], None]
) -> Iterator[bytes]:
    """Yield the decompressed data as far as it can be read. If that is not all, pass a warning to a callback."""
    advice, packed, unpacked_bytes = f"try `{compression.program} FILE | iosat replay -`", _ChunkFile(chunks), 0
    try:
        file = importlib.import_module(compression.module).open(packed)
    except ImportError:
        raise IosatError(f"it is {compression.name}, which this Python cannot unpack; {advice}") from None
    while True:
        try:
            piece = file.read1(_PIECE_BYTES)
        except EOFError:
            return on_cut(f"the {compression.name} stream is cut short, and was read only up to that point")
        except Exception:  # each library raises its own exception types
            if packed.failure:
                raise
            return on_damage(f"the {compression.name} stream is damaged, and was read only up to that point")
        if not piece:  # lzma and bz2 stop silently at anything that follows a stream and is not another
            return (
                None if packed.is_exhausted else on_damage(f"what follows the {compression.name} stream was not read")
            )
        unpacked_bytes += len(piece)
        allowed_bytes = max(ALWAYS_ALLOWED_BYTES, compression.max_ratio * packed.bytes_read)
        if unpacked_bytes > min(MAX_DECOMPRESSED_BYTES, allowed_bytes):
            raise IosatError(
                f"it unpacks to more than {compression.max_ratio} times its size or "
                f"{units.size(MAX_DECOMPRESSED_BYTES)}; if it really is a log, {advice}"
            )
        yield piece
