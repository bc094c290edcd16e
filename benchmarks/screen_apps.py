"""The apps that benchmarks.screen compares. Each shows the same frames of the demo: one healthy, busy disk."""

import asyncio
import gc
import os
import re
import sys

os.environ["TEXTUAL_FPS"] = "500"  # as iosat sets it, before Textual is imported

from rich.text import Text
from textual.app import App
from textual.geometry import Region
from textual.widgets import DataTable, Static

from benchmarks.cost import SIZE
from iotop_sat.render.text import as_text, fitted
from iotop_sat.sources.demo.hardware import HARDWARE, NVME
from iotop_sat.sources.demo.scenarios import Step, readers
from iotop_sat.sources.demo.source import DemoSource
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.paint import Painter, role_styles
from iotop_sat.ui.screens import OverviewScreen
from iotop_sat.ui.terminal import TerminalDriver

WIDTH, HEIGHT = SIZE
WARM_UP_FRAMES = 100  # skipped, so that the charts are already full in the first frame shown
FRAMES = 120  # enough to last while the other apps start, plus the longest measurement (60 s)
STYLES = role_styles(colour=True)


def demo_frames():
    source = DemoSource([Step("", NVME, readers(1))], started_s=1.7e9)
    source.controls = None  # hide the demo's controls, so that the screen looks as it does for a real disk
    controller = Controller(source, lambda text: None)
    controller.press("a")  # show all devices
    for _ in range(WARM_UP_FRAMES):
        source.sample()
    for _ in range(FRAMES):
        source.sample()
        yield controller.parts(WIDTH, HEIGHT)


def lines_of(parts):
    return [line for part in parts for line in part.lines]


def rich_text(lines):
    rows = (Text.assemble(*((words, STYLES[role]) for words, role in fitted(line, WIDTH))) for line in lines)
    return Text("\n", no_wrap=True).join(rows)


class Player(App):
    """Base class that shows the first frame, and then one frame per second if `animate_frames` is true."""

    CSS = "Static { text-wrap: nowrap; } DataTable { height: auto; overflow: hidden hidden; }"
    AUTO_FOCUS = None

    def __init__(self, frames, driver_class=TerminalDriver, animate_frames=True):
        super().__init__(driver_class=driver_class, ansi_color=True)
        self.frames, self.animate_frames = list(map(self.prepared, frames)), animate_frames

    def prepared(self, parts):
        return lines_of(parts)

    def on_mount(self):
        self.play(0)

    def play(self, index):
        self.paint(self.frames[index], self.frames[index - 1] if index else None)
        if self.animate_frames:
            asyncio.get_running_loop().call_later(1, self.play, index + 1)


class LineApiApp(Player):
    """Paints as iosat does: Line API widgets send their changed cells straight to the driver."""

    def prepared(self, parts):
        return parts

    def get_default_screen(self):
        return OverviewScreen(Painter(ascii_only=False, colour=True))

    def paint(self, parts, before):
        self.screen.show(parts, WIDTH)


class LineApiRefreshApp(LineApiApp):
    """Uses iosat's widgets, but repaints the changed rows through Textual's refresh()."""

    def paint(self, parts, before):
        top = 0
        for widget, part, old in zip(self.screen.widgets, parts, before or parts):
            if widget.show(part, Region(0, top, WIDTH, len(part.lines))):
                changed = [y for y, pair in enumerate(zip(part.lines, old.lines)) if pair[0] != pair[1]]
                widget.refresh(*(Region(0, y, WIDTH, 1) for y in changed))
            top += len(part.lines)


class SingleStaticApp(Player):
    """Paints the whole screen as one Static widget."""

    def compose(self):
        self.static = Static()
        yield self.static

    def paint(self, lines, before):
        self.static.update(rich_text(lines), layout=before is None)


class StandardWidgetsApp(Player):
    """Uses a DataTable for the devices and a Static for each other part, updating only what changed."""

    def compose(self):
        rows = as_text(self.frames[0]).split("\n")
        heading = next(y for y, row in enumerate(rows) if row.startswith(" DEVICE"))
        separators = [y for y, row in enumerate(rows) if row.startswith("─")]
        self.table_rows = slice(heading, heading + 1 + len(HARDWARE))
        # Figures are right-aligned, so each cell ends where its column title ends. The first cell includes the state.
        self.cell_edges = [title.end() for title in re.finditer(r"\S+", rows[heading])][2:-1]
        starts = [0, 1, heading, self.table_rows.stop, *separators, HEIGHT - 1, HEIGHT]
        self.table = DataTable(show_header=False, show_cursor=False, cell_padding=0)
        self.statics = []
        for start, stop in zip(starts, starts[1:]):
            if start == heading:
                yield self.table
            else:
                static = Static()
                static.styles.height = stop - start
                self.statics.append((slice(start, stop), static))
                yield static

    def paint(self, lines, before):
        for rows, static in self.statics:
            if before is None or lines[rows] != before[rows]:
                static.update(rich_text(lines[rows]), layout=False)
        if before is None:
            for start, stop in zip([0, *self.cell_edges], [*self.cell_edges, WIDTH]):
                self.table.add_column("", width=stop - start)
            self.table.add_rows(self.cells(line) for line in lines[self.table_rows])
            return
        for y, (old, new) in enumerate(zip(before[self.table_rows], lines[self.table_rows])):
            for x, cell in enumerate(self.cells(new) if old != new else ()):
                if cell != self.table.get_cell_at((y, x)):
                    self.table.update_cell_at((y, x), cell)

    def cells(self, line):
        return list(rich_text([line]).divide(self.cell_edges))


DRIVERS = {
    "iosat's driver": lambda frames: LineApiApp(frames, animate_frames=False),
    "Textual's driver": lambda frames: LineApiApp(frames, driver_class=None, animate_frames=False),
}
PAINTERS = {
    "Line API": LineApiApp,
    "Line API, through refresh()": LineApiRefreshApp,
    "one Static": SingleStaticApp,
    "DataTable and Statics": StandardWidgetsApp,
}

if __name__ == "__main__":
    app = {**DRIVERS, **PAINTERS}[sys.argv[1]](list(demo_frames()))
    gc.freeze()  # as iosat does
    app.run(mouse=False)
