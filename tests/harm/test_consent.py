"""A test load starts only after the user confirms it, and stops when iosat is suspended."""

import os
import signal
import time
from pathlib import Path

import pytest

from iotop_sat.ui.consent import MIN_READING_S
from tests.support.running import IOSAT, eventually, scratch_files, started
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow


def requests_on(disk):
    counters = Path(f"/sys/block/{disk.name}/stat").read_text().split()
    return int(counters[0]) + int(counters[4])


def assert_no_load(terminal, disk):
    terminal.read_for(1.5)
    assert scratch_files(disk.mount) == []
    assert "fsync probe in" not in terminal.text
    assert "Sweep of" not in terminal.text


def test_only_enter_by_itself_after_the_plan_starts_a_load(disk):
    with Terminal([*IOSAT, disk.name]) as terminal:
        terminal.send("df\n")  # before the screen is even up: this opens the plan only if a device is known by then
        terminal.wait_for(disk.name)
        assert_no_load(terminal, disk)
        terminal.send("\x1b")
        terminal.wait_for("avgqu-sz")

        terminal.send("df\n")
        terminal.wait_for("Overwrites 4K")
        assert_no_load(terminal, disk)
        assert b"\x1b[?2004h" in terminal.output
        terminal.send("\x1b[200~\r\x1b[201~")
        terminal.wait_for("Pasted text is ignored", "Enter start")
        terminal.send("\rls\r")  # from a terminal that does not mark its pastes
        assert_no_load(terminal, disk)

        terminal.send("\x1b")
        terminal.read_for(0.2)
        for key in "ls\r":  # a command typed into the wrong window
            terminal.send(key)
            terminal.read_for(MIN_READING_S / 4)
        terminal.wait_for("Nothing was started")
        assert_no_load(terminal, disk)

        terminal.resize(40, 4)
        terminal.read_for(2 * MIN_READING_S)
        terminal.send("\r")
        terminal.read_for(0.3)
        terminal.resize(80, 24)
        assert_no_load(terminal, disk)

        terminal.wait_for("Enter start")
        terminal.send("\r")
        assert eventually(lambda: scratch_files(disk.mount))
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    assert terminal.output.rfind(b"\x1b[?2004l") > terminal.output.rfind(b"\x1b[?2004h")


def test_enter_that_was_typed_while_iosat_could_not_run_is_not_consent(disk):
    with Terminal([*IOSAT, disk.name]) as terminal:
        terminal.wait_for("avgqu-sz")
        terminal.send("f")
        terminal.wait_for("Overwrites 4K")
        terminal.process.send_signal(signal.SIGSTOP)
        terminal.send("\r")
        time.sleep(2 * MIN_READING_S)
        terminal.process.send_signal(signal.SIGCONT)
        assert_no_load(terminal, disk)


@pytest.mark.parametrize("engine", ["builtin", "fio"])
def test_ctrl_z_ends_a_sweep(disk, engine):
    words = ("sweep", disk.mount, "--seconds", 60, "--file-size", "4M", "--depths", 16, "--engine", engine)
    with started(*words, preexec_fn=os.setpgrp) as process:
        eventually(lambda: scratch_files(disk.mount))
        before = requests_on(disk)
        eventually(lambda: requests_on(disk) > before + 500)
        process.send_signal(signal.SIGTSTP)
        eventually(lambda: not scratch_files(disk.mount), timeout_s=3)
        before = requests_on(disk)
        time.sleep(1)
        assert requests_on(disk) - before < 50
        process.send_signal(signal.SIGCONT)
        assert "ended when iosat was suspended" in process.stderr.read()
        assert process.wait() == 1
