"""The two Textual screens: one for the overview, and one for whichever page is open."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import Screen

from iotop_sat.ui.paint import Painter
from iotop_sat.ui.screen_parts import ScreenParts
from iotop_sat.ui.textual_private import write_to_terminal
from iotop_sat.ui.widgets import Body, KeyBar, StatusLine


class PartsScreen(Screen[None], inherit_bindings=False):
    """A screen with one widget for each part of a frame: the status line, the body and the footer."""

    DEFAULT_CSS = "PartsScreen { overflow: hidden hidden; }"

    def __init__(self, painter: Painter) -> None:
        super().__init__()
        self.widgets = (StatusLine(painter), Body(painter), KeyBar(painter))

    def compose(self) -> ComposeResult:
        yield from self.widgets

    def show(self, parts: ScreenParts, width: int) -> None:
        output, y = "", 0
        for widget, part in zip(self.widgets, parts):
            output += widget.show(part, Region(0, y, width, len(part.lines)))
            y += len(part.lines)
        if output:
            write_to_terminal(self.app, output)

    def invalidate(self) -> None:
        for widget in self.widgets:
            widget.invalidate()


class OverviewScreen(PartsScreen):
    """The default screen."""


class PageScreen(PartsScreen):
    """The screen that is pushed on top of the overview while any page is open."""
