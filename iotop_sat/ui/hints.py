"""What the footer can say of a key, and when."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from typing import NamedTuple

from iotop_sat.sources.source import Source
from iotop_sat.ui.view import View


class Mode(enum.Enum):
    """What the user is in the middle of. It decides which keys work, and which the footer names."""

    TYPING = enum.auto()
    ASKING = enum.auto()  # a load waits for consent
    PAGE = enum.auto()
    # The overview is in one of these.
    REPLAY = enum.auto()
    PAUSED = enum.auto()
    LIVE = enum.auto()


def mode_of(source: Source, view: View) -> Mode:
    if view.typing:
        return Mode.TYPING
    if view.proposal:
        return Mode.ASKING
    if view.page_key:
        return Mode.PAGE
    if source.plays:
        return Mode.REPLAY
    return Mode.LIVE if view.cursor is None else Mode.PAUSED


class Hint(NamedTuple):
    """A key and a word or two, in the footer."""

    words: str | Callable[[Source, View], str | None]  # a function gives None while the hint does not apply
    # The modes that show it, and its place in each. Low places come first, and are the last to go for lack of room.
    places: Mapping[Mode, int]
    label: str | None = None  # if not that of its key
    essential: bool = False  # shown at the end, however narrow the screen is


def essential_hint(words: str, place: int) -> Hint:
    """For a key that a lost user needs. While typing, such a key is only a character."""
    return Hint(words, {mode: place for mode in Mode if mode is not Mode.TYPING}, essential=True)
