"""What the benchmarks share."""

import os
import statistics
import sys
from pathlib import Path

import psutil

IOSAT = str(Path(sys.executable).with_name("iosat"))


def cpu_ms(pid):
    """Of all its threads and children, from the scheduler: the usual clock ticks are too coarse for a light process."""
    pids = [pid, *(child.pid for child in psutil.Process(pid).children())]
    files = (path for each in pids for path in Path(f"/proc/{each}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in files) / 1e6


def rss_mib(pid):
    """With what its children do not share with it."""
    process = psutil.Process(pid)
    return (process.memory_info().rss + sum(child.memory_full_info().uss for child in process.children())) / 2**20


def spread_row(name, values, digits=2):
    return [name, *(f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))]


def print_table(titles, rows):
    system = os.uname()
    print(f"\nLinux {system.release}, {os.cpu_count()} CPUs, Python {sys.version.split()[0]}\n")
    for row in (titles, ["---"] * len(titles), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
