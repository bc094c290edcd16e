"""Compare the probe's rates with pg_test_fsync's, and count how often sweeps find a disk's known knee. Needs root."""

import argparse
import contextlib
import glob
import json
import random
import re
import shutil
import subprocess
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.measuring import IOSAT, print_table, spread_row
from tests.support.slowdisk import slow_disk
from tests.support.workloads import fio_running

PG_NAMES = {"fsync": "fsync", "fdatasync": "fdatasync", "dsync": "open_datasync", "sync": "open_sync"}
ROUNDS, SWEEPS, SERVICE_MS = 3, 10, 5


def iosat(*words):
    return json.loads(subprocess.check_output([IOSAT, *map(str, words), "--json"], stderr=subprocess.DEVNULL))


def pg_rates(directory):
    """Return the rates of pg_test_fsync's first section, which makes one 8K write for each commit."""
    program = shutil.which("pg_test_fsync") or max(glob.glob("/usr/lib/postgresql/*/bin/pg_test_fsync"))
    rates = {}
    with subprocess.Popen([program, "-s", "2", "-f", f"{directory}/pg"], stdout=subprocess.PIPE, text=True) as test:
        for line in test.stdout:
            if found := re.match(r"\s*(\w+) +([\d.]+) ops/sec", line):
                rates[found[1]] = float(found[2])
            if "open_sync" in rates:
                test.terminate()
                return rates
    raise SystemExit("pg_test_fsync failed")


def compare_with_postgresql():
    rows = []
    for write_ms, flush_ms in ((1, 2), (5, 10)):
        ratios = {mode: [] for mode in PG_NAMES}
        with slow_disk(read_ms=1, write_ms=write_ms, flush_ms=flush_ms, ext4=True) as disk:
            for _ in range(ROUNDS):
                ours = {
                    each["mode"]: each["rate_per_s"] for each in iosat("probe", disk.mount, "--mode=all")["results"]
                }
                theirs = pg_rates(disk.mount)
                for mode, name in PG_NAMES.items():
                    ratios[mode].append(ours[mode] / theirs[name])
        rows += [spread_row(f"{mode}, with {flush_ms} ms flushes", values) for mode, values in ratios.items()]
    print_table(["iosat / pg_test_fsync", "median", "min", "max"], rows)


@contextlib.contextmanager
def unseen_neighbour(disk):
    """Slow the disk down in random spells, as another tenant of shared storage does. Its counters show no other I/O."""
    stopping, chance = threading.Event(), random.Random(1)

    def disturb():
        while not stopping.wait(chance.expovariate(1 / 0.7)):
            disk.set(read_ms=SERVICE_MS * chance.choice((1, 1, 1, 2, 4)))

    (thread := threading.Thread(target=disturb)).start()
    yield
    stopping.set()
    thread.join()


def local_neighbour(depth):
    def running(disk):
        (file := disk.mount / "neighbour").write_bytes(random.randbytes(8 << 20))
        return fio_running(file, iodepth=depth)

    return running


NEIGHBOURS = {
    "none": lambda disk: contextlib.nullcontext(),
    "unseen, in spells": unseen_neighbour,
    "local, depth 2": local_neighbour(2),
    "local, depth 32": local_neighbour(32),
}


def knees_found(slots, seconds, name):
    found, neighbour = Counter(), NEIGHBOURS[name]
    with slow_disk(read_ms=SERVICE_MS, write_ms=1, flush_ms=1, slots=slots, ext4=True) as disk, neighbour(disk):
        for _ in range(SWEEPS):
            sweep = iosat("sweep", disk.mount, "--seconds", seconds, "--file-size=16M", "--force")
            found["too noisy" if sweep["too_noisy"] else sweep["knee_depth"]] += 1
    return ", ".join(f"{knee}: {count} times" for knee, count in found.most_common())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("probe", "knee"))
    parser.add_argument("--slots", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=5, help="of each step of a sweep")
    options = parser.parse_args()
    if options.part == "probe":
        compare_with_postgresql()
    else:
        with ProcessPoolExecutor(len(NEIGHBOURS)) as pool:  # each has its own disk
            rows = zip(NEIGHBOURS, pool.map(partial(knees_found, options.slots, options.seconds), NEIGHBOURS))
        print_table(["neighbour", f"knee of a disk with {options.slots} slots"], rows)


if __name__ == "__main__":
    main()
