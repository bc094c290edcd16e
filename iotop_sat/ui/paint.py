"""Converts lines of styled spans into Textual strips and terminal escape codes."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable

from rich.color import ColorSystem
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from iotop_sat.render import text
from iotop_sat.render.text import Line, Span

# Only the terminal's 16 standard colours and default background are used, so both light and dark themes are readable.
_STYLES = {
    text.PLAIN: "none",
    text.FAINT: "dim",
    text.STRONG: "bold",
    text.KEY: "bold",
    text.CHART: "cyan",
    text.DOUBTFUL: "yellow",
    text.ALARMING: "red",
    text.GOOD: "green",
    text.NOTICE: "magenta",
    text.WARNING: "bold red",
    text.CRITICAL: "bold reverse red",
}
_BADGE = Style(bold=True, reverse=True, dim=False)
_MOVE_TO = "\x1b[{};{}H"  # row and column, counted from 1
_RESET_STYLE = "\x1b[0m"


def role_styles(colour: bool) -> dict[str, Style]:
    base = {role: Style.parse(style) for role, style in _STYLES.items()}
    styles = base | {text.badge(role): style + _BADGE for role, style in base.items()}
    styles |= {text.inverse(role): style + Style(reverse=True) for role, style in base.items()}
    return styles if colour else {role: style.without_color for role, style in styles.items()}


def _matching_cells(old: Iterable[Span], new: Iterable[Span], step: int) -> int:
    """Count the leading cells that are equal in both rows. For trailing cells, pass reversed spans and `step` -1."""
    cells = 0
    for (old_words, old_role), (new_words, new_role) in zip(old, new):
        if old_role != new_role:
            break
        if old_words != new_words:
            differences = map(operator.ne, old_words[::step], new_words[::step])
            return cells + next(itertools.compress(itertools.count(), differences), min(len(old_words), len(new_words)))
        cells += len(new_words)
    return cells


def _slice_cells(spans: Line, start: int, end: int) -> Line:
    kept = []
    for words, role in spans:
        if end <= 0:
            break
        if start < len(words):
            kept.append((words[start:end] if start > 0 else words[:end], role))
        start, end = start - len(words), end - len(words)
    return kept


class PaintedRow:
    """A line with unsafe characters replaced, clipped or padded to exactly the screen's width."""

    __slots__ = ("is_simple", "line", "spans")

    def __init__(self, line: Line, width: int, ascii_only: bool) -> None:
        self.line = line
        whole = "".join([words for words, _ in line])
        self.is_simple = len(whole) <= width and text.is_simple(whole)  # if True, each character is one cell wide
        spans = [span for span in line if span[0]] if self.is_simple else text.fitted(line, width)
        if spare := width - (len(whole) if self.is_simple else text.line_width(spans)):
            spans.append((" " * spare, text.PLAIN))
        self.spans = [(text.to_ascii(words), role) for words, role in spans] if ascii_only else spans


class Painter:
    """Applies styles to rows, producing either a Textual strip or the escape codes that turn one row into another."""

    def __init__(self, *, ascii_only: bool, colour: bool) -> None:
        self.ascii_only, self._styles = ascii_only, role_styles(colour)
        self._codes = {
            role: style.render("|", color_system=ColorSystem.STANDARD).partition("|")[0]
            for role, style in self._styles.items()
        }

    def strip(self, row: PaintedRow, width: int) -> Strip:
        return Strip([Segment(words, self._styles[role]) for words, role in row.spans], width)

    def changes(self, old: PaintedRow, new: PaintedRow, y: int, width: int) -> str:
        """Return the escape codes that turn `old` into `new`, skipping unchanged cells at both ends of the row.

        This saves output, because a scrolling chart usually changes only a few cells.
        """
        spans, start = new.spans, 0
        if old.is_simple and new.is_simple:
            start = _matching_cells(old.spans, spans, 1)
            if start == width:
                return ""
            spans = _slice_cells(spans, start, width - _matching_cells(reversed(old.spans), reversed(spans), -1))
        codes = self._codes
        output = [codes[role] + words + _RESET_STYLE if role else words for words, role in spans]
        return _MOVE_TO.format(y + 1, start + 1) + "".join(output)
