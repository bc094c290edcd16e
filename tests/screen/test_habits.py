"""Sorting, tabs and the mouse, which users expect from htop and btop."""

import re

import pytest
from textual.widgets import Tabs

from iotop_sat.ui.controller import Controller
from iotop_sat.ui.keyboard import Key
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
    return re.findall(r"^│?[ >](sd.)  ", text, re.MULTILINE)


async def test_keys_and_clicks_on_column_titles_sort_the_devices(three_disks):
    async with shown(three_disks) as screen:
        assert device_order(await screen.after(">")) == ["sdb", "sda", "sdc"]
        assert device_order(await screen.after("r")) == ["sdc", "sda", "sdb"]
        assert "▲IOPS" in await screen.after()
        assert device_order(await screen.click("r_await")) == ["sdc", "sda", "sdb"]
        assert device_order(await screen.click("r_await")) == ["sdb", "sda", "sdc"]
        assert device_order(await screen.click("DEVICE")) == ["sda", "sdb", "sdc"]


async def test_a_click_selects_a_device_and_a_second_click_opens_details_like_enter(three_disks):
    async with shown(three_disks) as screen:
        assert ">sdb" in await screen.click(" sdb  ")
        clicked = await screen.click(">sdb")
        assert "Details of sdb" in clicked
        assert await screen.after("escape", "enter") == clicked


async def test_tab_cycles_through_the_tabs_which_can_also_be_clicked(three_disks):
    async with shown(three_disks) as screen:
        for name in ("processes", "details", "curve", "events", "overview"):
            assert "Overview  Processes  Details  Curve  Events" in await screen.after("tab")
            assert screen.app.query_one(Tabs).active == name
        assert "Nothing has happened yet" in await screen.after("shift+tab")
        assert "The capacity is not known" in await screen.click(" Curve")
        assert "avgqu-sz" in await screen.click("Esc back")


async def test_the_palette_finds_a_command_and_takes_keys_that_are_bound_elsewhere(three_disks):
    async with shown(three_disks) as screen:
        assert "Switch to the next theme" in await screen.after("ctrl+p", *"the next")
        await screen.after("escape", "ctrl+p", "q")
        assert screen.app.return_code is None
        assert "against throughput" in await screen.after("escape", "ctrl+p", *"Curve", "enter")


async def test_a_click_on_a_chart_pauses_at_that_time(three_disks):
    async with shown(three_disks) as screen:
        y, x = next((y, row.index("└22:13:45")) for y, row in enumerate(screen.rows) if "└22:13:45" in row)
        await screen.pilot.click(offset=(x, y - 1))
        status = (await screen.after()).splitlines()[0]
    assert "22:13:45" in status
    assert "PAUSED" in status


def test_the_wheel_moves_the_selection(three_disks):
    controller = Controller(three_disks)
    order = device_order(text_of(controller))
    assert ">sdc" in text_of(controller)  # the verdict is about it
    controller.scroll(-1)
    assert f">{order[order.index('sdc') - 1]}" in text_of(controller)


async def test_clicking_the_overview_tab_does_not_stop_a_running_sweep(demo):
    async with shown(demo) as screen:
        assert "Esc stop" in await screen.after("s", "enter", "w")
        demo.run(2)
        assert "Sweep of" in await screen.click("Overview")
    assert demo.loads.running == "sweep"


def test_a_click_cannot_confirm_a_sweep(demo):
    controller = Controller(demo)
    text_of(controller)
    controller.press("s")
    assert "Enter start" in text_of(controller)
    controller.click(Key("enter"))
    assert demo.loads.running is None
