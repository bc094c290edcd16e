"""Helpers that the benchmarks share, for measuring CPU and memory and printing tables."""

import os
import statistics
import sys
from pathlib import Path

import psutil

IOSAT = str(Path(sys.executable).with_name("iosat"))


def cpu_ms(pid):
    """Return the CPU time of a process, including its threads and children.

    This reads schedstat, because the clock ticks in /proc/PID/stat are too coarse for a process that uses little CPU.
    """
    pids = [pid, *(child.pid for child in psutil.Process(pid).children())]
    files = (path for each in pids for path in Path(f"/proc/{each}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in files) / 1e6


def rss_mib(pid):
    """Return the resident memory of a process, plus the private memory of its children."""
    process = psutil.Process(pid)
    return (process.memory_info().rss + sum(child.memory_full_info().uss for child in process.children())) / 2**20


def spread_row(name, values, digits=2):
    """Return a table row with the median, minimum and maximum of `values`."""
    return [name, *(f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))]


def print_table(titles, rows):
    """Print a Markdown table, after a line that describes the machine."""
    system = os.uname()
    print(f"\nLinux {system.release}, {os.cpu_count()} CPUs, Python {sys.version.split()[0]}\n")
    for row in (titles, ["---"] * len(titles), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
