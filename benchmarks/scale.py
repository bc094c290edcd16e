"""Measure the screen's CPU and memory with 200 and 2,000 busy devices, and compare the CPU with the last release.

Also measure memory growth over a simulated week.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import cpu_ms, print_table, rss_mib
from iotop_sat.data.samples import Sample
from iotop_sat.history.store import History
from iotop_sat.judge.engine import Engine
from tests.support.synthetic import Disks
from tests.support.terminal import Terminal

RELEASE = "98c5417"
DAY_S = 86_400


def screen_cost(devices, seconds, source="."):
    """Return the CPU ms/s and MiB used by the copy of iosat in the directory `source`, reading a synthetic /proc."""
    disks, rng = Disks(), random.Random(devices)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as proc:

        def advance_one_second():
            for number in range(devices):
                disks.work(
                    f"vol{number}x",
                    reads=rng.randint(300, 500),
                    read_ms=1.0,
                    writes=rng.randint(80, 120),
                    write_ms=2.0,
                )
            Path(proc, "next").write_text(disks.diskstats())
            os.replace(Path(proc, "next"), Path(proc, "diskstats"))

        def run(terminal, seconds):
            start_s = time.monotonic()
            for tick in range(1, seconds + 1):
                advance_one_second()
                terminal.read_for(start_s + tick - time.monotonic())

        advance_one_second()
        env = {"IOSAT_PROC": proc, "IOSAT_SYS": proc, "XDG_STATE_HOME": proc, "PYTHONPATH": source}
        with Terminal([sys.executable, "-P", "-m", "iotop_sat"], (120, 40), env, emulate=False) as terminal:
            run(terminal, 25)
            before_ms = cpu_ms(terminal.process.pid)
            run(terminal, seconds)
            return (cpu_ms(terminal.process.pid) - before_ms) / seconds, rss_mib(terminal.process.pid)


def daily_memory_mib(days):
    """Yield the memory in use at the end of each simulated day, with the screen's modules loaded.

    There are 4 disks, and one of them is replaced by a new device every minute.
    """
    import iotop_sat.ui.app  # noqa: F401

    disks, rng, engine, history = Disks(), random.Random(7), Engine(), History()
    for second in range(days * DAY_S + 1):
        disks.remove(f"temp{second // 60 - 1}x")
        for name in ("sda", "sdb", "sdc", f"temp{second // 60}x"):
            saturated = name == "sda" and second % 600 > 540
            disks.work(name, reads=rng.randint(700, 900), read_ms=20.0 if saturated else 1.0)
        if snapshot := engine.feed(Sample(second, 1.7e9 + second, disks.counters())):
            history.add(snapshot)
        if second and second % DAY_S == 0:
            yield rss_mib(os.getpid())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=150)
    parser.add_argument("--days", type=int, default=7)
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as release:
        subprocess.run(f"git archive {RELEASE} | tar -x -C {release}", shell=True, check=True)
        for devices in (200, 2000):
            (ms, mib), (old_ms, _) = (screen_cost(devices, options.seconds, source) for source in (".", release))
            rows.append([devices, f"{ms:.1f}", f"{mib:.0f}", f"{old_ms:.1f}", f"{ms / old_ms:.2f}"])
    print_table(["busy devices", "CPU ms/s", "MiB", f"CPU ms/s of {RELEASE}", "ratio"], rows)
    print_table(["day", "MiB"], [[day, f"{mib:.1f}"] for day, mib in enumerate(daily_memory_mib(options.days), 1)])


if __name__ == "__main__":
    main()
