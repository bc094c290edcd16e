"""Compare the CPU, memory and terminal output of iosat with those of iostat, btop and atop.

All run at the same time, each on a 120x40 pty with a 1 s refresh, while one healthy disk is busy. Needs root, fio,
sysstat, btop and atop.
"""

import argparse
import contextlib
import os
import select
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.measuring import IOSAT, cpu_ms, print_table, rss_mib
from tests.support.slowdisk import slow_disk
from tests.support.terminal import Terminal
from tests.support.workloads import fio_running

SIZE = (120, 40)
WARM_UP_S = 60  # until the charts of iosat and btop are full
EXTRA_PROCESSES = 500
COMMANDS = {
    "iosat": [IOSAT],
    "iosat --json": [IOSAT, "--json"],
    "iostat": ["iostat", "-x", "1"],
    "btop": ["btop", "--utf-force"],
    "atop": ["atop", "1"],
}


def drain(terminals, seconds):
    """Read the terminals' output for `seconds`, so that no program blocks on a full pty."""
    deadline_s = time.monotonic() + seconds
    by_descriptor = {terminal.master: terminal for terminal in terminals}
    while (left_s := deadline_s - time.monotonic()) > 0:
        for descriptor in select.select(list(by_descriptor), [], [], left_s)[0]:
            by_descriptor[descriptor].read_once(0)


def steady_costs(env, seconds):
    """Return, for each program: (CPU ms/s, kB/s written to the terminal, memory in MiB)."""
    with contextlib.ExitStack() as stack:
        running = {}
        for name, command in COMMANDS.items():
            running[name] = stack.enter_context(Terminal(command, SIZE, env, emulate=False))
            drain(running.values(), 1.2)  # stagger the programs, so that none warms the CPU caches for another
        drain(running.values(), WARM_UP_S)
        before = {name: (cpu_ms(each.process.pid), len(each.output)) for name, each in running.items()}
        drain(running.values(), seconds)
        costs = {
            name: (
                (cpu_ms(each.process.pid) - before[name][0]) / seconds,
                (len(each.output) - before[name][1]) / seconds / 1000,
                rss_mib(each.process.pid),
            )
            for name, each in running.items()
        }
        running["atop"].send("q")  # a clean exit makes atop turn process accounting off again
        drain(running.values(), 0.5)
    return costs


def first_numbers_s(command, marker, env):
    """Return the time from starting `command` until `marker` appears in its output."""
    with Terminal(command, SIZE, env, emulate=False) as terminal:
        while marker not in terminal.output:
            terminal.read_once(1)
        return time.monotonic() - terminal.started_s


def key_to_repaint_ms(env, keys):
    """Return the median time from a key press to the last byte of the repainted frame."""
    delays_ms = []
    with Terminal([IOSAT, "--all"], SIZE, env, emulate=False) as terminal:
        terminal.read_for(2)
        for key in keys * 20:
            sent_s = time.monotonic()
            terminal.send(key)
            terminal.read_once(1)
            painted_s = time.monotonic()
            while terminal.read_once(0.05):
                painted_s = time.monotonic()
            delays_ms.append(1000 * (painted_s - sent_s))
            terminal.read_for(0.08)
    return statistics.median(delays_ms)


@contextlib.contextmanager
def idle_processes(count):
    processes = [subprocess.Popen(["sleep", "7200"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as home, slow_disk(jitter=0.3) as disk, fio_running(disk.device):
        env = {"XDG_CONFIG_HOME": home, "XDG_STATE_HOME": home, "ATOPACCT": ""}
        os.mkdir(Path(home, "btop"))
        Path(home, "btop", "btop.conf").write_text("update_ms = 1000\n")
        print(f"{len(psutil.pids())} processes are running")  # btop's and atop's CPU use depends on this
        quiet = steady_costs(env, seconds)
        with idle_processes(EXTRA_PROCESSES):
            crowded = steady_costs(env, seconds)
        iosat_s = statistics.median(first_numbers_s([IOSAT], b"avgqu-sz", env) for _ in range(7))
        iostat_s = first_numbers_s(["iostat", "-xy", "1"], b"aqu-sz", env)
        repaint_ms, tab_ms, dialog_ms = (key_to_repaint_ms(env, keys) for keys in ("jk", "ee", "??"))

    titles = ["", "CPU ms/s", f"with {EXTRA_PROCESSES} more processes", "kB/s to the terminal", "MiB"]
    rows = [
        [name, f"{cpu:.1f}", f"{crowded[name][0]:.1f}", f"{crowded[name][1]:.1f}", f"{rss:.0f}"]
        for name, (cpu, _, rss) in quiet.items()
    ]
    print_table(titles, rows)
    results = [
        ("screen CPU / btop CPU", quiet["iosat"][0] / quiet["btop"][0]),
        (f"screen CPU / btop CPU, with {EXTRA_PROCESSES} more processes", crowded["iosat"][0] / crowded["btop"][0]),
        ("`--json` CPU / iostat CPU", quiet["iosat --json"][0] / quiet["iostat"][0]),
        ("bytes to the terminal, iosat / btop, with them too", crowded["iosat"][1] / crowded["btop"][1]),
        ("time to first figures, iosat / iostat", iosat_s / iostat_s),
        ("screen memory, MiB", quiet["iosat"][2]),
        ("key press to repaint, ms", repaint_ms),
        ("key press to repaint when changing tabs, ms", tab_ms),
        ("key press to repaint when opening or closing a dialog, ms", dialog_ms),
    ]
    print_table(["", "measured"], [[name, f"{value:.3g}"] for name, value in results])


if __name__ == "__main__":
    main()
