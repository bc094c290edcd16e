"""iosat beside iostat, btop and atop: all at once, each on a 120x40 pty at 1 s, with one healthy busy disk.

Needs root, fio, sysstat, btop and atop.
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
WARM_UP_S = 5
COMMANDS = {
    "iosat": [IOSAT],
    "iosat --json": [IOSAT, "--json"],
    "iostat": ["iostat", "-x", "1"],
    "btop": ["btop", "--utf-force"],
    "atop": ["atop", "1"],
}


def drain(terminals, seconds):
    deadline_s = time.monotonic() + seconds
    by_descriptor = {terminal.master: terminal for terminal in terminals}
    while (left_s := deadline_s - time.monotonic()) > 0:
        for descriptor in select.select(list(by_descriptor), [], [], left_s)[0]:
            by_descriptor[descriptor].read_once(0)


def steady_costs(env, seconds):
    """By program: CPU ms/s, kB/s to the terminal, and MiB."""
    with contextlib.ExitStack() as stack:
        running = {}
        for name, command in COMMANDS.items():
            running[name] = stack.enter_context(Terminal(command, SIZE, env, emulate=False))
            drain(running.values(), 1.2)  # out of step, so that none warms the caches for another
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
        running["atop"].send("q")  # it turns process accounting off again
        drain(running.values(), 0.5)
    return costs


def first_numbers_s(command, mark, env):
    with Terminal(command, SIZE, env, emulate=False) as terminal:
        while mark not in terminal.output:
            terminal.read_once(1)
        return time.monotonic() - terminal.started_s


def key_to_repaint_ms(env, keys):
    """Until the last byte of the frame."""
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
def sleepers(count):
    processes = [subprocess.Popen(["sleep", "3600"]) for _ in range(count)]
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
        print(f"{len(psutil.pids())} processes are running")  # the peers' costs depend on it
        quiet = steady_costs(env, seconds)
        with sleepers(2000):
            crowded = steady_costs(env, seconds)
        ours_s = statistics.median(first_numbers_s([IOSAT], b"avgqu-sz", env) for _ in range(7))
        theirs_s = first_numbers_s(["iostat", "-xy", "1"], b"aqu-sz", env)
        repaint_ms, page_ms = key_to_repaint_ms(env, "jk"), key_to_repaint_ms(env, "ee")

    titles = ["", "CPU ms/s", "with 2,000 more processes", "kB/s to the terminal", "MiB"]
    rows = [
        [name, f"{cpu:.1f}", f"{crowded[name][0]:.1f}", f"{sent:.1f}", f"{rss:.0f}"]
        for name, (cpu, sent, rss) in quiet.items()
    ]
    print_table(titles, rows)
    results = [
        ("screen CPU over btop's", quiet["iosat"][0] / quiet["btop"][0], 1),
        ("the same with 2,000 more processes", crowded["iosat"][0] / crowded["btop"][0], 0.25),
        ("`--json` CPU over iostat's", quiet["iosat --json"][0] / quiet["iostat"][0], 1.5),
        ("bytes to the terminal over btop's", quiet["iosat"][1] / quiet["btop"][1], 1 / 3),
        ("time to first numbers over iostat's", ours_s / theirs_s, 0.5),
        ("screen memory, MiB", quiet["iosat"][2], 45),
        ("the same, against the most that it may hold", quiet["iosat"][2], 55),
        ("key to repaint, ms", repaint_ms, 20),
        ("the same, opening or closing a page", page_ms, 20),
    ]
    rows = [
        [name, f"{value:.3g}", f"{most:.2g}", "met" if value <= most else "missed"] for name, value, most in results
    ]
    print_table(["", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
