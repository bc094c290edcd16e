"""Divides the overview's rows among its parts. The charts get the rows that the other parts do not use."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from iotop_sat.render.time_charts import MIN_CHART_ROWS

TABLE_HEADER_ROWS = 1
CHARTS_FRAME_ROWS = 2  # the charts' heading and time axis
# Initial allocations: enough to be useful, while leaving rows for the other parts on a 24-row screen.
INITIAL_DEVICE_ROWS = 3
INITIAL_PANE_ROWS = 3
MIN_PANE_ROWS = 2  # a title and at least one line of content
READABLE_CHART_ROWS = 9
MIN_PICTURE_ROWS = 2

# Shares of the height. The charts grow to CHARTS_SHARE before the notes, "who" and events get extra rows. The other
# shares are the sizes to which those parts, the device table and the demo's picture grow in the second pass.
CHARTS_SHARE = 0.5
DEVICES_SHARE, WHO_SHARE, NOTES_SHARE, EVENTS_SHARE, PICTURE_SHARE = 0.3, 0.17, 0.09, 0.12, 0.17


class RowRequests(NamedTuple):
    """The number of rows that each part of the overview could fill."""

    devices: int
    has_unlisted: bool
    load: int
    who: int
    events: int
    results: int
    has_picture: bool
    load_is_open: bool  # the user opened the probe or sweep pane, so it has priority over the charts
    devices_come_first: bool  # the user chose to show all devices


@dataclasses.dataclass
class RowAllocation:
    """The number of rows that each part of the overview gets."""

    devices: int = 0
    count: int = 0  # 1 for the line that counts the devices without a row, such as "+ 3 idle"
    picture: int = 0
    results: int = 0
    charts: int = 0
    notes: int = 0  # rows that the notes do not use go to the charts
    load: int = 0
    who: int = 0
    events: int = 0


class _RowBudget:
    def __init__(self, rows: int) -> None:
        self.left = rows

    def take(self, wanted: float, minimum: int = 1) -> int:
        """Take up to `wanted` rows and return how many were granted. Grant 0 if fewer than `minimum` are left."""
        granted = max(0, min(int(wanted), self.left)) if self.left >= minimum else 0
        self.left -= granted
        return granted


def allocate_rows(wants: RowRequests, height: int) -> RowAllocation:
    """Give each part a useful minimum, in order of importance, and then distribute the remaining rows."""
    budget, allocation = _RowBudget(height - TABLE_HEADER_ROWS), RowAllocation()
    _allocate_minimums(allocation, wants, budget)
    _allocate_extras(allocation, wants, budget, height)
    return allocation


def _allocate_minimums(allocation: RowAllocation, wants: RowRequests, budget: _RowBudget) -> None:
    allocation.devices = budget.take(min(wants.devices, INITIAL_DEVICE_ROWS))
    allocation.count = budget.take(wants.devices > allocation.devices)
    if wants.load_is_open:
        allocation.load = budget.take(wants.load, minimum=MIN_PANE_ROWS)
    allocation.results = budget.take(wants.results, minimum=MIN_PANE_ROWS)
    if wants.has_picture:
        allocation.picture = budget.take(MIN_PICTURE_ROWS, minimum=MIN_PICTURE_ROWS)
    if not wants.results:
        allocation.who = budget.take(min(wants.who, INITIAL_PANE_ROWS), minimum=MIN_PANE_ROWS)
    elif not wants.load_is_open:  # in the demo's fsync scenario, the probe is the experiment
        allocation.load = budget.take(wants.load, minimum=MIN_PANE_ROWS)
    if budget.take(CHARTS_FRAME_ROWS + MIN_CHART_ROWS, minimum=CHARTS_FRAME_ROWS + MIN_CHART_ROWS):
        allocation.charts = MIN_CHART_ROWS
    allocation.picture += budget.take(allocation.picture > 0)
    if wants.devices_come_first:
        allocation.devices += budget.take(wants.devices - allocation.devices)
    if not wants.has_picture:
        allocation.count = allocation.count or budget.take(wants.has_unlisted)
    _grow_charts(allocation, budget, READABLE_CHART_ROWS)
    allocation.load = allocation.load or budget.take(wants.load, minimum=MIN_PANE_ROWS)
    allocation.events = budget.take(min(wants.events, MIN_PANE_ROWS), minimum=MIN_PANE_ROWS)


def _allocate_extras(allocation: RowAllocation, wants: RowRequests, budget: _RowBudget, height: int) -> None:
    allocation.devices += budget.take(min(wants.devices, DEVICES_SHARE * height) - allocation.devices)
    if allocation.picture:
        allocation.picture += budget.take(PICTURE_SHARE * height - allocation.picture)
    _grow_charts(allocation, budget, CHARTS_SHARE * height)
    allocation.notes = budget.take(NOTES_SHARE * height if allocation.charts else 0)
    if allocation.who:
        allocation.who += budget.take(min(wants.who, WHO_SHARE * height) - allocation.who)
    if allocation.events:
        allocation.events += budget.take(min(wants.events, EVENTS_SHARE * height) - allocation.events)
    if allocation.count and allocation.devices == wants.devices and not wants.has_unlisted:
        allocation.count, budget.left = 0, budget.left + 1
    _grow_charts(allocation, budget, height)
    allocation.devices += budget.take(wants.devices - allocation.devices)
    if allocation.picture:
        allocation.picture += budget.take(budget.left)


def _grow_charts(allocation: RowAllocation, budget: _RowBudget, to_rows: float) -> None:
    if allocation.charts:
        allocation.charts += budget.take(to_rows - allocation.charts)
