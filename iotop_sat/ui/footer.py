"""The last line: as many of the keys' hints as apply and fit."""

from __future__ import annotations

from iotop_sat.render.text import FAINT, KEY, Line
from iotop_sat.ui import keys
from iotop_sat.ui.hints import mode_of
from iotop_sat.ui.page import Context

_SPACES_IN_A_HINT = 3  # before the key, between it and its words, and after them


def footer(context: Context) -> Line:
    source, view = context.source, context.view
    usual, essential = [], []
    for label, hint in keys.HINTS[mode_of(source, view)]:
        words = hint.words if isinstance(hint.words, str) else hint.words(source, view)
        if words is None:
            continue
        if hint.essential:
            essential.append((label, words))
        else:
            usual.append((label, words))

    # The last space may fall off the edge.
    room = context.width + 1 - sum(_width(label, words) for label, words in essential)
    line = []
    for label, words in usual:
        if (width := _width(label, words)) <= room:
            room -= width
            line += _spans(label, words)
    for label, words in essential:
        line += _spans(label, words)
    return line


def _width(label: str, words: str) -> int:
    return len(label) + len(words) + _SPACES_IN_A_HINT


def _spans(label: str, words: str) -> Line:
    return [(f" {label}", KEY), (f" {words} " if words else "", FAINT)]
