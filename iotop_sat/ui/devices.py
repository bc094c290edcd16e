"""Filters and sorts the device list, and chooses the selected device."""

from __future__ import annotations

import bisect
from typing import NamedTuple

from iotop_sat.judge.assessment import Assessment, Conclusion
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.render import table
from iotop_sat.render.columns import COLUMNS, MIXED_COLUMNS, TableRow
from iotop_sat.render.states import device_state
from iotop_sat.ui.view import View

# Queue depths are sorted by bucket, so that similar devices do not swap rows every second. Each edge is 4 times the
# previous one, and falls between the depths that programs commonly use: 1, 4, 16 and so on.
DEPTH_BUCKET_EDGES = tuple(2 / 3 * 4**step for step in range(12))
# When there is no problem, the automatic selection moves only from a quiet device to an active one. The gap between
# these two queue depths keeps the selection from jumping back and forth.
MAX_QUIET_DEPTH = 0.1
MIN_ACTIVE_DEPTH = 0.5
_COLUMNS_BY_TITLE = {column.title: column for column in (*MIXED_COLUMNS, *COLUMNS) if column.title}


class DeviceList(NamedTuple):
    rows: list[Reading]  # in the user's sort order
    folded: list[Reading]  # idle devices, which are counted but get no row
    worst: Reading | None

    @property
    def in_order(self) -> list[Reading]:
        return self.rows + self.folded

    @property
    def spare_rows(self) -> list[Reading]:
        """Return the idle devices that are worth a row if there is room. An unused loop device has no size."""
        return [reading for reading in self.folded if reading.metadata.size_bytes]

    def with_row_for(self, wanted: Reading) -> DeviceList:
        folded = [reading for reading in self.folded if reading is not wanted]
        return self if len(folded) == len(self.folded) else self._replace(rows=[*self.rows, wanted], folded=folded)


def listed(view: View, snapshot: Snapshot) -> DeviceList:
    wanted = view.filter.lower()
    folds_idle = not (view.scope.shows_idle(snapshot) or wanted)
    rows, folded = [], []
    for reading in view.scope.watched(snapshot):
        if wanted and wanted not in _searchable_text(reading):
            continue
        if folds_idle and _is_long_idle(reading):
            folded.append(reading)
        else:
            rows.append(reading)
    rows, folded = sorted(rows, key=_worst_first_key), sorted(folded, key=_worst_first_key)
    return DeviceList(_sorted_by(view.sort, rows), folded, worst=next(iter(rows + folded), None))


def toggle_all(view: View, default_scope: Scope) -> None:
    if view.scope.show_all:
        view.scope = default_scope._replace(show_all=False)
    else:
        view.scope = default_scope._replace(targets=None, show_all=True)


def move_selection(view: View, devices: DeviceList, steps: int, wraps: bool) -> None:
    """Move through all devices or, if the selection `wraps` round, through those in use."""
    names = [reading.name for reading in (devices.rows if wraps and len(devices.rows) > 1 else devices.in_order)]
    if names:
        index = names.index(view.selected) + steps if view.selected in names else 0
        view.selected = names[index % len(names) if wraps else max(0, min(index, len(names) - 1))]
        view.pinned = True


def resolve_selection(view: View, devices: DeviceList, assessment: Assessment) -> Reading | None:
    """Update and return the selected device.

    The selection moves to a device that needs more attention only if the user has not chosen one.
    """
    first = devices.worst
    if first is None:
        return None
    current = next((reading for reading in devices.in_order if reading.name == view.selected), first)
    if not view.pinned and _outranks(first, current):
        current = first
    if not view.pinned and assessment.conclusion in (Conclusion.UNDETERMINED, Conclusion.PENDING):
        current = next((reading for reading in devices.rows if reading is assessment.reading), current)
    # The chosen device may be missing at a past moment. Keep the user's choice for when the device appears again.
    if not view.pinned or view.cursor is None:
        view.selected = current.name
    return current


def _sorted_by(sort: table.Sort, worst_first: list[Reading]) -> list[Reading]:
    """Sort names ascending and numbers descending, unless reversed. Unknown numbers always come last."""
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
    """Return whether the device has been idle for a while. One with I/O every few seconds must keep its row."""
    return reading.is_idle and not (reading.has_recent_requests or reading.problems)


def _searchable_text(reading: Reading) -> str:
    metadata = reading.metadata
    return " ".join(
        (reading.name, metadata.label or "", reading.state.word, device_state(reading)[0], *metadata.mounts)
    ).lower()


def _worst_first_key(reading: Reading) -> tuple[int, bool, int, bool, int, str]:
    """Return a sort key: worst state, then highest queue depth, then mounted devices, then name (sdz before sdaa)."""
    depth_bucket = bisect.bisect(DEPTH_BUCKET_EDGES, reading.queue_depth or 0)
    state = reading.state
    if state is State.UNKNOWN and depth_bucket == 0:  # with almost no queue, an unknown state affects no program
        state = State.OK
    return (
        -state.rank,
        not reading.problems,
        -depth_bucket,
        not reading.metadata.mounts,
        len(reading.name),
        reading.name,
    )


def _outranks(other: Reading, current: Reading) -> bool:
    """Return whether the automatic selection should move from `current` to `other`."""
    if other.state.is_alarm:
        return other.state.rank > current.state.rank
    if current.problems or other.problems:
        return not current.problems
    return (current.queue_depth or 0) < MAX_QUIET_DEPTH and (other.queue_depth or 0) >= MIN_ACTIVE_DEPTH
