"""What people try because htop and btop have it."""

import time

import pytest

from iotop_sat.ui.controller import Controller
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.pages import page_of
from tests.screen.conftest import shown, source_of, text_of
from tests.support.synthetic import Rig


@pytest.fixture
def three():
    """sda has the deepest queue, sdb the most reads, and sdc the longest wait."""
    rig = Rig("sda", "sdb", "sdc")
    for _ in range(40):
        for name, reads, read_ms in (("sda", 200, 4.5), ("sdb", 900, 0.5), ("sdc", 20, 8)):
            rig.work(name, reads=reads, read_ms=read_ms)
        rig.tick()
    return source_of(rig)


def order(text):
    return [row[1:4] for row in text.splitlines() if row[1:3] == "sd"]


async def click(screen, words):
    y, x = next((y, row.index(words)) for y, row in enumerate(screen.rows) if words in row)
    await screen.pilot.click(offset=(x + len(words) - 1, y))
    return await screen.after()


async def test_sorting_by_keys_and_by_titles(three):
    async with shown(three) as screen:
        assert order(await screen.after(">")) == ["sdb", "sda", "sdc"]
        assert order(await screen.after("r")) == ["sdc", "sda", "sdb"]
        assert "▲IOPS" in await screen.after()
        assert order(await click(screen, "r_await")) == ["sdc", "sda", "sdb"]
        assert order(await click(screen, "r_await")) == ["sdb", "sda", "sdc"]
        assert order(await click(screen, "DEVICE")) == ["sda", "sdb", "sdc"]


async def test_a_click_selects_and_a_second_one_explains_as_enter_does(three):
    async with shown(three) as screen:
        assert ">sdc" in await click(screen, " sdc  ")
        clicked = await click(screen, ">sdc")
        assert "sdc is unknown" in clicked
        assert await screen.after("escape", "enter") == clicked


async def test_tab_goes_round_the_pages_and_their_tabs_can_be_clicked(three):
    async with shown(three) as screen:
        titles = []
        for _ in range(5):
            await screen.after("tab")
            titles.append(getattr(page_of(screen.app.controller.view), "title", None))
        assert titles == ["explain", "who", "curve", "timeline", None]
        assert "nothing has happened yet" in await screen.after("shift+tab")
        assert "The knee is not known" in await click(screen, " curve")
        assert "avgqu-sz" in await click(screen, "Esc back")


async def test_a_click_on_a_time_goes_there(three):
    async with shown(three) as screen:
        y, x = next((y, row.index("└22:13:45")) for y, row in enumerate(screen.rows) if "└22:13:45" in row)
        await screen.pilot.click(offset=(x, y))
        status = (await screen.after()).splitlines()[0]
    assert "22:13:45" in status
    assert "PAUSED" in status


def test_the_wheel_moves_the_selection(three):
    controller = Controller(three, lambda text: None)
    first, second, _ = order(text_of(controller))
    assert f">{first}" in text_of(controller)
    controller.scroll(1)
    assert f">{second}" in text_of(controller)


def test_the_overviews_tab_leaves_a_load_running(demo):
    controller = Controller(demo, lambda text: None)
    for key in "s", "enter", "w":
        text_of(controller)
        controller.press(key, time.monotonic())
    shown = text_of(controller)
    assert "Esc stop" in shown
    y = next(y for y, row in enumerate(shown.splitlines()[1:]) if row.startswith(" devices "))
    controller.click(controller.parts(80, 24).body.target_at(2, y))
    demo.run(2)
    assert (controller.view.page_key, demo.loads.running) == (None, "sweep")


def test_a_click_is_no_consent(demo):
    controller = Controller(demo, lambda text: None)
    text_of(controller)
    controller.press("s")
    assert "Enter start" in text_of(controller)
    controller.click(Key("enter"))
    assert demo.loads.running is None
