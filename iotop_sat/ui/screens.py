"""The overview's screen, and that of a page."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import Screen

from iotop_sat.ui.paint import Painter
from iotop_sat.ui.parts import Parts
from iotop_sat.ui.textual_private import write_to_terminal
from iotop_sat.ui.widgets import Charts, DeviceTable, KeyBar, Lines, PageBody, Verdict


class PartsScreen(Screen[None], inherit_bindings=False):
    """Owns a widget for some of a frame's parts. The app shows each frame on the screen that is on top."""

    DEFAULT_CSS = "PartsScreen { overflow: hidden hidden; }"

    def __init__(self, **widgets: Lines) -> None:
        """By the names of their parts, from the top down."""
        super().__init__()
        self.widgets = widgets

    def compose(self) -> ComposeResult:
        yield from self.widgets.values()

    def show(self, parts: Parts, width: int) -> None:
        output, y = "", 0
        for name, widget in self.widgets.items():
            part = getattr(parts, name)
            output += widget.show(part, Region(0, y, width, len(part.lines)))
            y += len(part.lines)
        if output:
            write_to_terminal(self.app, output)

    def forget_terminal(self) -> None:
        for widget in self.widgets.values():
            widget.forget_terminal()


class OverviewScreen(PartsScreen):
    def __init__(self, painter: Painter) -> None:
        super().__init__(
            header=Verdict(painter), table=DeviceTable(painter), body=Charts(painter), footer=KeyBar(painter)
        )


class PageScreen(PartsScreen):
    """It shows whichever page is open."""

    def __init__(self, painter: Painter) -> None:
        super().__init__(header=Verdict(painter), body=PageBody(painter), footer=KeyBar(painter))
