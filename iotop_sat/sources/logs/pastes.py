"""Repairs tables that were pasted through mail or chat, or filtered with grep."""

from __future__ import annotations

import re
from collections.abc import Iterator

from iotop_sat.sources.logs.rows import NAME_TITLES, is_title
from iotop_sat.sources.logs.text import PAUSE

# Mail quoting ("> "), or the line numbers of grep -n.
_LINE_PREFIX = re.compile(r"[ \t]{0,8}(?:> ?|>(?=[ >]))+|\d{1,9}[:-](?=[A-Za-z]|\s*$)")
_MARKUP = re.compile(
    r"```[a-z]{0,12}|~~~+|</?(?:pre|code)>|\[/?code\]|\{(?:code|noformat)\}|^\s*--\s*?$"
    r"|\*\*",
    re.IGNORECASE,
)
_MAY_HAVE_MARKUP = re.compile(r"\s{0,8}(?:[>~-]|\{[cn])|\d{1,9}[:-](?!\d)")
MAX_HEADER_CHARS = 1000


def strip_markup(lines: Iterator[str]) -> Iterator[str]:
    """Remove mail quoting, grep's line numbers, code fences and similar markup from each line."""
    start = ""  # of a line that a mail's quoted-printable encoding has broken with "="
    for line in lines:
        if line and ("<" in line or "*" in line or "`" in line or "[" in line or _MAY_HAVE_MARKUP.match(line)):
            prefix = _LINE_PREFIX.match(line)
            line = _MARKUP.sub("", line[prefix.end() :] if prefix else line) or "\n"
        if line.endswith("=\n") and not line.endswith("==\n") and len(start) < MAX_HEADER_CHARS:
            start += line[:-2]
            continue
        yield start + (line.replace("=20", " ") if line.endswith("=20\n") else line)
        start = ""
    yield from filter(None, [start])


def _may_be_title(token: str) -> bool:
    return is_title(token) or token.endswith("-")


def _is_partial_header(tokens: list[str]) -> bool:
    """Return whether the tokens may begin a header, but lack the device title or %util."""
    if "%util" in tokens and any(name in tokens for name in NAME_TITLES):
        return False
    return bool(tokens) and _may_be_title(tokens[-1]) and sum(map(is_title, tokens)) > 1


def _continues_header(held: str, piece: list[str]) -> bool:
    if not piece or len(held) > MAX_HEADER_CHARS or any(token in NAME_TITLES for token in piece[:-1]):
        return False
    first = held.split()[-1] + piece[0] if held.rstrip().endswith("-") else piece[0]
    return all(_may_be_title(token) or token in NAME_TITLES for token in (first, *piece[1:]))


def join_wrapped_headers(lines: Iterator[str]) -> Iterator[str]:
    """Rejoin headers that were wrapped at a space or a hyphen. Wrapped rows are left to `TableReader`."""
    held: list[str] = []
    for line in lines:
        if not (held or "/s" in line or "tps" in line or " %" in line):
            yield line
            continue
        if held and _continues_header(held[0], line.split()):
            start = held.pop().rstrip()
            line = start + ("" if start.endswith("-") else " ") + line.lstrip()
        elif held and line != PAUSE and line.isspace():
            continue
        yield from held
        held = [line] if _is_partial_header(line.split()) else []
        if not held:
            yield line
    yield from held
