"""The widgets whose content changes every second. They use Textual's Line API, and refresh only the changed rows."""

from __future__ import annotations

from rich.segment import Segment
from textual import events
from textual.color import Color
from textual.content import Content
from textual.filter import LineFilter
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from iotop_sat.base.units import printable
from iotop_sat.render import text
from iotop_sat.render.text import Line
from iotop_sat.ui.frame import Draw, Drawing, Panel, Target, fixed
from iotop_sat.ui.themes import role_styles


class AsciiFilter(LineFilter):
    """Makes everything ASCII, including the borders and the widgets that Textual draws."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.to_ascii(words), style) for words, style, _ in segments]


def _merged(line: Line, width: int) -> Line:
    """Escape the line, cut or pad it to `width`, and join spans of one role, which saves escape codes."""
    spans = text.fitted(line, width)
    merged: Line = []
    for words, role in (*spans, (" " * (width - text.line_width(spans)), text.PLAIN)):
        if merged and merged[-1][1] == role:
            merged[-1] = (merged[-1][0] + words, role)
        elif words:
            merged.append((words, role))
    return merged


class Lines(Widget):
    """Shows whatever its `Draw` function returns for the size that Textual's layout has given it."""

    ALLOW_SELECT = False

    class Clicked(Message):
        def __init__(self, target: Target | None) -> None:
            super().__init__()
            self.target = target

    class Scrolled(Message):
        def __init__(self, steps: int) -> None:
            super().__init__()
            self.steps = steps

    def __init__(self, name: str) -> None:
        super().__init__(id=name)
        self.auto_links = False
        self._draw, self._drawing = fixed([]), Drawing([])
        self._drawn_size: Size | None = None  # None if the drawing is out of date

    def show(self, draw: Draw) -> None:
        self._draw, size, old = draw, self._drawn_size, self._drawing.lines
        if size is None:
            self.refresh()
            return
        self._drawing = draw(*size)
        new = self._drawing.lines
        if changed := [y for y in range(size.height) if old[y : y + 1] != new[y : y + 1]]:
            self.refresh(*(Region(0, y, size.width, 1) for y in changed))

    def expect_new_size(self) -> None:
        """Put off drawing until Textual has done the layout, because a drawing for the old size would be wasted."""
        self._drawn_size = None

    def render_lines(self, crop: Region) -> list[Strip]:
        if (size := self.size) != self._drawn_size:
            self._drawing, self._drawn_size = self._draw(*size) if size else Drawing([]), size or None
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        lines, width, styles = self._drawing.lines, (self._drawn_size or Size()).width, role_styles(self.app.theme)
        spans = _merged(lines[y] if y < len(lines) else [], width)
        return Strip([Segment(words, styles[role]) for words, role in spans], width)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self.post_message(self.Clicked(self._drawing.target_at(*offset)))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.post_message(self.Scrolled(-1))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.post_message(self.Scrolled(1))


class PanelView(Lines):
    """Lines in a border with a title."""

    def __init__(self, name: str, has_sides: bool = True) -> None:
        super().__init__(name)
        self._has_sides = has_sides
        self._labels: tuple[str, str] | None = None
        self._look: str | None = None

    def show_panel(self, panel: Panel) -> None:
        if (labels := (panel.title, panel.note)) != self._labels:
            self._labels = labels
            # Textual would read a str as markup, and titles have names in them.
            self.border_title, self.border_subtitle = (
                Content(printable(each if self._has_sides else f" {each} ")) if each else None for each in labels
            )
        if (look := panel.role if panel.title else "bare") != self._look:
            self._look = look
            self.set_classes(look if self._has_sides else "open")
        self.show(panel.draw)
