"""The widgets that show the parts of a frame. All of them use Textual's Line API."""

from __future__ import annotations

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from iotop_sat.ui.paint import PaintedRow, Painter
from iotop_sat.ui.screen_parts import ScreenPart, Target


class Lines(Widget):
    """Shows the rows of one screen part. Textual does the layout, the first full paint and the mouse events.

    After the first paint, `show` returns only the escape codes needed to update the terminal. Textual's `refresh` would
    give the same result, but it goes through two message queues, a timer and the compositor, and costs several times as
    much: see docs/internals/benchmarks.md.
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
        self._target_region = Region()
        self._is_on_terminal = False

    @property
    def text_rows(self) -> list[str]:
        return ["".join(words for words, _ in row.spans) for row in self._rows]

    def show(self, part: ScreenPart, region: Region) -> str:
        """Update the rows and return the escape codes to write, or "" if Textual will repaint the whole widget."""
        self._part, width, painter = part, region.width, self._painter
        if region != self._target_region or not self._is_on_terminal:
            self._rows = [PaintedRow(line, width, painter.ascii_only) for line in part.lines]
            self._target_region, self._is_on_terminal, self.styles.height = region, not part.lines, region.height
            self.refresh()
            return ""
        output = ""
        for y, (old, line) in enumerate(zip(self._rows, part.lines)):
            if line != old.line:
                self._rows[y] = PaintedRow(line, width, painter.ascii_only)
                output += painter.changes(old, self._rows[y], region.y + y, width)
        return output

    def invalidate(self) -> None:
        """Force a full repaint at the next `show`, because another screen has painted over this widget."""
        self._is_on_terminal = False

    def render_line(self, y: int) -> Strip:
        width = self._target_region.width
        return self._painter.strip(self._rows[y], width) if y < len(self._rows) else Strip.blank(width)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Return the rows in `crop`, skipping Textual's styling pass because there is no border, padding or tint."""
        if crop.size == self._target_region.size and self.region == self._target_region:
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
    """The verdict and the current page, in one widget because their heights change often and layout is expensive."""


class KeyBar(Lines):
    pass
