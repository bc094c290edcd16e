"""Measure how much tracing slows fio reading a scratch file at full speed in a given directory. Needs root and fio."""

import argparse
import ctypes
import os
import re
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measuring import print_table, spread_row
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.syscalls import system_call
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.tracer import Tracer
from tests.support.workloads import run_fio

BPF_ENABLE_STATS = 32
RUN_S = 1  # traced and untraced runs are short and alternate, because a shared machine's speed drifts


@contextmanager
def tracing(costs_ms):
    """Trace as `--trace` does. Append the CPU time of each read of the BPF maps to `costs_ms`."""
    tracer, diskstats, done = Tracer(Topology.taken(Roots())), Diskstats(Roots()), threading.Event()

    def read():
        while not done.wait(1):
            counters, before_s = diskstats.read(), time.thread_time()
            tracer.take(counters, wants_detail=True)
            costs_ms.append(1000 * (time.thread_time() - before_s))

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield
    finally:
        done.set()
        reader.join()
        tracer.close()


def bpf_run_time_ns():
    """Return the total run time of the BPF programs that this process has loaded, as counted by the kernel."""
    total_ns = 0
    for info in list(Path("/proc/self/fdinfo").iterdir()):
        found = re.search(r"run_time_ns:\s*(\d+)", info.read_text()) if info.exists() else None
        total_ns += int(found[1]) if found else 0
    return total_ns


def reads(file, seconds=RUN_S):
    return run_fio(file, size="256M", bs="16k", iodepth=64, runtime=seconds, time_based=1)["read"]


def us_per_request(file, costs_ms):
    run_time = ctypes.c_uint32(0)
    stats_fd = system_call("bpf")(BPF_ENABLE_STATS, ctypes.addressof(run_time), ctypes.sizeof(run_time))
    with tracing(costs_ms):
        requests = reads(file, seconds=4)["total_ios"]
        spent_ns = bpf_run_time_ns()
    os.close(stats_fd)
    return spent_ns / requests / 1000


def traced_over_untraced(file):
    before = reads(file)["iops"]
    with tracing([]):
        traced = reads(file)["iops"] + reads(file)["iops"]
    return traced / (before + reads(file)["iops"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", default=os.curdir)
    parser.add_argument("--rounds", type=int, default=15)
    options, costs_ms = parser.parse_args(), []
    with tempfile.TemporaryDirectory(dir=options.directory) as directory:
        file = Path(directory, "data")
        rows = [
            spread_row("fio's IOPS, untraced", [reads(file)["iops"] for _ in range(3)], 0),
            spread_row("µs in the BPF programs, per request", [us_per_request(file, costs_ms) for _ in range(3)]),
            spread_row("fio's IOPS, traced / untraced", [traced_over_untraced(file) for _ in range(options.rounds)]),
            spread_row("CPU ms to read the BPF maps, once a second", costs_ms),
        ]
    print_table(["", "median", "min", "max"], rows)


if __name__ == "__main__":
    main()
