"""Converts input bytes to clean lines in constant memory, handling compression, encodings and terminal escapes."""

from __future__ import annotations

import codecs
import itertools
import os
import re
import select
from collections.abc import Iterable, Iterator

from iotop_sat.base import units
from iotop_sat.base.errors import IosatError
from iotop_sat.sources.logs import sa_file
from iotop_sat.sources.logs.log import LineCounts
from iotop_sat.sources.logs.refusals import MAKE_A_LOG, explain_binary_file
from iotop_sat.sources.logs.unpacking import COMPRESSIONS, decompress_stream

MAX_LINE_CHARS = 4 * units.MIB  # a whole line is kept in memory, so this limits memory use
CHUNK_BYTES = 64 * units.KIB

# Every line ends in a newline, except a truncated last line, so no real line is empty. The empty string therefore marks
# a pause: a pipe has been silent for PAUSE_S, and the current report is probably complete.
PAUSE = ""
PAUSE_S = 0.15

_HEAD_BYTES = 8  # enough for any magic number or byte order mark
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]{0,32}[ -/]?[@-~]|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\))|[\ufeff\0]")
_CONTROLS = re.compile(r"[\x01-\x06\x10-\x1a]")  # no terminal session has many of these, and random bytes have 7%
MAX_CONTROL_SHARE = 0.02
_NEWLINES = re.compile(r"\r{1,3}\n|\r")


def chunks_of(descriptor: int) -> Iterator[bytes]:
    """Yield the input in chunks. An empty chunk means that no data has arrived for PAUSE_S."""
    while True:
        if not select.select([descriptor], [], [], PAUSE_S)[0]:
            yield b""
            select.select([descriptor], [], [])
        chunk = os.read(descriptor, CHUNK_BYTES)
        if not chunk:
            return
        yield chunk


def _peek_head(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the first bytes of the input, and an iterator over the whole input that includes them."""
    chunks, head = iter(chunks), b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD_BYTES:
            break
    return head, itertools.chain([head], chunks)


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


def lines_of(chunks: Iterable[bytes], line_counts: LineCounts) -> Iterator[str]:
    def on_cut(warning: str) -> None:
        if not line_counts.is_recording:  # one that is still being written, or whose writer was killed, has no end
            line_counts.warn_of_loss(warning)

    head, chunks = _peek_head(chunks)
    for _ in range(2):  # a recording is gzip already, and may have been compressed again
        if compression := next((each for each in COMPRESSIONS if head.startswith(each.magics)), None):
            head, chunks = _peek_head(decompress_stream(chunks, compression, on_cut, line_counts.warn_of_loss))
    if head.startswith(sa_file.MAGICS):
        head, chunks = _peek_head(sa_file.as_text(chunks, line_counts))
    if why := explain_binary_file(head):
        raise IosatError(why)

    decoder = codecs.getincrementaldecoder(_encoding_of(head))(errors="replace")
    if (
        len(_CONTROLS.findall(sample := head.decode(_encoding_of(head), "replace")))
        > MAX_CONTROL_SHARE * len(sample) + 8
    ):
        raise IosatError(f"it is a binary file, and not a recording or a log; {MAKE_A_LOG}")
    pieces, piece_chars = list[str](), 0
    for chunk in chunks:
        if not chunk:
            yield PAUSE
        pieces.append(text := decoder.decode(chunk))
        piece_chars += len(text)
        if "\n" not in text and "\r" not in text and piece_chars <= MAX_LINE_CHARS:
            continue
        rest = "".join(pieces)
        # A carriage return at the very end may be the first half of a CRLF.
        end = rest.rfind("\n") + 1 or rest.rfind("\r", 0, -3) + 1
        complete, rest = rest[:end], rest[end:]
        lines, pieces, piece_chars = _split(complete)[:-1], [rest], len(rest)
        if max(len(rest), max(map(len, lines), default=0)) > MAX_LINE_CHARS:
            raise IosatError(f"it has a line of more than {units.size(MAX_LINE_CHARS)}; use the unedited log")
        yield from (line + "\n" for line in lines)
    *lines, last = _split("".join(pieces))
    yield from (line + "\n" for line in lines)
    if last:
        yield last
