"""Recovers what can be read from damaged gzip data."""

from __future__ import annotations

import zlib
from typing import Any

GZIP = 16 + zlib.MAX_WBITS  # for zlib's `wbits`


def readable_part(decompressor: Any, data: bytes, max_bytes: int) -> bytes:
    """Return what `data` decompresses to, up to its first damaged byte.

    zlib discards all output of a call that fails, which would lose the last samples before a power cut.
    """
    output, offset = bytearray(), 0
    for step in (4096, 1):
        while offset < len(data) and len(output) < max_bytes:
            before = decompressor.copy()
            try:
                output += decompressor.decompress(data[offset : offset + step])
            except zlib.error:
                decompressor = before
                break
            offset += step
    return bytes(output)
