"""How the parts of the overview share its rows."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

CHARTS = 4  # util, queue and the two awaits
TABLE_FRAME_ROWS = 2  # its heading, and the line that counts the devices with no row

# A first helping is enough to be of use, and leaves room for the other parts on a screen of 24 rows.
FIRST_DEVICES = 3
FIRST_DEVICES_ONE_ROW_IN = 5  # on a tall screen
FIRST_NOTES = 2
FIRST_PANE_ROWS = 3
ROWS_KEPT_FOR_NOTES = 2  # so that a long table does not take all that is left
LEAST_PANE_ROWS = 2  # a title alone says nothing

HEAT_MAP_ROWS = 6
LEAST_HEAT_MAP_ROWS = 3  # fewer show no shape

# The charts' height follows the terminal's, and so does not change whenever a pane comes or goes.
ROWS_BESIDE_CHARTS = 16
CHARTS_GROW_EVERY_ROWS = 2 * CHARTS  # they take half of the rest
MAX_CHART_ROWS = 4


class Wants(NamedTuple):
    """The rows that each part could fill."""

    devices: int
    notes: int
    load: int
    who: int
    events: int
    heat_map: bool
    load_is_open: bool  # the user asked for it, so it comes before the charts


@dataclasses.dataclass
class Shares:
    """The rows that each part gets."""

    devices: int = 0
    each_chart: int = 0
    heat_map: int = 0
    notes: int = 0
    load: int = 0
    who: int = 0
    events: int = 0


class _Room:
    def __init__(self, rows: int) -> None:
        self.left = rows

    def take(self, wanted: int, least: int = 1) -> int:
        """As many as are left, or none if fewer than `least` are."""
        granted = min(wanted, self.left) if self.left >= least else 0
        self.left -= granted
        return granted

    def take_all(self, wanted: int) -> bool:
        return self.take(wanted, least=wanted) > 0


def share_rows(wants: Wants, height: int) -> Shares:
    """Each part gets a first helping, in order of importance, before any gets more."""
    room = _Room(height - TABLE_FRAME_ROWS)
    shares = Shares()
    _first_helpings(shares, wants, room, height)
    _second_helpings(shares, wants, room, height)
    return shares


def _first_helpings(shares: Shares, wants: Wants, room: _Room, height: int) -> None:
    shares.devices = room.take(min(wants.devices, max(FIRST_DEVICES, height // FIRST_DEVICES_ONE_ROW_IN)))
    if wants.load_is_open:
        shares.load = room.take(wants.load, least=LEAST_PANE_ROWS)
    shares.who = room.take(min(wants.who, FIRST_PANE_ROWS), least=LEAST_PANE_ROWS)
    if room.take_all(1 + CHARTS):  # with their heading
        shares.each_chart = 1
        shares.notes = room.take(min(wants.notes, FIRST_NOTES))
    if not wants.load_is_open:
        shares.load = room.take(wants.load, least=LEAST_PANE_ROWS)
    shares.events = room.take(min(wants.events, FIRST_PANE_ROWS), least=LEAST_PANE_ROWS)


def _second_helpings(shares: Shares, wants: Wants, room: _Room, height: int) -> None:
    has_charts = shares.each_chart > 0
    shares.devices += room.take(min(wants.devices - shares.devices, max(0, room.left - ROWS_KEPT_FOR_NOTES)))
    if has_charts:
        shares.notes += room.take(wants.notes - shares.notes)
    shares.devices += room.take(wants.devices - shares.devices)
    if has_charts and wants.heat_map:
        shares.heat_map = room.take(HEAT_MAP_ROWS, least=LEAST_HEAT_MAP_ROWS)
    if shares.who:
        shares.who += room.take(wants.who - shares.who)
    chart_rows = min(MAX_CHART_ROWS, (height - ROWS_BESIDE_CHARTS) // CHARTS_GROW_EVERY_ROWS)
    if has_charts and chart_rows > 1 and room.take_all(CHARTS * (chart_rows - 1)):
        shares.each_chart = chart_rows
    if shares.events:
        shares.events += room.take(wants.events - shares.events)
