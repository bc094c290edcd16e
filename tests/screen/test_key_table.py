"""The key table has no conflicts, and agrees with the help, the footer and docs/reference.md."""

import re
from collections import Counter
from pathlib import Path

import pytest

from iotop_sat.ui.controller import Controller
from iotop_sat.ui.hints import Mode
from iotop_sat.ui.keys import ALIASES, BROWSING, KEYS
from tests.screen.conftest import incident, lines_of, source_of, text_of
from tests.support.synthetic import Rig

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
    "ctrl+p": "Ctrl-P",
}
ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}


def keys_in(mode):
    return [key for binding in KEYS if mode in binding.modes for key in binding.actions]


def screen_after(source, *keys):
    controller = Controller(source)
    lines_of(controller, 200, 200)
    for key in keys:
        controller.press(key)
    return text_of(controller, 200, 200)


@pytest.mark.parametrize("mode", Mode)
def test_no_key_has_two_meanings(mode):
    assert [key for key, count in Counter([*keys_in(mode), *ALIASES]).items() if count > 1] == []


def test_every_key_is_in_the_reference():
    table = re.search(r"^## Keys\n\n((?:\|.*\n)+)", REFERENCE.read_text("utf-8"), re.MULTILINE)[1]
    words = set(re.findall(r"`[^`]+`|[\w-]{2,}", table))
    keys = {key for mode in BROWSING for key in keys_in(mode)} - set("234567890")  # listed as "`1` to `9`"
    assert {key for key in keys if not words & {f"`{key}`", WRITTEN.get(key, key)}} == set()


def help_for(source):
    return screen_after(source, "?").partition("[Help]")[2]


def test_every_key_is_in_the_help_of_some_source(demo):
    helps = [help_for(each).partition("\n\n")[0] for each in (demo, incident(), source_of(Rig()))]
    words = {word for each in helps for row in each.splitlines() for word in row.replace(";", "").split()}
    keys = {key for mode in BROWSING for key in keys_in(mode)} - set("4567890")
    assert {key for key in keys if {**WRITTEN, **ARROWS}.get(key, key) not in words} == set()


def test_the_help_lists_only_the_keys_of_its_source_and_defines_the_terms(demo):
    lesson, live, replay = map(help_for, (demo, incident(), source_of(Rig())))
    assert ["projector" in each for each in (lesson, live, replay)] == [True, False, False]
    assert ["sweep" in each for each in (lesson, live, replay)] == [True, True, False]
    assert ["play faster" in each for each in (lesson, live, replay)] == [False, False, True]
    for term in ("baseline", "p95", "sat", "util", "avgqu-sz", "fsync", "pending", "busy", "failing", "stalled"):
        assert f"\n {term}  " in live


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
