"""Which devices are listed, in what order, and which of them is selected."""

from __future__ import annotations

import bisect
from typing import NamedTuple

from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.render import table
from iotop_sat.render.columns import COLUMNS, MIXED_COLUMNS, TableRow
from iotop_sat.ui.view import View

# Queues are compared in steps, so that like devices do not swap places every second. Each step is four times
# the last, and lies between the depths that programs usually keep: 1, 4, 16 and so on.
QUEUE_STEPS = tuple(2 / 3 * 4**step for step in range(12))
# With no alarm, the selection leaves only a quiet device, and only for a working one. The gap keeps it from flitting.
QUIET_QUEUE = 0.1
WORKING_QUEUE = 0.5
_COLUMNS_BY_TITLE = {column.title: column for column in (*MIXED_COLUMNS, *COLUMNS) if column.title}


class DeviceList(NamedTuple):
    rows: list[Reading]  # as the user has sorted them
    folded: list[Reading]  # idle, and only counted
    worst: Reading | None

    @property
    def in_order(self) -> list[Reading]:
        return self.rows + self.folded

    def with_row_for(self, wanted: Reading) -> DeviceList:
        folded = [reading for reading in self.folded if reading is not wanted]
        return self if len(folded) == len(self.folded) else self._replace(rows=[*self.rows, wanted], folded=folded)


def listed(view: View, snapshot: Snapshot) -> DeviceList:
    wanted = view.filter.lower()
    folds_idle = not (view.scope.shows_idle(snapshot) or wanted)
    rows, folded = [], []
    for reading in view.scope.watched(snapshot):
        if wanted and wanted not in _searchable(reading):
            continue
        if folds_idle and _is_long_idle(reading):
            folded.append(reading)
        else:
            rows.append(reading)
    rows, folded = sorted(rows, key=_steady_order), sorted(folded, key=_steady_order)
    return DeviceList(_sorted_by(view.sort, rows), folded, worst=next(iter(rows + folded), None))


def change_sort(view: View, steps: int) -> None:
    """To the next column that is shown."""
    if titles := view.titles:
        index = titles.index(view.sort.title if view.sort.title in titles else table.STATE)
        view.sort = table.Sort(titles[(index + steps) % len(titles)])


def sort_by(view: View, title: str) -> None:
    """Or the other way round, if it is sorted by that already."""
    view.sort = table.Sort(title, is_reversed=title == view.sort.title and not view.sort.is_reversed)


def toggle_all(view: View, usual: Scope) -> None:
    if view.scope.show_all:
        view.scope = usual._replace(show_all=False)
    else:
        view.scope = usual._replace(targets=None, show_all=True)


def move_selection(view: View, devices: DeviceList, steps: int) -> None:
    names = [reading.name for reading in devices.in_order]
    if names:
        index = names.index(view.selected) + steps if view.selected in names else 0
        view.selected = names[max(0, min(index, len(names) - 1))]
        view.pinned = True


def settle_selection(view: View, devices: DeviceList) -> Reading | None:
    """The selection stays on its device, unless the user never chose and another needs attention."""
    first = devices.worst
    if first is None:
        return None
    current = next((reading for reading in devices.in_order if reading.name == view.selected), first)
    if not view.pinned and _outranks(first, current):
        current = first
    # A past moment may lack the chosen device. The choice is kept for when it is back.
    if not view.pinned or view.cursor is None:
        view.selected = current.name
    return current


def _sorted_by(sort: table.Sort, worst_first: list[Reading]) -> list[Reading]:
    """Names rise and figures fall. An unknown figure is last either way."""
    if column := _COLUMNS_BY_TITLE.get(sort.title):
        values = {reading.name: column.value(TableRow(reading)) for reading in worst_first}
        sign = 1 if sort.is_reversed else -1
        return sorted(worst_first, key=lambda each: (values[each.name] is None, sign * (values[each.name] or 0)))
    if sort.title == table.DEVICE:
        rows = sorted(worst_first, key=lambda each: (each.name[:2], len(each.name), each.name))
    elif sort.title == table.MOUNT:
        rows = sorted(worst_first, key=lambda each: (not table.mounts_text(each), table.mounts_text(each)))
    else:
        rows = worst_first
    return rows[::-1] if sort.is_reversed else rows


def _is_long_idle(reading: Reading) -> bool:
    """A device that works every few seconds keeps its row, instead of blinking."""
    return reading.is_idle and not (reading.has_worked_lately or reading.problems)


def _searchable(reading: Reading) -> str:
    metadata = reading.metadata
    return " ".join((reading.name, metadata.label or "", reading.state.word, *metadata.mounts)).lower()


def _steady_order(reading: Reading) -> tuple[int, bool, int, bool, int, str]:
    """Worst first, then deepest, then those with a mount, then by name, with sdz before sdaa."""
    queue_step = bisect.bisect(QUEUE_STEPS, reading.queue_depth or 0)
    state = reading.state
    if state is State.UNKNOWN and queue_step == 0:  # with next to no queue, the doubt matters to nobody
        state = State.OK
    return -state.rank, not reading.problems, -queue_step, not reading.metadata.mounts, len(reading.name), reading.name


def _outranks(other: Reading, current: Reading) -> bool:
    if other.state.is_alarm:
        return other.state.rank > current.state.rank
    if current.problems or other.problems:
        return not current.problems
    return (current.queue_depth or 0) < QUIET_QUEUE and (other.queue_depth or 0) >= WORKING_QUEUE
