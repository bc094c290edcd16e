"""The key table has no conflicts, and agrees with the help page, the footer and docs/reference.md."""

import re
from collections import Counter
from pathlib import Path

import pytest

from iotop_sat.render.text import as_text
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.hints import Mode
from iotop_sat.ui.keys import ALIASES, BROWSING, KEYS

REFERENCE = Path(__file__).parents[2] / "docs/reference.md"
# Textual's key names, and how the screen and the manual write them.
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


@pytest.mark.parametrize(("opening_key", "mode"), [("f", Mode.ASKING), ("/", Mode.TYPING)])
def test_the_footer_lists_every_key_of_a_prompt(demo, opening_key, mode):
    demo.can_choose_directory = demo.can_choose_probe_mode = True
    footer = screen_after(demo, opening_key).splitlines()[-1].split()
    assert [key for key in keys_in(mode) if WRITTEN.get(key, key) not in footer] == []


def test_probe_options_that_the_source_lacks_are_hidden_and_their_keys_ignored(demo):
    prompt = screen_after(demo, "f")
    assert prompt.splitlines()[-1] == " Enter start  Esc cancel  q quit"
    assert screen_after(demo, "f", "m", "d") == prompt


def test_alias_keys_are_typed_as_text_in_the_filter(demo):
    assert "filter: h=q" in screen_after(demo, "/", "h", "=", "f1", "q")
