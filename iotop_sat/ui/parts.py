"""A frame of the screen, in the parts that its widgets show, and what a click on each would mean."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Union

from iotop_sat.render.text import Line
from iotop_sat.ui.keyboard import Key


class Device(NamedTuple):
    name: str


class Title(NamedTuple):
    """Of a column of the table."""

    text: str


class Moment(NamedTuple):
    tick: int


class Overview(NamedTuple):
    """Its tab."""

    title: str = "devices"


Target = Union[Key, Device, Title, Moment, Overview]


class Part(NamedTuple):
    lines: list[Line]
    target_at: Callable[[int, int], Target | None] = lambda x, y: None


class Parts(NamedTuple):
    """From the top down. Their lines may be too wide, and their text is not yet safe: see `text.fitted`."""

    status: Part
    body: Part
    keys: Part


def stacked(*parts: Part) -> Part:
    def target_at(x: int, y: int) -> Target | None:
        for part in parts:
            if y < len(part.lines):
                return part.target_at(x, y)
            y -= len(part.lines)
        return None

    return Part([line for part in parts for line in part.lines], target_at)


def target_among(spots: list[tuple[int, Target]], x: int) -> Target | None:
    """Each spot is given by its width, from the left."""
    for width, target in spots:
        if x < width:
            return target
        x -= width
    return None
