"""Key hints for the footer, and the input modes that decide which hints are shown."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from typing import NamedTuple

from iotop_sat.sources.source import Source
from iotop_sat.ui.view import OVERVIEW, View


class Mode(enum.Enum):
    """The input mode, which decides which keys work and which keys the footer lists."""

    TYPING = enum.auto()
    ASKING = enum.auto()  # a proposed load needs confirmation
    DIALOG = enum.auto()
    PAGE = enum.auto()  # any tab but the first
    # The overview is always in one of the next three modes.
    REPLAY = enum.auto()
    PAUSED = enum.auto()
    LIVE = enum.auto()


def mode_of(source: Source, view: View) -> Mode:
    if view.typing:
        return Mode.TYPING
    if view.proposal:
        return Mode.ASKING
    if view.dialog:
        return Mode.DIALOG
    if view.page != OVERVIEW:
        return Mode.PAGE
    if source.plays:
        return Mode.REPLAY
    return Mode.LIVE if view.cursor is None else Mode.PAUSED


class Hint(NamedTuple):
    """A short description of a key, shown in the footer."""

    words: str | Callable[[Source, View], str | None]  # a function returns None while the hint does not apply
    # The hint's position in each mode that shows it. Lower numbers come first, and have priority on a narrow screen.
    positions: Mapping[Mode, int]
    label: str | None = None  # None uses the label of the key binding
    essential: bool = False  # always shown, at the end of the footer, however narrow the screen is


def essential_hint(words: str, position: int, unless: tuple[Mode, ...] = ()) -> Hint:
    """Return a hint that is always shown, such as help or quit, except at a prompt, where the key types a character."""
    return Hint(words, {mode: position for mode in Mode if mode not in (Mode.TYPING, *unless)}, essential=True)
