"""One frame of the screen: rows of panels, and what a click on each part of them means."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Union

from iotop_sat.data.history import Incident
from iotop_sat.render.text import PLAIN, Line
from iotop_sat.ui.keyboard import Key

BORDER = 2  # the rows, and the columns, that a panel's border takes


class DeviceTarget(NamedTuple):
    name: str


class ProcessTarget(NamedTuple):
    key: tuple[str, int | None]


class ColumnTarget(NamedTuple):
    title: str
    is_of_processes: bool = False  # otherwise, of the table of disks


class TimeTarget(NamedTuple):
    tick: int


class IncidentTarget(NamedTuple):
    incident: Incident


Target = Union[Key, DeviceTarget, ProcessTarget, ColumnTarget, TimeTarget, IncidentTarget]


class Drawing(NamedTuple):
    """The lines may be too wide, or contain control characters: see `text.fitted`."""

    lines: list[Line]
    target_at: Callable[[int, int], Target | None] = lambda x, y: None


Draw = Callable[[int, int], Drawing]  # is given the width and the height inside the border


class Panel(NamedTuple):
    name: str  # the id of its widget, which the stylesheet gives a width
    draw: Draw
    title: str = ""  # without one, it has no border
    note: str = ""  # in the bottom border. A new title or note repaints the whole panel, so keep figures out of both
    role: str = PLAIN  # the colour of the border


class Row(NamedTuple):
    height: int  # including the border
    panels: Sequence[Panel]


class Dialog(NamedTuple):
    panel: Panel
    width: int
    height: int


class Frame(NamedTuple):
    brand: Line  # to the left of the tabs
    status: Draw  # to their right
    rows: list[Row]  # these fill the screen between the tabs and the keys
    keys: Drawing
    dialog: Dialog | None = None


def fixed(lines: list[Line]) -> Draw:
    return lambda width, height: Drawing(lines)


def target_among(spots: Sequence[tuple[int, Target | None]], x: int) -> Target | None:
    """Return the target at column `x`, given (width, target) pairs in order from left to right."""
    for width, target in spots:
        if x < width:
            return target
        x -= width
    return None


def first_visible(index: int, count: int, rows: int) -> int:
    """Return where a list must start so that item `index` is near the middle of `rows` rows."""
    return max(0, min(index - rows // 2, count - rows))
