"""From bytes, as people save and paste them, to clean lines, in constant memory."""

from __future__ import annotations

import codecs
import itertools
import os
import re
import select
import zlib
from collections.abc import Callable, Iterable, Iterator

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError

MAX_LINE_CHARS = 4 * units.MIB  # a line is held whole, so this bounds memory
CHUNK_BYTES = 64 * units.KIB

# A line always ends in a newline, unless it is the last and was cut. So the empty string is free
# to mean that a pipe has gone quiet, and whatever was being collected is probably complete.
PAUSE = ""
PAUSE_S = 0.15

_GZIP_MAGIC = b"\x1f\x8b"
_HEAD_BYTES = 8  # enough for any magic number or byte order mark
_OTHER_FORMATS = {
    b"\xfd7zXZ": "xz; try `xzcat FILE | iosat replay -`",
    b"BZh9": "bzip2; try `bzcat FILE | iosat replay -`",
    b"\x28\xb5\x2f\xfd": "zstd; try `zstdcat FILE | iosat replay -`",
    b"PK\x03\x04": "a zip archive; try `unzip -p FILE | iosat replay -`",
    b"\x96\xd5": "a binary sar file; try `sar -d -p -f FILE | iosat replay -`",
}
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]{0,32}[ -/]?[@-~]|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\))|[\ufeff\0]")
_NEWLINES = re.compile(r"\r{1,3}\n|\r")


def chunks_of(descriptor: int) -> Iterator[bytes]:
    """An empty chunk marks a pause."""
    while True:
        if not select.select([descriptor], [], [], PAUSE_S)[0]:
            yield b""
            select.select([descriptor], [], [])
        chunk = os.read(descriptor, CHUNK_BYTES)
        if not chunk:
            return
        yield chunk


def _with_head(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    chunks, head = iter(chunks), b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD_BYTES:
            break
    return head, itertools.chain([head], chunks)


MAX_EXPANSION = 500  # no log compresses so well
ALWAYS_UNPACKED_BYTES = 8 * units.MIB  # so little is harmless, however well it was compressed
MAX_UNPACKED_BYTES = 16 * units.GIB
_PIECE_BYTES = 4 * units.KIB  # unpacked at a time, as each byte may become a thousand
_GZIP_WBITS = 16 + zlib.MAX_WBITS


def _most_unpacked_bytes(packed_bytes: int) -> int:
    return min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed_bytes))


def _unpacked(chunks: Iterator[bytes], warn: Callable[[str], None]) -> Iterator[bytes]:
    """A stream with no end is normal: it is what a running or killed recorder leaves."""
    unpacker, packed_bytes, unpacked_bytes = zlib.decompressobj(_GZIP_WBITS), 0, 0
    for data in chunks:
        if not data:
            yield data
        packed_bytes += len(data)
        while data:
            if unpacker.eof:  # several gzip files joined
                unpacker = zlib.decompressobj(_GZIP_WBITS)
            try:
                chunk = unpacker.decompress(data[:_PIECE_BYTES])
            except zlib.error:
                warn("the gzip stream is damaged, and was read only up to that point")
                return
            data = unpacker.unused_data + data[_PIECE_BYTES:]
            unpacked_bytes += len(chunk)
            if unpacked_bytes > _most_unpacked_bytes(packed_bytes - len(data)):
                raise IosatError(
                    f"it unpacks to more than {MAX_EXPANSION} times its size or {units.size(MAX_UNPACKED_BYTES)}; "
                    "if it really is a log, try `zcat FILE | iosat replay -`"
                )
            if chunk:
                yield chunk


def _encoding_of(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith(codecs.BOM_UTF16_LE) or (head[1:4:2] == b"\0\0" and head[0]):
        return "utf-16-le"
    if head.startswith(codecs.BOM_UTF16_BE) or (head[0:4:2] == b"\0\0" and head[1]):
        return "utf-16-be"
    return "utf-8"


def _split(text: str) -> list[str]:
    if "\x1b" in text or "\ufeff" in text or "\0" in text:
        text = _ESCAPES.sub("", text)
    return (_NEWLINES.sub("\n", text) if "\r" in text else text).split("\n")


def lines_of(chunks: Iterable[bytes], warn: Callable[[str], None]) -> Iterator[str]:
    head, chunks = _with_head(chunks)
    for _ in range(2):  # a recording is gzip already, and may have been compressed again
        if head.startswith(_GZIP_MAGIC):
            head, chunks = _with_head(_unpacked(chunks, warn))
    for magic, advice in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise IosatError(f"it is {advice}")

    decoder = codecs.getincrementaldecoder(_encoding_of(head))(errors="replace")
    rest = ""
    for chunk in chunks:
        if not chunk:
            yield PAUSE
        rest += decoder.decode(chunk)
        # A carriage return at the very end may be the first half of a CRLF.
        end = rest.rfind("\n") + 1 or rest.rfind("\r", 0, -3) + 1
        complete, rest = rest[:end], rest[end:]
        lines = _split(complete)[:-1]
        if max(len(rest), max(map(len, lines), default=0)) > MAX_LINE_CHARS:
            raise IosatError(f"it has a line of more than {units.size(MAX_LINE_CHARS)}; give iosat the log as written")
        yield from (line + "\n" for line in lines)
    *lines, last = _split(rest)
    yield from (line + "\n" for line in lines)
    if last:
        yield last
