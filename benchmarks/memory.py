"""Measure the screen's memory over an hour, by which time its history is full.

It runs on a 120x40 pty, tracing, among 500 more processes, while one healthy disk is busy. Needs root and fio.
"""

import argparse
import tempfile

from benchmarks.cost import EXTRA_PROCESSES, SIZE, idle_processes
from benchmarks.measuring import IOSAT, print_table, rss_mib
from tests.support.slowdisk import slow_disk
from tests.support.terminal import Terminal
from tests.support.workloads import fio_running

ROWS = 6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    step_minutes, rows = parser.parse_args().minutes / ROWS, []
    with (
        tempfile.TemporaryDirectory() as home,
        slow_disk(jitter=0.3) as disk,
        fio_running(disk.device, runtime="1d"),
        idle_processes(EXTRA_PROCESSES),
        Terminal([IOSAT], SIZE, {"XDG_CONFIG_HOME": home, "XDG_STATE_HOME": home}, emulate=False) as terminal,
    ):
        for step in range(1, ROWS + 1):
            terminal.read_for(60 * step_minutes)
            rows.append([f"{step * step_minutes:g}", f"{rss_mib(terminal.process.pid):.1f}"])
        terminal.send("q")
        terminal.wait_for_exit()
    print_table(["minutes", "MiB"], rows)


if __name__ == "__main__":
    main()
