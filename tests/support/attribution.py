"""Runs small I/O actions on a mounted filesystem, and checks that the trace attributes each to the right process.

benchmarks.kernels copies this file into virtual machines, so it must not import anything from tests.
"""

import os
import subprocess
import sys

from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.tracer import Tracer
from iotop_sat.measure.usage import Usage

PRELUDE = """
import mmap, os, sys, time
def become(name):
    with open("/proc/self/comm", "w") as comm:
        comm.write(name)
def read(size=4096):
    os.preadv(os.open("dump", os.O_RDONLY | os.O_DIRECT), [mmap.mmap(-1, size)], 0)
become(sys.argv[1])
"""
WRITE = "with open('dump', 'wb') as file: file.write(bytes(4 << 20))"
READ = "time.sleep(1); [read(size) for size in [4096, 16384] * 10]"
SYNC = "file = os.open('log', os.O_CREAT | os.O_WRONLY); [(os.write(file, b'x'), os.fdatasync(file)) for _ in range(9)]"
SHORT_LIVED_CHILDREN = """
for _ in range(6):
    if not os.fork():
        become("brief"); read(); os._exit(0)
    os.wait()
"""
ACTIONS = {"writer": WRITE, "reader": READ, "committer": SYNC, "parent": SHORT_LIVED_CHILDREN}


def do(name, code, folder):
    """Run `code` in a new process called `name`, wait for it to exit, and return its pid."""
    with subprocess.Popen([sys.executable, "-S", "-c", PRELUDE + code, name], cwd=folder) as process:
        return process.pid


class Trace:
    def __init__(self):
        self.tracer, self.failures = Tracer(Topology.taken(Roots())), []
        self.take()

    def take(self):
        taken = self.tracer.take(Diskstats(Roots()).read(), wants_detail=True)
        self.failures += taken.failures
        return taken.uses


def is_charged(folder, device):
    """Return, for each action, whether the trace attributed it correctly. `folder` must be on `device`."""
    dump, log = f"{folder}/dump", f"{folder}/log"
    trace, pids, uses = Trace(), {}, []
    try:
        do("primer", SYNC, folder)  # except on ext4, fsyncs are timed only after the first one is seen
        trace.take()
        for name, code in ACTIONS.items():
            pids[name] = do(name, code, folder)
            os.sync()
            uses += (use for use in trace.take().uses if use.device == device)
        os.unlink(dump)
    finally:
        trace.tracer.close()
    writer, reader, committer, _ = pids.values()

    def usage(**wanted):
        return Usage([use for use in uses if wanted.items() <= use._asdict().items()])

    return {
        "a writer that has exited": usage(name="writer", pid=writer, file=dump, writeback=True).bytes_per_s == 4 << 20,
        "direct reads": usage(name="reader", pid=reader, file=dump, operation="read").rate == 20,
        "short-lived processes": usage(name="brief", parent="parent", pid=None, operation="read").rate == 6,
        "fdatasync": usage(name="committer", pid=committer, file=log, operation="sync").rate == 9,
        **dict.fromkeys(trace.failures, False),
    }
