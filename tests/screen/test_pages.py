"""Checks that apply to every tab and dialog."""

import itertools
import random
import time

import pytest

from iotop_sat.render.text import width_of
from iotop_sat.sources.demo.scenarios import SCENARIOS
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.pages import PAGES
from iotop_sat.ui.screens import PANELS
from iotop_sat.ui.widgets import Lines
from tests.screen import conftest
from tests.screen.conftest import shown, source_of, text_of
from tests.support.synthetic import Rig

USUAL_SIZES = list(itertools.product((80, 100, 151, 300), (24, 25, 40, 90)))
TINY_SIZES = list(itertools.product((0, 1, 7, 30, 79, 300), (0, 1, 3, 9, 24)))
each_key = pytest.mark.parametrize("key", [page.key or "escape" for page in PAGES] + ["?", "c"])


@pytest.fixture(scope="module")
def incident():
    return conftest.incident()


def after(source, *keys):
    controller = Controller(source)
    text_of(controller)
    for key in keys:
        controller.press(key)
    return controller


def assert_fits(controller):
    """The rows must fill the height exactly, and be in the order and the groups that the widgets are in."""
    for width, height in USUAL_SIZES:
        rows = controller.frame(width, height).rows
        assert sum(row.height for row in rows) == height - 2
        places = [
            next(at for at, names in enumerate(PANELS) if {each.name for each in row.panels} <= {*names})
            for row in rows
        ]
        assert places == sorted(set(places))
    for width, height in TINY_SIZES:
        assert sum(row.height for row in controller.frame(width, height).rows) <= max(0, height - 2)
        text_of(controller, width, height)


@each_key
def test_every_page_fits_any_size(incident, key):
    controller = after(incident, key)
    assert_fits(controller)
    for size in USUAL_SIZES:
        assert " SATURATED  sdb" in text_of(controller, *size)


@each_key
async def test_the_app_fills_the_terminal_after_any_resize(incident, key):
    async with shown(incident) as screen:
        await screen.after(key)
        for width, height in ((10, 3), (200, 60), (1, 1), (80, 24)):
            await screen.pilot.resize_terminal(width, height)
            await screen.after()
            assert [width_of(row) for row in screen.rows] == [width] * height
        assert screen.rows[-1].rstrip().endswith("? help  q quit")


@pytest.mark.parametrize("key", "e?c")
def test_text_scrolls_to_its_last_line(incident, key):
    whole = text_of(after(incident, key), 80, 500).splitlines()[:-1]
    last = [row for row in whole if row.startswith(" ")][-1]
    controller = after(incident, key)
    assert last not in text_of(controller, 80, 9).splitlines()
    for _ in range(60):
        controller.press("pagedown")
        rows = text_of(controller, 80, 12).splitlines()
    assert last in rows


def test_the_overview_fits_any_size_with_any_panel_or_prompt_open():
    controller = after(conftest.incident())
    prompt_footers = {"f": "Esc cancel  q quit", "/": "Esc cancel"}
    for key in ("t", "z", "f", "enter", "escape", "a", "/"):
        controller.press(key, time.monotonic())
        controller.source.run(1)
        assert_fits(controller)
        for size in USUAL_SIZES:
            text = text_of(controller, *size)
            assert all(words in text for words in (" SATURATED ", "avgqu-sz", "\n>sdb"))
            assert text.endswith(prompt_footers.get(key, "? help  q quit"))


@pytest.mark.parametrize("size", [(80, 24), (200, 60)], ids=str)
def test_fifty_disks_leave_room_for_the_charts_and_the_processes(size):
    names = [f"vol{number}x" for number in range(50)]
    rig = Rig(*names)
    for name in names:
        rig.work(name, reads=200, read_ms=1)
    rig.tick()
    controller = after(source_of(rig), *["down"] * 49)
    assert_fits(controller)
    text = text_of(controller, *size)
    assert all(words in text for words in ("\n>vol49x", "more in use", "vol49x read latency", "Processes on vol49x"))


def test_only_the_processes_tab_asks_for_full_scans(demo):
    asked = []
    demo.set_focus_hint = lambda device, processes: asked.append(processes)
    controller = Controller(demo)
    for _ in PAGES:
        controller.frame(80, 24)
        controller.press("tab")
    assert asked == ["list", "full", "none", "none", "none"]


@pytest.mark.parametrize("size", [(80, 24), (180, 50)], ids=str)
async def test_updating_only_what_changed_equals_drawing_everything_again(size):
    rng, source = random.Random(24), conftest.Stepped(SCENARIOS["neighbour"]).run(3)
    async with shown(source, size) as screen:
        for key in rng.choices(["enter", "backspace", "tab", "escape", "a", "T", "j", "t", "z", "P"], k=25):
            await screen.after(key)
            source.run(rng.randint(1, 3))
            updated = await screen.after()
            for widget in screen.app.screen.query(Lines):
                widget.expect_new_size()
                widget.refresh()
            assert await screen.after() == updated
