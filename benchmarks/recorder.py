"""Compare the cost of `iosat record` with that of atop, and time `iosat --at` on the fullest files.

Ten loop devices each serve 300 reads and 100 writes a second, among 500 more processes. Needs root, fio, sysstat and
atop.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.cost import EXTRA_PROCESSES, idle_processes
from benchmarks.measuring import IOSAT, cpu_ms, print_table, rss_mib
from iotop_sat.base.units import DAY_S
from iotop_sat.storage.flight.segments import MAX_FILE_SAMPLES
from tests.support import flight
from tests.support.slowdisk import slow_disk
from tests.support.workloads import fio_running

DISKS = 10
WARM_UP_S = 100  # until the recorder's memory of recent samples is full, and its levels have settled


@contextlib.contextmanager
def busy_disks(count):
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
        for number in range(count):
            image = Path(folder, str(number))
            image.write_bytes(bytes(64 << 20))
            device = subprocess.check_output(["losetup", "--find", "--show", image], text=True).strip()
            stack.callback(subprocess.run, ["losetup", "--detach", device], check=True)
            stack.enter_context(
                fio_running(device, rw="randrw", rate_iops="300,100", rate_process="poisson", runtime=3600)
            )
        yield


@contextlib.contextmanager
def running(*command):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process.pid
    finally:
        process.terminate()
        process.wait()


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).glob("*.iosat"))


def calm_costs(folder, seconds):
    """Return each program's CPU in ms/s, the recorder's memory, and the bytes that it writes each second."""
    commands = {
        "iosat record": (IOSAT, "record", "--dir", f"{folder}/calm"),
        "atop": ("atop", "-w", f"{folder}/atop", "1"),
        "iosat --json": (IOSAT, "--json"),
        "iostat": ("iostat", "-x", "1"),
    }
    with contextlib.ExitStack() as stack:
        pids = {}
        for name, command in commands.items():
            pids[name] = stack.enter_context(running(*command))
            time.sleep(1.25)  # so that none warms the CPU caches for another
        time.sleep(WARM_UP_S)
        before, before_bytes = {name: cpu_ms(pid) for name, pid in pids.items()}, size_of(f"{folder}/calm")
        time.sleep(seconds)
        cpu = {name: (cpu_ms(pid) - before[name]) / seconds for name, pid in pids.items()}
        return cpu, rss_mib(pids["iosat record"]), (size_of(f"{folder}/calm") - before_bytes) / seconds


def longest_seek_s(folder):
    """Record an incident quickly, and return the time of --at for the end of a full file, and the bytes per sample."""
    interval_s = 0.2
    recorder = running(IOSAT, "record", str(interval_s), "--dir", folder)
    with slow_disk(read_ms=200) as disk, fio_running(disk.device), recorder:
        time.sleep(1.5 * MAX_FILE_SAMPLES * interval_s)
    fullest = max(flight.files_in(Path(folder)), key=lambda path: path.stat().st_size)
    last_s = flight.replay_file(fullest)[-2].wall_s
    command = [IOSAT, "--dir", folder, "--json", "--at", time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(last_s))]
    return statistics.median(seconds_for(command) for _ in range(3)), fullest.stat().st_size / MAX_FILE_SAMPLES


def seconds_for(command):
    began_s = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder, busy_disks(DISKS), idle_processes(EXTRA_PROCESSES):
        os.environ.update(XDG_STATE_HOME=folder, IOSAT_HISTORY="", ATOPACCT="")
        cpu, memory_mib, calm_bytes_per_s = calm_costs(folder, seconds)
        seek_s, sample_bytes = longest_seek_s(f"{folder}/incident")
    # Each file of a calm day also repeats 20 samples in full.
    repeated_bytes = DAY_S / flight.LIMITS.max_file_s * 21 * sample_bytes
    print_table(["", "CPU ms/s"], [[name, f"{value:.1f}"] for name, value in cpu.items()])
    results = [
        ("recorder CPU / atop CPU", cpu["iosat record"] / cpu["atop"]),
        ("recorder CPU, % of a core", cpu["iosat record"] / 10),
        ("recorder memory, MiB", memory_mib),
        ("a calm day, MB", (DAY_S * calm_bytes_per_s + repeated_bytes) / 1e6),
        ("an hour of an incident, MB", 3600 * sample_bytes / 1e6),
        ("`--at` the end of a full file, s", seek_s),
        ("`--json` CPU / iostat CPU", cpu["iosat --json"] / cpu["iostat"]),
    ]
    print_table(["", "measured"], [[name, f"{value:.3g}"] for name, value in results])


if __name__ == "__main__":
    main()
