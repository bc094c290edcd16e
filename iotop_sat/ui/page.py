"""The definition of a page, and the context that pages are drawn from."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat.data.slides import Slide
from iotop_sat.history.trends import Trend
from iotop_sat.judge.assessment import Assessment
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry
from iotop_sat.render.text import Line
from iotop_sat.sources.source import Source
from iotop_sat.ui import hidden_verdict
from iotop_sat.ui.hints import Hint
from iotop_sat.ui.view import View


class DrawContext(NamedTuple):
    """All the inputs for drawing one frame. `layout` creates it and passes it to each part of the screen."""

    source: Source
    view: View
    snapshot: Snapshot  # the moment shown, which need not be the latest
    assessment: Assessment
    key_help: Sequence[tuple[str, str]]  # passed in to avoid an import cycle: `keys` imports the pages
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


class Arrows(enum.Enum):
    """What the up and down arrow keys do on a page."""

    SCROLL = enum.auto()
    SELECT_DEVICE = enum.auto()


class Page(NamedTuple):
    """A page that opens in place of the overview. Its key, help line and hint are added to the table in `keys`."""

    key: str
    title: str
    help: str
    lines: Callable[[DrawContext], list[Line]]  # returns every line; `layout` adds the title and does the scrolling
    hint: Hint | None = None
    arrows: Arrows = Arrows.SCROLL
    needs_process_scans: bool = False
    is_tab: bool = True  # included when the Tab key cycles through the pages
    shows_verdict: bool = False  # if True, the page's content is hidden while the demo asks a question
    # Returns text for the clipboard. It is called each time the page's key is pressed, and the result is stored in
    # `View.copied`.
    to_copy: Callable[[Source, View, Snapshot], str] | None = None
