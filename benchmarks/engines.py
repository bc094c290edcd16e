"""On the filesystem of a given folder: the built-in engine beside fio, and what tracing costs. Needs root and fio."""

import argparse
import json
import os
import statistics
import subprocess
import time

from benchmarks.measuring import IOSAT, print_table
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.trace.tracer import Tracer

ROUNDS = 5


def sweep(folder, engine):
    words = ["--depths", "64", "--seconds", "4", "--file-size", "256M", "--size", "16k", "--engine", engine]
    command = [IOSAT, "sweep", folder, *words, "--force", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def iops_of(process):
    return json.loads(process.communicate()[0])["steps"][0]["iops"]


def traced_run(folder):
    """fio's IOPS while traced, and the CPU ms that each reading of the histograms took."""
    diskstats = Diskstats(Roots())
    tracer, process, costs_ms = Tracer(Roots(), diskstats.read()), sweep(folder, "fio"), []
    while process.poll() is None:
        counters, before_s = diskstats.read(), time.thread_time()
        tracer.take(counters)
        costs_ms.append(1000 * (time.thread_time() - before_s))
        time.sleep(1)
    tracer.close()
    return iops_of(process), max(costs_ms[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=os.curdir)
    folder = parser.parse_args().folder
    rounds = [
        (iops_of(sweep(folder, "builtin")), iops_of(sweep(folder, "fio")), *traced_run(folder)) for _ in range(ROUNDS)
    ]

    def row(name, values, digits=2):
        return [name, *(f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))]

    rows = [
        row("fio's IOPS at depth 64", [fio for _, fio, _, _ in rounds], 0),
        row("built-in engine's IOPS over fio's", [builtin / fio for builtin, fio, _, _ in rounds]),
        row("fio's IOPS traced over untraced", [traced / fio for _, fio, traced, _ in rounds]),
        row("CPU ms to read the histograms", [cost_ms for *_, cost_ms in rounds]),
    ]
    print_table(["", "median", "least", "most"], rows)


if __name__ == "__main__":
    main()
