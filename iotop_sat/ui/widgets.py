"""The widgets whose content changes every second. They use Textual's Line API, and report the rows that changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich.segment import Segment
from textual import events
from textual.color import Color
from textual.content import Content
from textual.filter import LineFilter
from textual.geometry import Region, Size, Spacing
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Tab

from iotop_sat.base.units import printable
from iotop_sat.render import text
from iotop_sat.render.text import Line
from iotop_sat.ui.frame import Draw, Drawing, Panel, Target, fixed
from iotop_sat.ui.themes import role_styles


class AsciiFilter(LineFilter):
    """Makes everything ASCII, including the borders and the widgets that Textual draws."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.to_ascii(words), style) for words, style, _ in segments]


class _Row(Strip):
    __slots__ = ()

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        """A whole Strip caches itself as its only part. That cycle would keep every old row until the next GC."""
        cuts = list(cuts)
        return [self] if cuts == [self.cell_length] else super().divide(cuts)


def _merged(line: Line, width: int) -> Line:
    """Escape the line, and cut or pad it to `width`. Join spans that look the same, which saves escape codes."""
    spans, used = text.fitted_and_width(line, width)
    merged: Line = []
    for words, role in (*spans, (" " * (width - used), text.PLAIN)):
        before, before_role = merged[-1] if merged else ("", None)
        may_join = role in text.WITHOUT_BACKGROUND and before_role in text.WITHOUT_BACKGROUND
        if role == before_role or (may_join and not (words.strip() and before.strip())):
            merged[-1] = (before + words, before_role if before_role is not None and before.strip() else role)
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
        self._strips: list[Strip] = []  # the whole widget, border included; empty if Textual must render it again
        self._content_region = Region()  # on the screen
        self._gutter = Spacing()

    def show(self, draw: Draw) -> list[Region]:
        """Update the content, and return the regions of the screen that the caller must refresh."""
        self._draw, size, old = draw, self._drawn_size, self._drawing.lines
        if size is None or not self._strips:
            self._drawn_size = None
            self.refresh()
            return []
        self._drawing = draw(*size)
        new, (left, top, width, _), changed = self._drawing.lines, self._content_region, []
        left, width = left - self._gutter.left, width + self._gutter.width  # whole rows need no cropping
        for y in range(size.height) if old != new else ():
            if old[y : y + 1] != new[y : y + 1]:
                self._put_row(y)
                changed.append(Region(left, top + y, width, 1))
        return changed

    def expect_new_size(self) -> None:
        """Put off drawing until Textual has done the layout, because a drawing for the old size would be wasted."""
        self._drawn_size = None

    def refresh(self, *regions: Region, **options: bool) -> Lines:
        self._strips = []
        return super().refresh(**options)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Keep the rendered rows: Textual asks every widget for all of them, whenever any row is refreshed."""
        region = self.region
        if not self._strips or self._drawn_size is None or region != self._content_region.grow(self._gutter):
            self._gutter, self._content_region = self.gutter, self.content_region
            if (size := self._content_region.size) != self._drawn_size:
                self._drawing, self._drawn_size = self._draw(*size) if size else Drawing([]), size
            self._strips = super().render_lines(region.reset_offset)  # the border, around blank rows
            for y in range(min(size.height, len(self._drawing.lines))):
                self._put_row(y)
        strips = self._strips[crop.y : crop.bottom]
        return strips if crop.width == region.width else [strip.crop(crop.x, crop.right) for strip in strips]

    def render_line(self, y: int) -> Strip:
        return Strip.blank(self._content_region.width, role_styles(self.app.theme)[text.PLAIN])

    def _put_row(self, y: int) -> None:
        """Put a row of content between the sides of the border, which are the first and the last segment."""
        app, lines, gutter = self.app, self._drawing.lines, self._gutter
        styles = role_styles(app.theme)
        spans = _merged(lines[y] if y < len(lines) else [], self._content_region.width)
        segments = [Segment(words, styles[role]) for words, role in spans]
        for line_filter in app.get_line_filters():
            segments = line_filter.apply(segments, self.styles.background)
        old = self._strips[gutter.top + y]
        sides = list(old)
        self._strips[gutter.top + y] = _Row(
            [*sides[: gutter.left], *segments, *sides[len(sides) - gutter.right :]], old.cell_length
        )

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self.post_message(self.Clicked(self._drawing.target_at(*offset)))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.post_message(self.Scrolled(-1))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.post_message(self.Scrolled(1))


class StillTab(Tab):
    """A tab that keeps its rendered row, as `Lines` does."""

    _kept: tuple[Region, list[Strip]] | None = None

    def refresh(self, *regions: Region, **options: bool) -> StillTab:
        self._kept = None
        return super().refresh(*regions, **options)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._kept is None or self._kept[0] != crop:
            self._kept = crop, super().render_lines(crop)
        return self._kept[1]


class PanelView(Lines):
    """Lines in a border with a title."""

    def __init__(self, name: str, has_sides: bool = True) -> None:
        super().__init__(name)
        self._has_sides = has_sides
        self._labels: tuple[str, str] | None = None
        self._look: str | None = None

    def show_panel(self, panel: Panel) -> list[Region]:
        if (labels := (panel.title, panel.note)) != self._labels:
            self._labels = labels
            # Textual would read a str as markup, and titles have names in them.
            self.border_title, self.border_subtitle = (
                Content(printable(each if self._has_sides else f" {each} ")) if each else None for each in labels
            )
        if (look := panel.role if panel.title else "bare") != self._look:
            self._look = look
            self.set_classes(look if self._has_sides else "open")
        return self.show(panel.draw)
