"""The last line: as many of the keys' hints as apply and fit."""

from __future__ import annotations

from iotop_sat.render.text import FAINT, KEY, Line, width_of
from iotop_sat.ui import keys
from iotop_sat.ui.hints import mode_of
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.page import Context
from iotop_sat.ui.parts import Target

_SPACES_IN_A_HINT = 3  # before the key, between it and its words, and after them


def _key_of(label: str) -> Key:
    """The first, if it names several."""
    return Key(keys.NAMES.get(label) or keys.NAMES.get(label[0], label[0]))


def footer(context: Context) -> tuple[Line, list[tuple[int, Target]]]:
    """The line, and the width and key of each hint."""
    source, view = context.source, context.view
    usual: dict[str, str] = {}  # words by label: of a key's hints, the first that applies
    essential: dict[str, str] = {}
    for label, hint in keys.HINTS[mode_of(source, view)]:
        words = hint.words if isinstance(hint.words, str) else hint.words(source, view)
        if words is not None:
            (essential if hint.essential else usual).setdefault(label, words)

    # The last space may fall off the edge.
    room = context.width + 1 - sum(_width(*hint) for hint in essential.items())
    shown = []
    for hint_shown in usual.items():
        if (width := _width(*hint_shown)) <= room:
            room -= width
            shown.append(hint_shown)
    shown += essential.items()
    line = [span for label, words in shown for span in ((f" {label}", KEY), (f" {words} ", FAINT))]
    line[-1:] = [(words.rstrip(), role) for words, role in line[-1:]]
    return line, [(_width(label, words), _key_of(label)) for label, words in shown]


def _width(label: str, words: str) -> int:
    return len(label) + width_of(words) + _SPACES_IN_A_HINT
