"""Sorting, tabs and the mouse, which users expect from htop and btop."""

import time

import pytest

from iotop_sat.ui.controller import Controller
from iotop_sat.ui.keyboard import Key
from iotop_sat.ui.pages import page_of
from tests.screen.conftest import shown, source_of, text_of
from tests.support.synthetic import Rig


@pytest.fixture
def three_disks():
    """sda has the highest queue depth, sdb the most IOPS, and sdc the highest latency."""
    rig = Rig("sda", "sdb", "sdc")
    for _ in range(40):
        for name, reads, read_ms in (("sda", 200, 4.5), ("sdb", 900, 0.5), ("sdc", 20, 8)):
            rig.work(name, reads=reads, read_ms=read_ms)
        rig.tick()
    return source_of(rig)


def device_order(text):
    return [row[1:4] for row in text.splitlines() if row[1:3] == "sd"]


async def click(screen, words):
    y, x = next((y, row.index(words)) for y, row in enumerate(screen.rows) if words in row)
    await screen.pilot.click(offset=(x + len(words) - 1, y))
    return await screen.after()


async def test_keys_and_clicks_on_column_titles_sort_the_devices(three_disks):
    async with shown(three_disks) as screen:
        assert device_order(await screen.after(">")) == ["sdb", "sda", "sdc"]
        assert device_order(await screen.after("r")) == ["sdc", "sda", "sdb"]
        assert "▲IOPS" in await screen.after()
        assert device_order(await click(screen, "r_await")) == ["sdc", "sda", "sdb"]
        assert device_order(await click(screen, "r_await")) == ["sdb", "sda", "sdc"]
        assert device_order(await click(screen, "DEVICE")) == ["sda", "sdb", "sdc"]


async def test_a_click_selects_a_device_and_a_second_click_opens_explain_like_enter(three_disks):
    async with shown(three_disks) as screen:
        assert ">sdc" in await click(screen, " sdc  ")
        clicked = await click(screen, ">sdc")
        assert "sdc is unknown" in clicked
        assert await screen.after("escape", "enter") == clicked


async def test_tab_cycles_through_the_pages_and_their_tabs_can_be_clicked(three_disks):
    async with shown(three_disks) as screen:
        titles = []
        for _ in range(5):
            await screen.after("tab")
            titles.append(getattr(page_of(screen.app.controller.view), "title", None))
        assert titles == ["explain", "who", "curve", "timeline", None]
        assert "nothing has happened yet" in await screen.after("shift+tab")
        assert "The knee is not known" in await click(screen, " curve")
        assert "avgqu-sz" in await click(screen, "Esc back")


async def test_a_click_on_the_time_axis_pauses_at_that_time(three_disks):
    async with shown(three_disks) as screen:
        y, x = next((y, row.index("└22:13:45")) for y, row in enumerate(screen.rows) if "└22:13:45" in row)
        await screen.pilot.click(offset=(x, y))
        status = (await screen.after()).splitlines()[0]
    assert "22:13:45" in status
    assert "PAUSED" in status


def test_the_wheel_moves_the_selection(three_disks):
    controller = Controller(three_disks, lambda text: None)
    first, second, _ = device_order(text_of(controller))
    assert f">{first}" in text_of(controller)
    controller.scroll(1)
    assert f">{second}" in text_of(controller)


def test_clicking_the_devices_tab_does_not_stop_a_running_sweep(demo):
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


def test_a_click_cannot_confirm_a_sweep(demo):
    controller = Controller(demo, lambda text: None)
    text_of(controller)
    controller.press("s")
    assert "Enter start" in text_of(controller)
    controller.click(Key("enter"))
    assert demo.loads.running is None
