"""How the parts of the overview share its rows. The charts take all that the others do not."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from iotop_sat.render.time_charts import LEAST_ROWS

TABLE_HEADER_ROWS = 1
CHARTS_FRAME_ROWS = 2  # their heading, and the time axis
# A first helping is enough to be of use, and leaves room for the other parts on a screen of 24 rows.
FIRST_DEVICES = 3
FIRST_PANE_ROWS = 3
LEAST_PANE_ROWS = 2  # a title alone says nothing
READABLE_CHART_ROWS = 9
LEAST_PICTURE_ROWS = 2

# Of the height: what the charts have before any other part gets more, and the most that each of those then has.
CHARTS_SHARE = 0.5
DEVICES_SHARE, WHO_SHARE, NOTES_SHARE, EVENTS_SHARE, PICTURE_SHARE = 0.3, 0.17, 0.09, 0.12, 0.17


class Wants(NamedTuple):
    """The rows that each part could fill."""

    devices: int
    has_unlisted: bool
    load: int
    who: int
    events: int
    results: int
    has_picture: bool
    load_is_open: bool  # the user asked for it, so it comes before the charts
    devices_come_first: bool  # the user asked for all of them


@dataclasses.dataclass
class Shares:
    """The rows that each part gets."""

    devices: int = 0
    count: int = 0  # of the devices that have no row
    picture: int = 0
    results: int = 0
    charts: int = 0
    notes: int = 0  # what these leave unused goes to the charts
    load: int = 0
    who: int = 0
    events: int = 0


class _Room:
    def __init__(self, rows: int) -> None:
        self.left = rows

    def take(self, wanted: float, least: int = 1) -> int:
        """As many as are left, or none if fewer than `least` are."""
        granted = max(0, min(int(wanted), self.left)) if self.left >= least else 0
        self.left -= granted
        return granted


def share_rows(wants: Wants, height: int) -> Shares:
    """Each part gets a first helping, in order of importance, before any gets more."""
    room, shares = _Room(height - TABLE_HEADER_ROWS), Shares()
    _first_helpings(shares, wants, room)
    _second_helpings(shares, wants, room, height)
    return shares


def _first_helpings(shares: Shares, wants: Wants, room: _Room) -> None:
    shares.devices = room.take(min(wants.devices, FIRST_DEVICES))
    shares.count = room.take(wants.devices > shares.devices)
    if wants.load_is_open:
        shares.load = room.take(wants.load, least=LEAST_PANE_ROWS)
    shares.results = room.take(wants.results, least=LEAST_PANE_ROWS)
    if wants.has_picture:
        shares.picture = room.take(LEAST_PICTURE_ROWS, least=LEAST_PICTURE_ROWS)
    if not wants.results:
        shares.who = room.take(min(wants.who, FIRST_PANE_ROWS), least=LEAST_PANE_ROWS)
    elif not wants.load_is_open:  # it is the experiment
        shares.load = room.take(wants.load, least=LEAST_PANE_ROWS)
    if room.take(CHARTS_FRAME_ROWS + LEAST_ROWS, least=CHARTS_FRAME_ROWS + LEAST_ROWS):
        shares.charts = LEAST_ROWS
    shares.picture += room.take(shares.picture > 0)
    if wants.devices_come_first:
        shares.devices += room.take(wants.devices - shares.devices)
    if not wants.has_picture:
        shares.count = shares.count or room.take(wants.has_unlisted)
    _grow_charts(shares, room, READABLE_CHART_ROWS)
    shares.load = shares.load or room.take(wants.load, least=LEAST_PANE_ROWS)
    shares.events = room.take(min(wants.events, LEAST_PANE_ROWS), least=LEAST_PANE_ROWS)


def _second_helpings(shares: Shares, wants: Wants, room: _Room, height: int) -> None:
    shares.devices += room.take(min(wants.devices, DEVICES_SHARE * height) - shares.devices)
    if shares.picture:
        shares.picture += room.take(PICTURE_SHARE * height - shares.picture)
    _grow_charts(shares, room, CHARTS_SHARE * height)
    shares.notes = room.take(NOTES_SHARE * height if shares.charts else 0)
    if shares.who:
        shares.who += room.take(min(wants.who, WHO_SHARE * height) - shares.who)
    if shares.events:
        shares.events += room.take(min(wants.events, EVENTS_SHARE * height) - shares.events)
    if shares.count and shares.devices == wants.devices and not wants.has_unlisted:
        shares.count, room.left = 0, room.left + 1
    _grow_charts(shares, room, height)
    shares.devices += room.take(wants.devices - shares.devices)
    if shares.picture:
        shares.picture += room.take(room.left)


def _grow_charts(shares: Shares, room: _Room, to_rows: float) -> None:
    if shares.charts:
        shares.charts += room.take(to_rows - shares.charts)
