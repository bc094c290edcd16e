"""Measure, cut and wrap styled text. A line is a list of spans, and a span is text with a role such as "warning"."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from iotop_sat.base.units import printable

Span = tuple[str, str]  # text, role
Line = list[Span]

# Roles that say nothing about a disk's state.
PLAIN, FAINT, STRONG, KEY, NOTICE, CHART, SELECTED = "", "faint", "strong", "key", "notice", "chart", "selected"
# Each of these has the colour of one state. The last three are all an alert: as a bar, as text, and at its worst.
GOOD, BUSY, DOUBTFUL, PENDING = "good", "busy", "doubtful", "pending"
ALARMING, WARNING, CRITICAL = "alarming", "warning", "critical"
WITHOUT_BACKGROUND = {
    PLAIN,
    FAINT,
    STRONG,
    KEY,
    NOTICE,
    CHART,
    GOOD,
    BUSY,
    DOUBTFUL,
    PENDING,
    ALARMING,
    WARNING,
    CRITICAL,
}


# The characters beyond ASCII that iosat itself draws with. Each takes one cell.
_OURS = "µ▁▂▃▄▅▆▇█░▒▓·•●○─┄│┊├┤└▲▼◀▶…←→↑↓╭╮╰╯"
_TO_ASCII = str.maketrans(_OURS, "u_.-=+*%#:+%.o@O--|:|||^v<>~<>^v++++")
_NARROW = re.compile(f"[ -~{_OURS}]*")


def badge(role: str) -> str:
    """Return the role for a word on a background of this role's colour."""
    return f"badge-{role}"


def inverse(role: str) -> str:
    """Return the role for a marker that is drawn inside a bar of this role."""
    return f"inverse-{role}"


def is_simple(text: str) -> bool:
    """Return whether every character is printable and takes exactly one terminal cell."""
    return _NARROW.fullmatch(text) is not None


def _cells(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me"):  # marks that combine with the character before
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def width_of(text: str) -> int:
    return len(text) if is_simple(text) else sum(map(_cells, printable(text)))


def clipped(text: str, width: int) -> str:
    """Escape control characters, and cut the text to `width` cells with an ellipsis.

    >>> clipped("/var/lib/postgresql", 8), clipped("日本語", 4)
    ('/var/li…', '日…')
    """
    text = printable(text)
    if width_of(text) <= width:
        return text
    if width <= 0:
        return ""
    kept, used = "", len("…")
    for char in text:
        used += _cells(char)
        if used > width:
            break
        kept += char
    return kept + "…"


def shortened(sentence: str, width: int) -> str:
    """Drop sentences and clauses from the end until the text fits. Cut a clause only if the first does not fit.

    >>> shortened("sda slow: reads take 9ms, 9x their baseline. An fsync takes 20ms", 30)
    'sda slow: reads take 9ms'
    """
    sentence = printable(sentence)
    if width_of(sentence) <= width:
        return sentence
    kept = clipped(sentence, width + len(", …"))
    end = max(map(kept.rfind, ("; ", ", ", ". ")))
    while end > 0 and sentence.count("(", 0, end) > sentence.count(")", 0, end):
        end = sentence.rfind(" (", 0, end)
    if sentence.count('"', 0, max(0, end)) % 2:  # half of a quotation must show that it was cut
        return clipped(sentence, width)
    if 0 < end < width and sentence[end] == ".":
        end += 1
    return sentence[:end] if end > 0 else clipped(sentence, width)


def tail_of(path: str, width: int) -> str:
    """Cut a path at its start, because its end says the most.

    >>> tail_of("/var/lib/postgresql", 12)
    '…/postgresql'
    """
    return clipped(printable(path)[::-1], width)[::-1]


def left(text: str, width: int) -> str:
    text = clipped(text, width)
    return text + " " * (width - width_of(text))


def _joined(line: Line) -> str:
    return "".join([text for text, _ in line])


def fitted_and_width(line: Line, width: int) -> tuple[Line, int]:
    """Escape and cut a line. Every line for a terminal passes through here, so no name can inject an escape code."""
    whole = _joined(line)
    if len(whole) <= width and is_simple(whole):  # nearly every line, and far cheaper than measuring each span
        return [(text, role) for text, role in line if text], len(whole)
    kept, used = [], 0
    for text, role in line:
        if text and used < width:
            text = clipped(text, width - used)
            used += width_of(text)
            kept.append((text, role))
    return kept, used


def fitted(line: Line, width: int) -> Line:
    return fitted_and_width(line, width)[0]


def line_width(line: Line) -> int:
    return width_of(_joined(line))


def ends(start: Line, end: Line, width: int) -> Line:
    """Return a line with `start` on the left and `end` on the right. If they do not fit, `start` is cut."""
    free_width = width - line_width(end)
    start = fitted(start, free_width - 1)
    return [*start, (" " * (free_width - line_width(start)), PLAIN), *end]


def wrapped_rows(text: str, width: int) -> list[str]:
    """Escape and wrap text. If it needs more than one row, the last column stays free.

    >>> wrapped_rows("one two three", 8)
    ['one two', 'three']
    """
    text = printable(text)
    if width_of(text) <= width:
        return [text]
    return textwrap.wrap(text, max(1, width - 1), break_on_hyphens=False)


def fitting_rows(sentence: str, width: int, max_rows: int) -> list[str]:
    """Wrap text, dropping clauses from its end until it fits in `max_rows` rows."""
    free_width = max_rows * width
    while len(rows := wrapped_rows(shortened(sentence, free_width), width)) > max_rows and free_width > 0:
        free_width = min(free_width, width_of(" ".join(rows))) - 1
    return rows[:max_rows] or [""]


def wrapped(text: str, width: int, role: str = PLAIN, indent: str = " ") -> list[Line]:
    return [[(indent + row, role)] for row in wrapped_rows(text, width - len(indent))]


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def to_ascii(text: str) -> str:
    """Replace each non-ASCII character, keeping the width.

    >>> to_ascii("130µs ▁█ 日")
    '130us _# ??'
    """
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    return text if text.isascii() else "".join(char if char.isascii() else "?" * _cells(char) for char in text)


def as_text(lines: Iterable[Line]) -> str:
    return "\n".join(printable(_joined(line)).rstrip() for line in lines)
