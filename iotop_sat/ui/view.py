"""The state of the user interface: selection, sort order, open page, position in history and so on."""

from __future__ import annotations

import dataclasses
from typing import Literal

from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render.series import Measure
from iotop_sat.render.table import Sort
from iotop_sat.sources.source import LoadKind, LoadOffer

Field = Literal["filter", "time", "directory"]
ZOOMS = (1, 5, 15, 60)  # intervals per chart column
SPEEDS = (1, 2, 5, 10, 30, 100, 600)  # intervals replayed per second


@dataclasses.dataclass
class Proposal:
    """A probe, sweep or baseline load that needs the user's confirmation before it starts."""

    kind: LoadKind
    target: str
    modes: tuple[str, ...] = ("fsync",)
    preface: str = ""
    offer: LoadOffer | None = None
    error: str | None = None
    is_ready: bool = False  # pressing Enter would start the load


@dataclasses.dataclass
class View:
    """The user's current choices. Keys change them, and each frame is drawn from this view and a snapshot."""

    scope: Scope
    selected: str | None = None
    pinned: bool = False  # the user chose the selection, so it never moves by itself
    filter: str = ""
    sort: Sort = dataclasses.field(default_factory=Sort)
    titles: tuple[str, ...] = ()  # the table's column titles, as last drawn
    measure: Measure | None = None  # the charts' throughput unit; None chooses by request size
    measure_shown: Measure = "iops"
    page_key: str | None = None  # the key of the open page; None for the overview
    scroll: int = 0
    page_rows: int = 1  # visible rows of the open page, as last drawn
    copied: str = ""  # what was last sent to the clipboard
    pane: Literal["probe", "sweep"] | None = None  # the load whose full results are shown, until dismissed
    cursor: int | None = None  # the tick shown; None follows the latest
    held: Snapshot | None = None  # the full snapshot at the moment of pausing; the history keeps only part of it
    playing: bool = False
    speed: int = SPEEDS[0]
    zoom: int = ZOOMS[0]
    typing: Field | None = None
    typed: str = ""
    proposal: Proposal | None = None
    notice: str = ""
