"""A frame of the screen, in the parts that its widgets show, and what a click on each would mean."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Union

from iotop_sat.render.text import Line
from iotop_sat.ui.keyboard import Key


class DeviceTarget(NamedTuple):
    name: str


class ColumnTarget(NamedTuple):
    """Of a column of the table."""

    text: str


class TimeTarget(NamedTuple):
    tick: int


class OverviewTarget(NamedTuple):
    """Its tab."""

    title: str = "devices"


Target = Union[Key, DeviceTarget, ColumnTarget, TimeTarget, OverviewTarget]


class ScreenPart(NamedTuple):
    lines: list[Line]
    target_at: Callable[[int, int], Target | None] = lambda x, y: None


class ScreenParts(NamedTuple):
    """From the top down. Their lines may be too wide, and their text is not yet safe: see `text.fitted`."""

    status: ScreenPart
    body: ScreenPart
    keys: ScreenPart


def stacked(*parts: ScreenPart) -> ScreenPart:
    def target_at(x: int, y: int) -> Target | None:
        for part in parts:
            if y < len(part.lines):
                return part.target_at(x, y)
            y -= len(part.lines)
        return None

    return ScreenPart([line for part in parts for line in part.lines], target_at)


def target_among(spots: list[tuple[int, Target]], x: int) -> Target | None:
    """Each spot is given by its width, from the left."""
    for width, target in spots:
        if x < width:
            return target
        x -= width
    return None
