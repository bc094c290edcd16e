"""Decompresses gzip, xz and bzip2 input piece by piece, with limits on the size of the output."""

from __future__ import annotations

import importlib
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.storage.recording.salvage import GZIP, readable_part

ALWAYS_ALLOWED_BYTES = 8 * units.MIB  # output this small is allowed at any compression ratio
MAX_DECOMPRESSED_BYTES = 16 * units.GIB
MAX_DICTIONARY_BYTES = 128 * units.MIB  # twice what `xz -9` needs
_OUTPUT_PIECE_BYTES = 256 * units.KIB


class _Gunzip:
    """Wraps zlib's decompressor in the interface of the lzma and bz2 decompressors."""

    def __init__(self) -> None:
        self._inner = zlib.decompressobj(GZIP)
        self._is_damaged = False
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, max_bytes: int) -> bytes:
        if self._is_damaged:
            raise zlib.error
        inner, before, data = self._inner, self._inner.copy(), self._inner.unconsumed_tail + data
        try:
            output = inner.decompress(data, max_bytes)
        except zlib.error:  # return what can be read, and raise the error at the next call
            self._is_damaged, self.needs_input = True, False
            return readable_part(before, data, max_bytes)
        self.needs_input = not inner.unconsumed_tail and len(output) < max_bytes
        self.eof, self.unused_data = inner.eof, inner.unused_data
        return output


class Compression(NamedTuple):
    name: str
    magics: tuple[bytes, ...]
    program: str
    max_ratio: int  # of output to input size; no real log compresses this well
    decompressor: Callable[[], Any]


# lzma and bz2 are imported on first use, because Python may have been built without them.
COMPRESSIONS = (
    Compression("gzip", (b"\x1f\x8b",), "zcat", 500, _Gunzip),
    Compression(
        "xz",
        (b"\xfd7zXZ",),
        "xzcat",
        3000,
        lambda: importlib.import_module("lzma").LZMADecompressor(memlimit=MAX_DICTIONARY_BYTES),
    ),
    Compression(
        "bzip2",
        tuple(b"BZh%d1AY&" % level for level in range(1, 10)),
        "bzcat",
        3000,
        lambda: importlib.import_module("bz2").BZ2Decompressor(),
    ),
)
_INPUT_PIECE_BYTES = 4 * units.KIB  # small, because all the output of a damaged piece is lost


def _pieces(chunk: bytes) -> Iterator[bytes]:
    return (chunk[start : start + _INPUT_PIECE_BYTES] for start in range(0, len(chunk), _INPUT_PIECE_BYTES))


def decompress_stream(
    chunks: Iterator[bytes], compression: Compression, on_cut: Callable[[str], None], on_damage: Callable[[str], None]
) -> Iterator[bytes]:
    """Yield the decompressed data as far as it can be read. If that is not all, pass a warning to a callback.

    This uses the decompressor objects, because `gzip.open` loses the last data before any damage, such as a recording's
    last sample before a power cut, and `lzma.open` and `bz2.open` silently ignore what follows a stream.
    """
    advice = f"try `{compression.program} FILE | iosat replay -`"
    try:
        decompressor, compressed_bytes, decompressed_bytes = compression.decompressor(), 0, 0
    except ImportError:
        raise IosatError(f"it is {compression.name}, which this Python cannot unpack; {advice}") from None
    for chunk in chunks:
        if not chunk:
            yield chunk
        for data in _pieces(chunk):
            compressed_bytes += len(data)
            while data or not (decompressor.needs_input or decompressor.eof):
                if decompressor.eof:  # several compressed files were concatenated
                    decompressor = compression.decompressor()
                try:
                    piece = decompressor.decompress(data, _OUTPUT_PIECE_BYTES)
                except Exception:  # each library raises its own exception types
                    on_damage(f"the {compression.name} stream is damaged, and was read only up to that point")
                    return
                data = decompressor.unused_data if decompressor.eof else b""
                decompressed_bytes += len(piece)
                allowed_bytes = max(ALWAYS_ALLOWED_BYTES, compression.max_ratio * compressed_bytes)
                if decompressed_bytes > min(MAX_DECOMPRESSED_BYTES, allowed_bytes):
                    raise IosatError(
                        f"it unpacks to more than {compression.max_ratio} times its size or "
                        f"{units.size(MAX_DECOMPRESSED_BYTES)}; if it really is a log, {advice}"
                    )
                if piece:
                    yield piece
    if not decompressor.eof:
        on_cut(f"the {compression.name} stream is cut short, and was read only up to that point")
