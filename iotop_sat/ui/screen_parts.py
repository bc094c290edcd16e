"""The parts of one frame of the screen, and the click targets in each part."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Union

from iotop_sat.render.text import Line
from iotop_sat.ui.keyboard import Key


class DeviceTarget(NamedTuple):
    name: str


class ColumnTarget(NamedTuple):
    """The title of a column in the device table."""

    text: str


class TimeTarget(NamedTuple):
    tick: int


class OverviewTarget(NamedTuple):
    """The tab that leads back to the overview."""

    title: str = "devices"


Target = Union[Key, DeviceTarget, ColumnTarget, TimeTarget, OverviewTarget]


class ScreenPart(NamedTuple):
    lines: list[Line]
    target_at: Callable[[int, int], Target | None] = lambda x, y: None


class ScreenParts(NamedTuple):
    """The parts of the screen from top to bottom.

    Their lines may still be too wide or contain control characters: see `text.fitted`.
    """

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
    """Return the target at column `x`, given (width, target) pairs in order from left to right."""
    for width, target in spots:
        if x < width:
            return target
        x -= width
    return None
