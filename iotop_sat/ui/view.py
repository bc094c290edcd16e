"""The state of the user interface: selection, sort order, open page, position in history and so on."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

from iotop_sat.data.bench_results import DEFAULT_PROBE_MODES
from iotop_sat.data.history import Incident
from iotop_sat.judge.blame.program import Program
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.render.process_table import BY_ROLE
from iotop_sat.render.series import Measure
from iotop_sat.render.table import Sort
from iotop_sat.sources.source import LoadKind, LoadOffer

Field = Literal["filter", "time", "directory"]
DialogName = Literal["help", "summary", "chapters"]
OVERVIEW = "overview"
SHRINK_TICKS = 30  # this often, a panel gives up the rows that it no longer needs
ZOOMS = (1, 5, 15, 60)  # intervals per chart column
SPEEDS = (1, 2, 5, 10, 30, 100, 600)  # intervals replayed per second


class LastUsers(NamedTuple):
    device: str
    clock_s: float
    programs: list[Program]


@dataclasses.dataclass
class Proposal:
    """A probe, sweep or baseline load that needs the user's confirmation before it starts."""

    kind: LoadKind
    target: str
    modes: tuple[str, ...] = DEFAULT_PROBE_MODES
    preface: str = ""
    offer: LoadOffer | None = None
    error: str | None = None
    is_painted: bool = False  # the offer has been sent to the terminal
    is_ready: bool = False  # pressing Enter would start the load


@dataclasses.dataclass
class View:
    """The user's current choices. Keys change them, and each frame is drawn from this view and a snapshot."""

    scope: Scope
    theme: str
    page: str = OVERVIEW
    dialog: DialogName | None = None
    is_projector: bool = False
    scroll: int = 0  # of the dialog, or else of the page
    notice: str = ""

    selected: str | None = None  # the device
    pinned: bool = False  # the user chose the selection, so it never moves by itself
    filter: str = ""
    sort: Sort = dataclasses.field(default_factory=Sort)
    process: tuple[str, int | None] | None = None  # the selected process; None follows the first row
    process_sort: Sort = BY_ROLE
    incident: int = 0  # selected among the recorded ones
    chapter: int = 0  # selected in the menu
    measure: Measure | None = None  # the charts' throughput unit; None chooses by request size
    zoom: int = ZOOMS[0]

    cursor: int | None = None  # the tick shown; None follows the latest
    held: Snapshot | None = None  # the full snapshot at the moment of pausing; the history keeps only part of it
    can_go_back: bool = False  # a recorded moment is shown in place of the live screen
    playing: bool = False
    speed: int = SPEEDS[0]

    typing: Field | None = None
    typed: str = ""
    proposal: Proposal | None = None
    pane: Literal["probe", "sweep"] | None = None  # the load whose full results are shown, until dismissed
    copied: str = ""  # what was last sent to the clipboard

    # What the last frame showed, which is what the next key refers to.
    titles: tuple[str, ...] = ()  # of the columns of the table that the sort keys apply to
    processes: tuple[tuple[str, int | None], ...] = ()
    incidents: Sequence[Incident] = ()  # those that can be selected
    last_users: LastUsers | None = None  # of the selected device, while it still completed requests
    measure_shown: Measure = "iops"
    scroll_rows: int = 1
    device_needing_class: str | None = None
    _most_rows: dict[str, tuple[Hashable, int]] = dataclasses.field(default_factory=dict)

    def steady(self, name: str, rows: int, while_same: Hashable) -> int:
        """Return the most rows that a panel has needed while `while_same` held, so that the layout does not jump."""
        before, most = self._most_rows.get(name, (None, 0))
        self._most_rows[name] = (while_same, max(rows, most) if before == while_same else rows)
        return self._most_rows[name][1]
