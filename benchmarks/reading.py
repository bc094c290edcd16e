"""Time `replay --summary` on inputs of a usual size and of ten times that, and on files that are not logs."""

import gzip
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import IOSAT, print_table

HEADER = "Device r/s w/s rkB/s wkB/s r_await w_await aqu-sz %util\n"
REPORT = HEADER + "".join(f"sd{disk} 200.00 50.00 800.00 200.00 1.00 2.00 0.30 25.00\n" for disk in "abcd") + "\n"
ENTRY = {"disk": [{"disk_device": "sda", "r/s": 200, "w/s": 0, "r_await": 1, "w_await": 0, "util": 20}]}


def run_of(host, reports):
    return f"Linux 6.1.0 (db{host}) \t03/14/24 \t_x86_64_\t(8 CPU)\n\n{REPORT * reports}"


def interleaved(hosts):
    return "".join(f"db{host}: {line}\n" for line in run_of(0, 5).splitlines() for host in range(hosts))


def document(entries):
    return json.dumps({"sysstat": {"hosts": [{"nodename": "db", "statistics": [ENTRY] * entries}]}}, indent=1)


# Each function is given the scale, 1 or 10.
INPUTS = {
    "iostat, 1,000 reports": lambda scale: run_of(0, 1000 * scale).encode(),
    "the same in gzip": lambda scale: gzip.compress(run_of(0, 1000 * scale).encode()),
    "JSON, 1,000 reports": lambda scale: document(1000 * scale).encode(),
    "100 hosts, one after another": lambda scale: "".join(run_of(host, 5) for host in range(100 * scale)).encode(),
    "100 hosts, interleaved": lambda scale: interleaved(100 * scale).encode(),
    "refused: 400,000 lines of syslog": lambda scale: (
        b"Mar 14 03:00:01 db cron[12]: session opened\n" * 400_000 * scale
    ),
    "refused: 400,000 rows of CSV": lambda scale: b"1710385200 12.5 3.25 88.0 1.0 0.5 7.75 9.0 4.0\n" * 400_000 * scale,
    "refused: 10 MB of random bytes": lambda scale: random.randbytes(10_000_000 * scale),
}


def seconds_for(content):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "input")).write_bytes(content)
        began_s = time.monotonic()
        subprocess.run([IOSAT, "replay", path, "--summary"], capture_output=True, check=False)
        return time.monotonic() - began_s


def main():
    rows = []
    for name, content_at in INPUTS.items():
        usual_s, tenfold_s = seconds_for(content_at(1)), seconds_for(content_at(10))
        rows.append([name, f"{usual_s:.1f}", f"{tenfold_s:.1f}", f"{tenfold_s / usual_s:.1f}"])
    print_table(["Input", "s", "s at ten times the size", "Ratio"], rows)


if __name__ == "__main__":
    main()
