"""Compressed input, unpacked a piece at a time."""

from __future__ import annotations

import importlib
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError

ALWAYS_UNPACKED_BYTES = 8 * units.MIB  # so little is harmless, however well it was compressed
MAX_UNPACKED_BYTES = 16 * units.GIB
MAX_DICTIONARY_BYTES = 128 * units.MIB  # twice what `xz -9` needs
_PIECE_BYTES = 256 * units.KIB


class _Gunzip:
    """zlib's decompressor, as those of lzma and bz2 are used."""

    def __init__(self) -> None:
        self._inner = zlib.decompressobj(16 + zlib.MAX_WBITS)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, most_bytes: int) -> bytes:
        inner = self._inner
        unpacked = inner.decompress(inner.unconsumed_tail + data, most_bytes)
        self.needs_input = not inner.unconsumed_tail and len(unpacked) < most_bytes
        self.eof, self.unused_data = inner.eof, inner.unused_data
        return unpacked


class Packing(NamedTuple):
    name: str
    magics: tuple[bytes, ...]
    program: str
    most_expansion: int  # no log compresses so well
    unpacker: Callable[[], Any]


# Python may have been built without the last two.
PACKINGS = (
    Packing("gzip", (b"\x1f\x8b",), "zcat", 500, _Gunzip),
    Packing(
        "xz",
        (b"\xfd7zXZ",),
        "xzcat",
        3000,
        lambda: importlib.import_module("lzma").LZMADecompressor(memlimit=MAX_DICTIONARY_BYTES),
    ),
    Packing(
        "bzip2",
        tuple(b"BZh%d1AY&" % level for level in range(1, 10)),
        "bzcat",
        3000,
        lambda: importlib.import_module("bz2").BZ2Decompressor(),
    ),
)
_DAMAGE_STEP_BYTES = 4 * units.KIB  # fed at a time, as all that a damaged step would have given is lost


def _pieces(chunk: bytes) -> Iterator[bytes]:
    return (chunk[start : start + _DAMAGE_STEP_BYTES] for start in range(0, len(chunk), _DAMAGE_STEP_BYTES))


def unpacked(chunks: Iterator[bytes], packing: Packing, warn: Callable[[str], None]) -> Iterator[bytes]:
    """A stream with no end is normal for gzip: it is what a running or killed recorder leaves."""
    advice = f"try `{packing.program} FILE | iosat replay -`"
    try:
        unpacker, packed_bytes, unpacked_bytes = packing.unpacker(), 0, 0
    except ImportError:
        raise IosatError(f"it is {packing.name}, which this Python cannot unpack; {advice}") from None
    for chunk in chunks:
        if not chunk:
            yield chunk
        for data in _pieces(chunk):
            packed_bytes += len(data)
            while data or not (unpacker.needs_input or unpacker.eof):
                if unpacker.eof:  # several files joined
                    unpacker = packing.unpacker()
                try:
                    piece = unpacker.decompress(data, _PIECE_BYTES)
                except Exception:  # each library has errors of its own
                    warn(f"the {packing.name} stream is damaged, and was read only up to that point")
                    return
                data = unpacker.unused_data if unpacker.eof else b""
                unpacked_bytes += len(piece)
                allowed_bytes = max(ALWAYS_UNPACKED_BYTES, packing.most_expansion * packed_bytes)
                if unpacked_bytes > min(MAX_UNPACKED_BYTES, allowed_bytes):
                    raise IosatError(
                        f"it unpacks to more than {packing.most_expansion} times its size or "
                        f"{units.size(MAX_UNPACKED_BYTES)}; if it really is a log, {advice}"
                    )
                if piece:
                    yield piece
    if not unpacker.eof and packing.name != "gzip":
        warn(f"the {packing.name} stream is cut short, and was read only up to that point")
