"""The one widget: rows of spans, repainted only where they have changed."""

from __future__ import annotations

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from iotop_sat.render import text
from iotop_sat.render.text import Line
from iotop_sat.ui.textual_private import write_to_terminal

# The terminal's own sixteen colours, on its own background, read well on light and dark alike.
_STYLES = {
    text.PLAIN: "none",
    text.FAINT: "dim",
    text.STRONG: "bold",
    text.KEY: "bold",
    text.CHART: "cyan",
    text.GOOD: "green",
    text.NOTICE: "magenta",
    text.WARNING: "bold red",
    text.CRITICAL: "bold reverse red",
}
_BADGE = Style(bold=True, reverse=True, dim=False)
_MOVE_TO_ROW = "\x1b[{};1H"  # counted from 1


def role_styles(colour: bool) -> dict[str, Style]:
    styles = {role: Style.parse(style) for role, style in _STYLES.items()}
    styles |= {text.badge(role): style + _BADGE for role, style in styles.items()}
    return styles if colour else {role: style.without_color for role, style in styles.items()}


class Canvas(Widget):
    """Owns what is on the terminal, all of which it fills. The app shows it each frame's lines.

    Textual paints it whole: at the start, after a resize, and after output was lost.
    """

    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"
    ALLOW_SELECT = False

    def __init__(self, *, ascii_only: bool, colour: bool) -> None:
        super().__init__()
        self._ascii_only, self._role_styles = ascii_only, role_styles(colour)
        self._lines: list[Line] = []
        self._strips: list[Strip] = []
        self._width = 0

    @property
    def rows(self) -> list[str]:
        return [strip.text for strip in self._strips]

    def show(self, lines: list[Line], width: int) -> None:
        if width != self._width or len(lines) != len(self._lines):
            self._strips = [self._strip(line, width) for line in lines]
            self.refresh()
        elif changed := [y for y, (old, new) in enumerate(zip(self._lines, lines)) if old != new]:
            for y in changed:
                self._strips[y] = self._strip(lines[y], width)
            self.repaint_rows(changed)
        self._lines, self._width = lines, width

    def repaint_rows(self, rows: list[int]) -> None:
        """Straight to the terminal, which is right only while nothing lies over the canvas.

        `refresh` would paint the same, through two message queues, a timer and the compositor. That makes
        painting three times as dear: see docs/performance.md.
        """
        app = self.app
        write_to_terminal(app, "".join(_MOVE_TO_ROW.format(y + 1) + self._strips[y].render(app.console) for y in rows))

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self._width)

    def render_lines(self, crop: Region) -> list[Strip]:
        """There is no border, padding or tint to add, so Textual's styling pass is skipped."""
        return [self.render_line(y).crop_extend(crop.x, crop.right, None) for y in crop.line_range]

    def _strip(self, line: Line, width: int) -> Strip:
        line = text.fitted(line, width)
        line.append((" " * (width - text.line_width(line)), text.PLAIN))
        if self._ascii_only:
            line = [(text.to_ascii(words), role) for words, role in line]
        return Strip([Segment(words, self._role_styles[role]) for words, role in line], width)
