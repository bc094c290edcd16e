"""The bottom line of the screen, which shows as many of the relevant key hints as fit."""

from __future__ import annotations

import functools

from iotop_sat.render.text import FAINT, KEY, width_of
from iotop_sat.sources.source import Source
from iotop_sat.ui import keys
from iotop_sat.ui.frame import Drawing, Target, target_among
from iotop_sat.ui.hints import mode_of
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.view import View

Hints = tuple[tuple[str, str], ...]  # (key label, description) pairs

_SPACES_PER_HINT = 3  # before the label, between the label and the description, and after the description


def _key_of(label: str) -> Key:
    """Return the key that a click on `label` presses. For a label with several keys, such as "<>", use the first."""
    return Key(keys.NAMES.get(label) or keys.NAMES.get(label[0], label[0]))


def footer(source: Source, view: View, width: int) -> Drawing:
    optional: dict[str, str] = {}  # description by label; if several hints of a key apply, the first is used
    essential: dict[str, str] = {}
    for label, hint in keys.HINTS[mode_of(source, view)]:
        words = hint.words if isinstance(hint.words, str) else hint.words(source, view)
        if words is not None:
            (essential if hint.essential else optional).setdefault(label, words)
    return _laid_out(tuple(optional.items()), tuple(essential.items()), width)


@functools.lru_cache(maxsize=1)
def _laid_out(optional: Hints, essential: Hints, width: int) -> Drawing:
    free_width = width + 1 - sum(_width(*hint) for hint in essential)  # + 1: the final space need not fit
    shown = []
    for hint in optional:
        if _width(*hint) <= free_width:
            free_width -= _width(*hint)
            shown.append(hint)
    shown += essential
    line = [span for label, words in shown for span in ((f" {label}", KEY), (f" {words} ", FAINT))]
    line[-1:] = [(words.rstrip(), role) for words, role in line[-1:]]
    spots: list[tuple[int, Target]] = [(_width(label, words), _key_of(label)) for label, words in shown]
    return Drawing([line], lambda x, y: target_among(spots, x))


def _width(label: str, words: str) -> int:
    return len(label) + width_of(words) + _SPACES_PER_HINT
