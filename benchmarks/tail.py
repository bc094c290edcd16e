"""Compare iosat's p95 estimate, and the rules of thumb 2 x await and 3 x await, with the p95 measured by tracing.

Two copies of iosat watch the same loop device, one of them with --trace. Needs root and fio.
"""

import contextlib
import json
import os
import statistics
import subprocess
import tempfile

from benchmarks.measuring import IOSAT, print_table
from tests.support.slowdisk import slow_disk
from tests.support.workloads import fio_running, run_fio

SECONDS = 13
JITTERS = (0.1, 0.5, 0.9)
_BURST = {"iodepth": 48, "thinktime": "700ms", "thinktime_blocks": 48}
# Each load is one or more fio jobs on a disk that serves 4 requests at a time, with 3 ms reads and 6 ms writes.
LOADS = {
    "steady, queue depth 1": [{"iodepth": 1}],
    "steady, queue depth 16": [{"iodepth": 16}],
    "Poisson, 30% of capacity": [{"iodepth": 64, "rate_iops": 380, "rate_process": "poisson"}],
    "Poisson, 80% of capacity": [{"iodepth": 64, "rate_iops": 1000, "rate_process": "poisson"}],
    "bursts alone": [_BURST],
    "bursts over a steady reader": [
        {"iodepth": 1},
        {**_BURST, "iodepth": 100, "thinktime_blocks": 100, "thinktime": "1500ms"},
    ],
    "small bursts over a steady reader": [{"iodepth": 1}, {**_BURST, "thinktime": "1500ms"}],
    "mixed 70/30, queue depth 8": [{"iodepth": 8, "rw": "randrw", "rwmixread": 70}],
    "reads under bursts of writes": [{"iodepth": 2}, {**_BURST, "rw": "randwrite"}],
}


@contextlib.contextmanager
def monitor(disk, *flags):
    with subprocess.Popen([IOSAT, disk.name, "--json", *flags], stdout=subprocess.PIPE) as process:
        yield lambda count: [json.loads(process.stdout.readline())["devices"][0] for _ in range(count)]
        process.terminate()


def mean_await_ms(samples, direction):
    total_ms = sum(each[f"{direction}_iops"] * (each[f"{direction}_await_ms"] or 0) for each in samples)
    return total_ms / sum(each[f"{direction}_iops"] for each in samples)


def score(jitter, jobs):
    """Run one load. For each active direction, yield (direction, traced p95, the three estimates / traced p95)."""
    with contextlib.ExitStack() as stack:
        disk = stack.enter_context(slow_disk(read_ms=3, write_ms=6, jitter=jitter))
        estimated, traced = stack.enter_context(monitor(disk)), stack.enter_context(monitor(disk, "--trace"))
        run_fio(disk.device, rw="randrw", runtime=4, time_based=1)  # a light load, so that iosat learns the baselines
        estimated(4), traced(4)
        for job in jobs:
            stack.enter_context(fio_running(disk.device, **job))
        estimates, truths = estimated(SECONDS)[-10:], traced(SECONDS)[-10:]
    for direction in "rw":
        if true_ms := truths[-1][f"{direction}_p95_ms"]:
            await_ms = mean_await_ms(estimates, direction)
            yield (
                direction,
                true_ms,
                [each / true_ms for each in (estimates[-1][f"{direction}_p95_ms"], 2 * await_ms, 3 * await_ms)],
            )


def main():
    rows, errors = [], {}
    with tempfile.TemporaryDirectory() as os.environ["XDG_STATE_HOME"]:
        for name, jobs in LOADS.items():
            scores = [each for jitter in JITTERS for each in score(jitter, jobs)]
            by_estimator = list(zip(*(ratios for _, _, ratios in scores)))
            rows.append([name, *(f"{min(ratios):.2f} to {max(ratios):.2f}" for ratios in by_estimator)])
            print(
                name,
                [(direction, f"{true_ms:.1f} ms", f"{ratios[0]:.2f}") for direction, true_ms, ratios in scores],
                flush=True,
            )
            errors[name] = [[max(ratio, 1 / ratio) for ratio in ratios] for ratios in by_estimator]
    all_errors = [[error for each in errors.values() for error in each[estimator]] for estimator in range(3)]
    bursts = [
        [error for name, each in errors.items() if "bursts" in name for error in each[estimator]]
        for estimator in range(3)
    ]
    rows.append(["**median error**", *(f"{statistics.median(each):.2f}x" for each in all_errors)])
    rows.append(["**worst error on bursts**", *(f"{max(each):.2f}x" for each in bursts)])
    print_table(["estimated p95 / traced p95", "iosat", "2 x await", "3 x await"], rows)


if __name__ == "__main__":
    main()
