"""The widgets, one for each part of a frame. All use the Line API."""

from __future__ import annotations

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from iotop_sat.ui.paint import PaintedRow, Painter
from iotop_sat.ui.screen_parts import ScreenPart, Target


class Lines(Widget):
    """Owns the rows of one part. Textual lays it out, paints it whole, and brings it the mouse.

    From then on, `show` gives the few escape codes that bring the terminal up to date. `refresh` would paint the same,
    through two message queues, a timer and the compositor, at several times the cost: see docs/performance.md.
    """

    DEFAULT_CSS = "Lines { width: 100%; height: 0; }"
    ALLOW_SELECT = False

    class Clicked(Message):
        def __init__(self, target: Target | None) -> None:
            super().__init__()
            self.target = target

    class Scrolled(Message):
        def __init__(self, steps: int) -> None:
            super().__init__()
            self.steps = steps

    def __init__(self, painter: Painter) -> None:
        super().__init__()
        self._painter, self._part = painter, ScreenPart([])
        self._rows: list[PaintedRow] = []
        self._place = Region()
        self._is_on_terminal = False

    @property
    def text_rows(self) -> list[str]:
        return ["".join(words for words, _ in row.spans) for row in self._rows]

    def show(self, part: ScreenPart, place: Region) -> str:
        """Gives what to write to the terminal, which is nothing if Textual is going to paint."""
        self._part, width, painter = part, place.width, self._painter
        if place != self._place or not self._is_on_terminal:
            self._rows = [PaintedRow(line, width, painter.ascii_only) for line in part.lines]
            self._place, self._is_on_terminal, self.styles.height = place, not part.lines, place.height
            self.refresh()
            return ""
        output = ""
        for y, (old, line) in enumerate(zip(self._rows, part.lines)):
            if line != old.line:
                self._rows[y] = PaintedRow(line, width, painter.ascii_only)
                output += painter.changes(old, self._rows[y], place.y + y, width)
        return output

    def forget_terminal(self) -> None:
        """Another screen has painted over it."""
        self._is_on_terminal = False

    def render_line(self, y: int) -> Strip:
        width = self._place.width
        return self._painter.strip(self._rows[y], width) if y < len(self._rows) else Strip.blank(width)

    def render_lines(self, crop: Region) -> list[Strip]:
        """There is no border, padding or tint to add, so Textual's styling pass is skipped."""
        if crop.size == self._place.size and self.region == self._place:
            self._is_on_terminal = True
        return [self.render_line(y).crop_extend(crop.x, crop.right, None) for y in crop.line_range]

    def on_click(self, event: events.Click) -> None:
        self.post_message(self.Clicked(self._part.target_at(event.x, event.y)))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.post_message(self.Scrolled(-1))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.post_message(self.Scrolled(1))


class StatusLine(Lines):
    pass


class Body(Lines):
    """The verdict and a page. They are one widget because their shares keep changing, and a layout is dear."""


class KeyBar(Lines):
    pass
