"""What a page is, and what it is drawn from."""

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
from iotop_sat.ui import hiding
from iotop_sat.ui.hints import Hint
from iotop_sat.ui.view import View


class DrawContext(NamedTuple):
    """Everything that one frame is drawn from. `layout` makes it once, and hands it to each part of the screen."""

    source: Source
    view: View
    snapshot: Snapshot  # the moment shown, which need not be the latest
    assessment: Assessment
    key_help: Sequence[tuple[str, str]]  # handed in, because the table of keys imports the pages
    slide: Slide | None  # in the demo
    width: int
    height: int  # of the part that is being drawn

    @property
    def hides_verdict(self) -> bool:
        return self.slide is not None and self.slide.is_question

    def timeline(self, until_tick: float = math.inf) -> list[Entry]:
        """The entries that are in scope."""
        entries = [] if self.hides_verdict else self.source.history.entries(until_tick)
        return self.view.scope.entries_of(entries, self.snapshot)

    def trend(self, device: str, ticks: int) -> Trend:
        trend = self.source.history.trend(device, self.snapshot.tick, ticks)
        return hiding.trend_without_verdict(trend) if self.hides_verdict else trend


class Arrows(enum.Enum):
    """What up and down do."""

    SCROLL = enum.auto()
    SELECT_DEVICE = enum.auto()


class Page(NamedTuple):
    """A page that opens in place of the overview. Its key, help line and hint join the table in `keys`."""

    key: str
    title: str
    help: str
    lines: Callable[[DrawContext], list[Line]]  # all of them: `layout` adds the title, and scrolls
    hint: Hint | None = None
    arrows: Arrows = Arrows.SCROLL
    needs_process_scans: bool = False
    is_tab: bool = True  # Tab comes to it
    tells_verdict: bool = False  # so a question of the demo hides it
    # Text for the clipboard, made each time that the key is pressed and kept in `View.copied`.
    to_copy: Callable[[Source, View, Snapshot], str] | None = None
