"""Measure `replay` on days of data from 10 busy devices, in which every counter changes with random noise.

This compares the CPU time of `replay --summary` with that of `replay --json` in the first release, and times opening
the input on the screen. The first release is extracted from git, and also writes the recording.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import IOSAT, print_table
from tests.support.terminal import Terminal

RELEASE = "61427a3"
DAY_S = 86_400
TITLES = "r/s rkB/s rrqm/s %rrqm r_await rareq-sz w/s wkB/s wrqm/s %wrqm w_await wareq-sz f/s f_await aqu-sz %util"
INCIDENT_EVERY_S, INCIDENT_S = 4 * 3600, 300


def write_recording(path, seconds, release):
    """Write a recording by calling the function of the same name in the old release, extracted in `release`."""
    code = f"from benchmarks.replay import write_recording; write_recording({str(path)!r}, {seconds})"
    subprocess.run([sys.executable, "-c", code], cwd=release, check=True)


def write_iostat_log(path, seconds, release):
    """Write an iostat log with log-normal latencies, in which one device is saturated for 5 minutes every 4 hours."""
    rng = random.Random(1)
    with open(path, "w") as log:
        for second in range(seconds):
            log.write(f"{time.strftime('%Y-%m-%dT%H:%M:%S+0000', time.gmtime(1.7e9 + second))}\nDevice {TITLES}\n")
            for number in range(10):
                slowdown = 40 if number == 3 and 1000 <= second % INCIDENT_EVERY_S < 1000 + INCIDENT_S else 1
                reads, writes = (typical * rng.uniform(0.5, 1.5) for typical in (1500, 700))
                read_ms, write_ms = (typical * slowdown * rng.lognormvariate(0, 0.25) for typical in (0.2, 0.3))
                queue_depth = (reads * read_ms + writes * write_ms) / 1000
                sides = (reads, 16 * reads, 0, 0, read_ms, 16, writes, 32 * writes, 0, 0, write_ms, 32)
                figures = " ".join(
                    f"{figure:8.2f}" for figure in (*sides, 0, 0, queue_depth, min(100, 90 * queue_depth))
                )
                log.write(f"nvme{number}n1 {figures}\n")
            log.write("\n")


def start_replay(*words, **options):
    return subprocess.Popen([sys.executable, "-m", "iotop_sat", "replay", *words], stdout=subprocess.DEVNULL, **options)


def cost_of(process):
    """Wait for a process to exit, and return its CPU seconds and peak memory in MiB."""
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def time_to_open_s(path):
    with Terminal([IOSAT, "replay", path], emulate=False) as terminal:
        while b"avgqu-sz" not in terminal.output:
            terminal.read_once(1)
        return time.monotonic() - terminal.started_s


WRITERS = {"recording": write_recording, "iostat": write_iostat_log}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "days",
        nargs="*",
        type=float,
        default=[1, 10],
        help="lengths of input to test; the old release runs only on the first",
    )
    parser.add_argument("--only", choices=WRITERS)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as release:
        subprocess.run(f"git archive {RELEASE} | tar -x -C {release}", shell=True, check=True)
        for kind, days in ((kind, days) for kind in WRITERS if options.only in (None, kind) for days in options.days):
            WRITERS[kind](path := Path(release, "input"), round(days * DAY_S), release)
            old_process = start_replay(path, "--json", cwd=release) if days == options.days[0] else None
            cpu_s, peak_mib = cost_of(start_replay(path, "--summary"))
            old_cpu_s = cost_of(old_process)[0] if old_process else None
            compared = [f"{old_cpu_s:.0f}", f"{cpu_s / old_cpu_s:.2f}"] if old_cpu_s else ["", ""]
            sizes = [f"{days:g}", f"{path.stat().st_size / 1e6:.0f}"]
            rows.append([kind, *sizes, f"{cpu_s:.1f}", f"{peak_mib:.0f}", *compared, f"{time_to_open_s(path):.2f}"])
            print(rows[-1], flush=True)
    titles = [
        "",
        "days",
        "MB",
        "CPU s for --summary",
        "peak MiB",
        "CPU s for the old --json",
        "ratio",
        "s to open on screen",
    ]
    print_table(titles, rows)


if __name__ == "__main__":
    main()
