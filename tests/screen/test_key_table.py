"""The table of keys agrees with itself, the help page, the footer and the reference."""

import re
from collections import Counter
from pathlib import Path

import pytest

from iotop_sat.render.text import as_text
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.hints import Mode
from iotop_sat.ui.keys import ALIASES, BROWSING, KEYS

REFERENCE = Path(__file__).parents[2] / "docs/reference.md"
# How people write the keys that Textual names.
WRITTEN = {
    " ": "space",
    "enter": "Enter",
    "escape": "Esc",
    "tab": "Tab",
    "shift+tab": "Shift-Tab",
    "backspace": "Bksp",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "home": "Home",
    "end": "End",
}
ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}


def keys_in(mode):
    return [key for binding in KEYS if mode in binding.modes for key in binding.actions]


def screen_after(source, *keys):
    controller = Controller(source, lambda text: None)
    controller.lines(200, 200)
    for key in keys:
        controller.press(key)
    return as_text(controller.lines(200, 200))


@pytest.mark.parametrize("mode", Mode)
def test_no_key_has_two_meanings(mode):
    assert [key for key, count in Counter([*keys_in(mode), *ALIASES]).items() if count > 1] == []


def test_every_key_is_in_the_reference():
    table = re.search(r"^## Keys\n\n((?:\|.*\n)+)", REFERENCE.read_text("utf-8"), re.MULTILINE)[1]
    words = set(re.findall(r"`[^`]+`|[\w-]{2,}", table))
    keys = {key for mode in BROWSING for key in keys_in(mode)}
    assert {key for key in keys if not words & {f"`{key}`", WRITTEN.get(key, key)}} == set()


def test_every_key_is_on_the_help_page(demo):
    section = screen_after(demo, "?").partition("\n Keys\n")[2].partition("\n\n")[0]
    rows = [row.split() for row in section.splitlines()]
    for binding in KEYS:
        if set(binding.modes) & set(BROWSING):
            words = [*binding.label.split(), *binding.help.split()]
            assert words in rows
            assert [key for key in binding.actions if {**WRITTEN, **ARROWS}.get(key, key) not in words] == []


@pytest.mark.parametrize(("opening", "mode"), [("f", Mode.ASKING), ("/", Mode.TYPING)])
def test_every_answer_to_a_question_is_in_the_footer(demo, opening, mode):
    demo.can_choose_directory = demo.can_choose_probe_mode = True
    footer = screen_after(demo, opening).splitlines()[-1].split()
    assert [key for key in keys_in(mode) if WRITTEN.get(key, key) not in footer] == []


def test_a_choice_that_the_source_lacks_is_neither_offered_nor_taken(demo):
    asking = screen_after(demo, "f")
    assert asking.splitlines()[-1] == " Enter start  Esc cancel  ? help  q quit"
    assert screen_after(demo, "f", "m", "d") == asking


def test_an_alias_is_its_own_character_while_typing(demo):
    assert "filter: h=q" in screen_after(demo, "/", "h", "=", "f1", "q")
