"""Small deeds on a mounted filesystem, and whether the trace charges each to its doer. It needs only the package."""

import os
import subprocess
import sys

from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.tracer import Tracer
from iotop_sat.measure.usage import Usage

DOER = """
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
BROOD = """
for _ in range(6):
    if not os.fork():
        become("brief"); read(); os._exit(0)
    os.wait()
"""
DEEDS = {"writer": WRITE, "reader": READ, "committer": SYNC, "parent": BROOD}


def do(name, deed, folder):
    """Gives its pid."""
    with subprocess.Popen([sys.executable, "-S", "-c", DOER + deed, name], cwd=folder) as process:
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
    """By deed. `device` is the one that the filesystem is on."""
    dump, log = f"{folder}/dump", f"{folder}/log"
    trace, pids, uses = Trace(), {}, []
    try:
        do("primer", SYNC, folder)  # outside ext4, the first sync is what turns their timing on
        trace.take()
        for name, deed in DEEDS.items():
            pids[name] = do(name, deed, folder)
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
        "brief processes": usage(name="brief", parent="parent", pid=None, operation="read").rate == 6,
        "fdatasync": usage(name="committer", pid=committer, file=log, operation="sync").rate == 9,
        **dict.fromkeys(trace.failures, False),
    }
