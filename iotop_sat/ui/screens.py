"""The overview's screen, and that of a page."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import Screen

from iotop_sat.ui.paint import Painter
from iotop_sat.ui.screen_parts import ScreenParts
from iotop_sat.ui.textual_private import write_to_terminal
from iotop_sat.ui.widgets import Body, KeyBar, StatusLine


class PartsScreen(Screen[None], inherit_bindings=False):
    """Owns a widget for each of a frame's parts. The app shows each frame on the screen that is on top."""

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

    def forget_terminal(self) -> None:
        for widget in self.widgets:
            widget.forget_terminal()


class OverviewScreen(PartsScreen):
    """The default screen."""


class PageScreen(PartsScreen):
    """It is pushed for whichever page is open."""
