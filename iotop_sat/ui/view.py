"""What the user has chosen to look at."""

from __future__ import annotations

import dataclasses
from typing import Literal

from iotop_sat.judge.reading import Reading, State
from iotop_sat.judge.snapshot import Scope, Snapshot
from iotop_sat.sources.source import LoadKind, Offer

Page = Literal["help", "who", "explain", "summary", "events"]
Field = Literal["filter", "time", "directory"]
ZOOMS = (1, 5, 15, 60)  # intervals to a chart's column
SPEEDS = (1, 2, 5, 10, 30, 100, 600)  # intervals played in a second
_OK, _UNKNOWN = State.OK, State.UNKNOWN


@dataclasses.dataclass
class Proposal:
    """A load that waits for the user's consent."""

    kind: LoadKind
    target: str
    modes: tuple[str, ...] = ("fsync",)
    preface: str = ""
    offer: Offer | None = None
    error: str | None = None


@dataclasses.dataclass
class View:
    scope: Scope
    selected: str | None = None
    pinned: bool = False  # the user chose the selection, so it never moves by itself
    filter: str = ""
    page: Page | None = None
    scroll: int = 0
    summary: str = ""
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

    def devices(self, snapshot: Snapshot) -> tuple[list[Reading], list[Reading]]:
        """Those that have a row, worst first, and the idle ones that are folded away."""
        wanted = self.filter.lower()
        rows, folded = [], []
        unfolded = self.scope.named or self.scope.show_all or wanted
        for reading in self.scope.watched(snapshot):
            if wanted and wanted not in _searchable(reading):
                continue
            # A device that works every few seconds keeps its row, instead of blinking.
            if unfolded or reading.state or reading.read.recent or reading.write.recent:
                rows.append(reading)
            else:
                folded.append(reading)
        rows.sort(key=_steady_order)
        folded.sort(key=_steady_order)
        return rows, folded

    def settle_selection(self, rows: list[Reading], folded: list[Reading]) -> Reading | None:
        """The selection stays on its device, unless the user never chose and another needs attention."""
        first = next(iter(rows or folded), None)
        current = next((r for group in (rows, folded) for r in group if r.name == self.selected), None)
        if current is None or (first and not self.pinned and _outranks(first, current)):
            current = first
        if current and not (self.pinned and self.cursor is not None and current.name != self.selected):
            self.selected = current.name
        return current


def _searchable(reading: Reading) -> str:
    facts = reading.facts
    return " ".join((reading.name, facts.label or "", reading.state.word, *facts.mounts)).lower()


def _steady_order(reading: Reading) -> tuple[int, int, bool, int, str]:
    """Queues are compared coarsely, so that like devices do not swap places every second."""
    depth = int(3 * (reading.queue or 0)).bit_length() // 2  # steps at 0.7, 2.7, 11: between the usual depths
    state = _OK if not depth and reading.state is _UNKNOWN else reading.state
    return -state, -depth, not reading.facts.mounts, len(reading.name), reading.name


def _outranks(other: Reading, current: Reading) -> bool:
    if other.state.is_alarm:
        return other.state > current.state
    return (current.queue or 0) < 0.1 and (other.queue or 0) >= 0.5
