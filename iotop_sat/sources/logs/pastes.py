"""Repairs tables that were pasted through mail or chat, or filtered with grep."""

from __future__ import annotations

import re
from collections.abc import Iterator

from iotop_sat.sources.logs.rows import is_title
from iotop_sat.sources.logs.text import PAUSE

# Mail quoting ("> "), or the line numbers of grep -n.
_LINE_PREFIX = re.compile(r"[ \t]{0,8}(?:> ?|>(?=[ >]))+|\d{1,9}[:-](?=[A-Za-z]|\s*$)")
_MARKUP = re.compile(
    r"```[a-z]{0,12}|~~~+|</?(?:pre|code)>|\[/?code\]|\{(?:code|noformat)\}|^\s*--\s*?$"
    r"|\*\*|(?<=[\d%]) {1,40}<[-=<].*",  # bold, and an arrow that points at a row
    re.IGNORECASE,
)
_MAY_HAVE_MARKUP = re.compile(r"\s{0,8}(?:[>~-]|\{[cn])|\d{1,9}[:-](?!\d)")
_NAME_TITLES = ("Device", "Device:", "DEV")
MAX_HEADER_CHARS = 1000


def strip_markup(lines: Iterator[str]) -> Iterator[str]:
    """Remove mail quoting, grep's line numbers, code fences and similar markup from each line."""
    for line in lines:
        if line and ("<" in line or "*" in line or "`" in line or "[" in line or _MAY_HAVE_MARKUP.match(line)):
            prefix = _LINE_PREFIX.match(line)
            line = _MARKUP.sub("", line[prefix.end() :] if prefix else line) or "\n"
        yield line


def _is_partial_header(tokens: list[str]) -> bool:
    """Return whether the tokens may begin the header of a disk table, but lack the device title or %util."""
    if "%util" in tokens and any(name in tokens for name in _NAME_TITLES):
        return False
    return bool(tokens) and is_title(tokens[-1]) and sum(map(is_title, tokens)) > 1


def _continues_header(piece: list[str]) -> bool:
    return bool(piece) and all(is_title(token) or token in _NAME_TITLES for token in piece)


def join_wrapped_headers(lines: Iterator[str]) -> Iterator[str]:
    """Rejoin headers that were wrapped at spaces. Wrapped rows are left to each parser, which knows their length."""
    held: list[str] = []
    for line in lines:
        if not (held or "/s" in line or "tps" in line):
            yield line
            continue
        piece = line.split()
        is_new_header = bool(held) and any(token in _NAME_TITLES for token in piece[:-1])
        if held and _continues_header(piece) and not is_new_header and len(held[0]) < MAX_HEADER_CHARS:
            line = f"{held.pop().rstrip()} {line.lstrip()}"
        elif held and line != PAUSE and line.isspace():
            continue
        yield from held
        held = [line] if _is_partial_header(line.split()) else []
        if not held:
            yield line
    yield from held
