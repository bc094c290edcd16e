"""Undoing what mail, chat and grep do to a table."""

from __future__ import annotations

import re
from collections.abc import Iterator

from iotop_sat.sources.logs.rows import is_title
from iotop_sat.sources.logs.text import PAUSE

_MARKS = re.compile(r"[ \t]{0,8}(?:> ?|>(?=[ >]))+|\d{1,9}[:-](?=[A-Za-z]|\s*$)")  # a quote's, or those of grep -n
_FENCES = re.compile(
    r"```[a-z]{0,12}|~~~+|</?(?:pre|code)>|\[/?code\]|\{(?:code|noformat)\}|^\s*--\s*?$"
    r"|\*\*|(?<=[\d%]) {1,40}<[-=<].*",  # bold, and an arrow that points at a row
    re.IGNORECASE,
)
_MAY_BE_MARKED = re.compile(r"\s{0,8}(?:[>~-]|\{[cn])|\d{1,9}[:-](?!\d)")
_NAME_TITLES = ("Device", "Device:", "DEV")
MAX_HEADER_CHARS = 1000


def unquoted(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if line and ("<" in line or "*" in line or "`" in line or "[" in line or _MAY_BE_MARKED.match(line)):
            marks = _MARKS.match(line)
            line = _FENCES.sub("", line[marks.end() :] if marks else line) or "\n"
        yield line


def _is_header_so_far(tokens: list[str]) -> bool:
    """Of a table of disks, or perhaps of one, that does not yet have both its name and its end."""
    if "%util" in tokens and any(name in tokens for name in _NAME_TITLES):
        return False
    return bool(tokens) and is_title(tokens[-1]) and sum(map(is_title, tokens)) > 1


def _goes_on(piece: list[str]) -> bool:
    return bool(piece) and all(is_title(token) or token in _NAME_TITLES for token in piece)


def with_whole_headers(lines: Iterator[str]) -> Iterator[str]:
    """A header that was wrapped at its spaces is joined again. Only the formats can tell where a row ends."""
    held: list[str] = []
    for line in lines:
        if not (held or "/s" in line or "tps" in line):
            yield line
            continue
        piece = line.split()
        is_another = bool(held) and any(token in _NAME_TITLES for token in piece[:-1])
        if held and _goes_on(piece) and not is_another and len(held[0]) < MAX_HEADER_CHARS:
            line = f"{held.pop().rstrip()} {line.lstrip()}"
        elif held and line != PAUSE and line.isspace():
            continue
        yield from held
        held = [line] if _is_header_so_far(line.split()) else []
        if not held:
            yield line
    yield from held
