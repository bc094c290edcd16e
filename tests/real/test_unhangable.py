"""The screen keeps updating, and q quits, while a disk that iosat itself uses is stalled."""

import re
import subprocess

import pytest

from tests.real.test_probe import probing
from tests.support.running import IOSAT, eventually, iosat, replayed, scratch_files
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow


def assert_alive_and_quits(terminal):
    clocks = set()
    for _ in range(3):
        terminal.read_for(1.1)
        clocks.add(re.search(r"\d\d:\d\d:\d\d", terminal.text)[0])
    assert len(clocks) > 1
    terminal.send("q")
    assert terminal.wait_for_exit(3) == 0, terminal.text


def test_the_screen_survives_a_stall_of_the_probed_disk(disk):
    with probing(disk) as terminal, disk.stalled():
        terminal.wait_for("STALLED", "BLOCKED: one call has been waiting")
        assert_alive_and_quits(terminal)
    assert eventually(lambda: not scratch_files(disk.mount))


@pytest.mark.selected
def test_the_screen_survives_a_stall_of_the_disk_it_records_to(disk):
    subprocess.run(["mount", "-o", "remount,sync", disk.mount], check=True)  # so that a write really blocks
    with Terminal([*IOSAT, "--record", disk.mount / "r"]) as terminal:
        terminal.wait_for("avgqu-sz")
        with disk.stalled():
            terminal.wait_for("STALLED")
            assert_alive_and_quits(terminal)
    assert eventually(lambda: "stalled" in [sample["state"] for sample in replayed((disk.mount / "r").read_bytes())])


def test_the_screen_starts_with_its_state_directory_and_target_on_a_stalled_disk(disk, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(disk.mount / "state"))
    iosat("baseline", "capture", disk.mount, "--active", "--seconds", 2)
    subprocess.run(["umount", disk.mount], check=True)  # so that nothing of it is cached
    subprocess.run(["mount", disk.device, disk.mount], check=True)
    with disk.stalled(), Terminal([*IOSAT, disk.mount / "state/iosat"]) as terminal:
        terminal.wait_for("STALLED")
        terminal.send("f")
        terminal.wait_for("fsync probe on")
        assert_alive_and_quits(terminal)
