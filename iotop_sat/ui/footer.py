"""The last line: as many of the keys' hints as apply and fit."""

from __future__ import annotations

import functools

from iotop_sat.render.text import FAINT, KEY, width_of
from iotop_sat.ui import keys
from iotop_sat.ui.hints import mode_of
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.page import DrawContext
from iotop_sat.ui.screen_parts import ScreenPart, Target, target_among

Hints = tuple[tuple[str, str], ...]  # labels and words

_SPACES_IN_A_HINT = 3  # before the key, between it and its words, and after them


def _key_of(label: str) -> Key:
    """The first, if it names several."""
    return Key(keys.NAMES.get(label) or keys.NAMES.get(label[0], label[0]))


def footer(context: DrawContext) -> ScreenPart:
    source, view = context.source, context.view
    usual: dict[str, str] = {}  # words by label: of a key's hints, the first that applies
    essential: dict[str, str] = {}
    for label, hint in keys.HINTS[mode_of(source, view)]:
        words = hint.words if isinstance(hint.words, str) else hint.words(source, view)
        if words is not None:
            (essential if hint.essential else usual).setdefault(label, words)
    return _laid_out(tuple(usual.items()), tuple(essential.items()), context.width)


@functools.lru_cache(maxsize=1)
def _laid_out(usual: Hints, essential: Hints, width: int) -> ScreenPart:
    room = width + 1 - sum(_width(*hint) for hint in essential)  # the last space may fall off the edge
    shown = []
    for hint in usual:
        if _width(*hint) <= room:
            room -= _width(*hint)
            shown.append(hint)
    shown += essential
    line = [span for label, words in shown for span in ((f" {label}", KEY), (f" {words} ", FAINT))]
    line[-1:] = [(words.rstrip(), role) for words, role in line[-1:]]
    spots: list[tuple[int, Target]] = [(_width(label, words), _key_of(label)) for label, words in shown]
    return ScreenPart([line], lambda x, y: target_among(spots, x))


def _width(label: str, words: str) -> int:
    return len(label) + width_of(words) + _SPACES_IN_A_HINT
