"""What the benchmarks share."""

import os
import statistics
import sys
from pathlib import Path

import psutil

IOSAT = str(Path(sys.executable).with_name("iosat"))


def cpu_ms(pid):
    """Of all its threads, from the scheduler: the usual clock ticks are too coarse for a light process."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


def rss_mib(pid):
    return psutil.Process(pid).memory_info().rss / 2**20


def spread_row(name, values, digits=2):
    return [name, *(f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))]


def print_table(titles, rows):
    system = os.uname()
    print(f"\nLinux {system.release}, {os.cpu_count()} CPUs, Python {sys.version.split()[0]}\n")
    for row in (titles, ["---"] * len(titles), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
