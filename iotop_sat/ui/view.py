"""What the user has chosen to look at."""

from __future__ import annotations

import dataclasses
from typing import Literal

from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render.series import Measure
from iotop_sat.render.table import Sort
from iotop_sat.sources.source import LoadKind, Offer

Field = Literal["filter", "time", "directory"]
ZOOMS = (1, 5, 15, 60)  # intervals to a chart's column
SPEEDS = (1, 2, 5, 10, 30, 100, 600)  # intervals played in a second


@dataclasses.dataclass
class Proposal:
    """A load that waits for the user's consent."""

    kind: LoadKind
    target: str
    modes: tuple[str, ...] = ("fsync",)
    preface: str = ""
    offer: Offer | None = None
    error: str | None = None
    is_ready: bool = False  # Enter would start it


@dataclasses.dataclass
class View:
    """Owns every choice that the user has made. Keys change it, and each frame is drawn from it and a snapshot."""

    scope: Scope
    selected: str | None = None
    pinned: bool = False  # the user chose the selection, so it never moves by itself
    filter: str = ""
    sort: Sort = dataclasses.field(default_factory=Sort)
    titles: tuple[str, ...] = ()  # of the table's columns, as last drawn
    measure: Measure | None = None  # of throughput in the charts; None goes by the size of the requests
    measure_shown: Measure = "iops"
    page_key: str | None = None  # of the page that is open in place of the overview
    scroll: int = 0
    page_rows: int = 1  # as last drawn
    copied: str = ""  # what was last sent to the clipboard
    pane: Literal["probe", "sweep"] | None = None  # a load's full results, until dismissed
    cursor: int | None = None  # the tick shown; None follows the latest
    held: Snapshot | None = None  # the whole snapshot at a pause, of which the history keeps only a part
    playing: bool = False
    speed: int = SPEEDS[0]
    zoom: int = ZOOMS[0]
    typing: Field | None = None
    typed: str = ""
    proposal: Proposal | None = None
    notice: str = ""
