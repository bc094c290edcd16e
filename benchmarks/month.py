"""Record a simulated month, and measure the recorder's memory and the time to read its 14 days of history.

Ten disks are sampled every 20 s, to keep the run short. One of them has an incident every three hours.
"""

import os
import statistics
import tempfile
import time

from benchmarks.measuring import IOSAT, print_table, rss_mib
from benchmarks.recorder import DISKS, seconds_for
from iotop_sat.base.units import DAY_S, HOUR_S
from tests.recorder.stories import Host
from tests.support import flight

DAYS, STEP_S, INCIDENT_S = 30, 20, 240


def main():
    host, memory_mib = Host(time.time() - DAYS * DAY_S, other_disks=DISKS - 2), []
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        recording = flight.Recording(folder)
        for _ in range(DAYS):
            for _ in range(8):
                for samples in (host.run(3 * HOUR_S - INCIDENT_S, step_s=STEP_S), host.backup(INCIDENT_S, STEP_S)):
                    for sample in samples:
                        recording.add(sample)
            memory_mib.append(rss_mib(os.getpid()))
        recording.close()
        commands = {"`history`": ["history"], "`--at` a week ago": ["--json", "--at", "7d ago"]}
        rows = [[f"memory after day {day}, MiB", f"{memory_mib[day - 1]:.1f}"] for day in (1, 15, DAYS)]
        rows += [["files kept", len(os.listdir(folder))], ["incidents kept", len(flight.incidents_in(folder))]]
        for name, words in commands.items():
            seconds = statistics.median(seconds_for([IOSAT, *words, "--dir", folder]) for _ in range(3))
            rows.append([f"{name}, s", f"{seconds:.2f}"])
    print_table(["", "measured"], rows)


if __name__ == "__main__":
    main()
