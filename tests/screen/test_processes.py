"""The table of processes, and what it says about the selected one."""

import re

import pytest

from iotop_sat.data.metadata import Origin
from iotop_sat.data.processes import ProcessIo, ProcessScan
from iotop_sat.ui.controller import Controller
from iotop_sat.ui.host import Host
from tests.screen.conftest import incident, shown, source_of, text_of
from tests.support.synthetic import Rig


def reader(pid, name, bytes_per_s, **fields):
    return ProcessIo(pid, name, "app", read_bytes_per_s=bytes_per_s, write_bytes_per_s=0, devices=("sda",), **fields)


def healthy_disk(*events):
    rig = Rig()
    processes = (reader(7, "zebra", 5e5, container="shop-db"), reader(8, "ant", 2e5), reader(9, "mole", 1e5))
    rig.run(12, events=[*events, ProcessScan(processes)], reads=200, read_ms=1)
    rig.run(1, events=[ProcessScan(processes)], reads=200, read_ms=1)
    return source_of(rig)


def order(text):
    return re.findall(r"^│[ >](zebra|ant|mole) ", text, re.MULTILINE)


@pytest.mark.parametrize("size", [(80, 24), (200, 60)], ids=str)
async def test_a_healthy_disk_lists_its_processes_and_their_containers(size):
    async with shown(healthy_disk(), size) as screen:
        text = await screen.after()
    assert order(text) == ["zebra", "ant", "mole"]
    assert re.search(r"zebra .*shop-db .*~6\d%", text)


async def test_keys_and_clicks_sort_and_select_processes():
    async with shown(healthy_disk()) as screen:
        assert order(await screen.click("PROCESS ")) == ["ant", "mole", "zebra"]
        assert "Selected: mole[9]" in await screen.click(" mole")
        text = await screen.after("r")
        assert order(text) == ["zebra", "mole", "ant"]
        assert "ls -l /proc/9/fd" in text
        assert "Selected: ant[8]" in await screen.after("down", "down")
        assert order(await screen.after(">")) == ["mole", "ant", "zebra"]
        assert "▼PID" in await screen.after()


async def test_a_victim_is_never_offered_a_command_that_slows_it():
    async with shown(incident()) as screen:
        assert "Selected: backup_job" in await screen.after("w")
        text = await screen.after("down")
    assert "Selected: walwriter" in text
    assert "It is a victim, so do not stop it" in text


@pytest.mark.parametrize("command", ["sudo iosat", "sudo /home/someone/.local/share/pipx/venvs/iosat/bin/iosat /data"])
def test_without_root_the_whole_sudo_line_is_shown(command):
    host = Host(sudo_command=command)
    assert command in text_of(Controller(healthy_disk(Origin(unseen=("waits",))), host))
    assert "sudo" not in text_of(Controller(healthy_disk(), host))


def test_a_stall_keeps_the_last_users_listed_but_not_their_figures():
    rig, source = Rig(), source_of(Rig())
    controller = Controller(source)
    for second in range(18):
        is_stalled = second >= 12
        scan = ProcessScan(() if is_stalled else (reader(7, "zebra", 8e5),))
        rig.run(1, events=[scan], **({"in_flight": 30} if is_stalled else {"reads": 200, "read_ms": 1}))
        source.history.add(rig.snapshots[-1])
        text = text_of(controller)
    assert " STALLED " in text
    assert re.search(r"zebra +7 +- +- +- .*\n+.its users when it stalled", text)
