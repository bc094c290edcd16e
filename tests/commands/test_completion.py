"""The shipped completions, typed into real shells."""

import os
from pathlib import Path

import pytest

from tests.support.needs import need_linux, need_programs
from tests.support.terminal import Terminal

PACKAGING = Path(__file__).parents[2] / "packaging"
SHELLS = {
    "bash": (["bash", "--norc"], f"source {PACKAGING}/iosat.bash"),
    "zsh": (["zsh", "-f"], f"fpath=({PACKAGING} $fpath); autoload compinit; compinit -Du"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_commands_flags_paths_and_devices_are_completed(shell, tmp_path):
    need_linux()
    need_programs(shell)
    (tmp_path / "my data").mkdir()
    device = max(os.listdir("/sys/class/block"))
    cases = {
        "iosat hist": "iosat history",
        "iosat /pro": "iosat /proc/",
        "iosat --json /pro": "iosat --json /proc/",
        "iosat /proc --no-m": "iosat /proc --no-mouse",
        "iosat /proc ./my": r"iosat /proc ./my\ data/",
        "iosat record --dir ./my": r"iosat record --dir ./my\ data/",
        "iosat check /proc /pro": "iosat check /proc /proc/",
        f"iosat {device[:-1]}\t": device,
        f"iosat probe {device[:-1]}\t": device,
    }
    command, setup = SHELLS[shell]
    with Terminal(command, (200, 50), {"HISTFILE": "/dev/null"}) as terminal:
        terminal.send(f"cd {tmp_path}; {setup}; echo is$?ready\n")
        terminal.wait_for("is0ready")
        for number, (typed, completed) in enumerate(cases.items()):
            terminal.send(f"\x15printf '\\33[H\\33[2J'; echo case$(({number}))\n")
            terminal.wait_for(f"case{number}")
            terminal.send(f"{typed}\t")
            terminal.wait_for(completed, timeout_s=10)
