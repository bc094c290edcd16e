"""The definition of a page, and the context that pages are drawn from."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from iotop_sat.data.slides import Slide
from iotop_sat.history.trends import Trend
from iotop_sat.judge.assessment import Assessment
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry
from iotop_sat.render.text import FAINT, Line
from iotop_sat.sources.source import ProcessDetail, Source
from iotop_sat.ui import hidden_verdict
from iotop_sat.ui.devices import DeviceList
from iotop_sat.ui.frame import BORDER, Panel, Row, fixed
from iotop_sat.ui.host import Host
from iotop_sat.ui.view import View


class DrawContext(NamedTuple):
    """All the inputs for drawing one frame. `layout` creates it and passes it to each part of the screen."""

    source: Source
    view: View
    host: Host
    snapshot: Snapshot  # the moment shown, which need not be the latest
    assessment: Assessment
    devices: DeviceList
    selected: Reading | None
    slide: Slide | None  # None outside the demo
    width: int
    height: int  # rows available to the part that is being drawn

    @property
    def hides_verdict(self) -> bool:
        return self.slide is not None and self.slide.is_question

    def timeline(self, until_tick: float = math.inf) -> list[Entry]:
        """Return the timeline entries for the watched devices, or no entries while the verdict is hidden."""
        entries = [] if self.hides_verdict else self.source.history.entries(until_tick)
        return self.view.scope.entries_of(entries, self.snapshot)

    def trend(self, device: str, ticks: int) -> Trend:
        trend = self.source.history.trend(device, self.snapshot.tick, ticks)
        return hidden_verdict.trend_without_verdict(trend) if self.hides_verdict else trend


class Page(NamedTuple):
    """The content of one tab."""

    name: str
    rows: Callable[[DrawContext], list[Row]]  # these fill the context's height
    key: str = ""
    help: str = ""
    arrows: Literal["disk", "process", "scroll"] = "scroll"  # what the up and down keys move
    processes: ProcessDetail = "none"
    shows_verdict: bool = False  # if True, the page's content is hidden while the demo asks a question


def scrolling(name: str, title: str, lines: list[Line], view: View, height: int) -> Panel:
    """Return a panel of `height` rows, border included, that shows the lines from the view's scroll position."""
    view.scroll_rows = rows = max(1, height - BORDER)
    view.scroll = max(0, min(view.scroll, len(lines) - rows))
    note = f"lines {view.scroll + 1}-{view.scroll + rows} of {len(lines)}: ↑↓ scroll" if len(lines) > rows else ""
    return Panel(name, fixed(lines[view.scroll : view.scroll + rows]), title, note)


def only_a_message(context: DrawContext, title: str, message: str) -> list[Row]:
    return [Row(context.height, [Panel("text", fixed([[(f" {message}", FAINT)]]), title)])]


def no_disk(context: DrawContext) -> list[Row]:
    wanted = context.view.filter
    why = f"No disk matches '{wanted}'. Esc clears the filter." if wanted else "No disk is listed."
    return only_a_message(context, "Disks", why)
