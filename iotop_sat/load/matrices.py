"""The three suites as lists of runs, and each run as fio options. docs/benchmarking.md credits their authors."""

from __future__ import annotations

from iotop_sat.base.units import KIB, MIB
from iotop_sat.data.suites import Run

SUITES: dict[str, tuple[Run, ...]] = {
    "database": (
        *(Run("seq-read", size) for size in (8 * KIB, 32 * KIB, 128 * KIB, MIB)),
        *(Run("seq-read", MIB, users) for users in (8, 16, 32, 64)),
        *(Run("rand-read", 8 * KIB, users) for users in (1, 8, 16, 32, 64)),
        *(Run("sync-write", size, users) for size in (KIB, 8 * KIB, 128 * KIB) for users in (1, 4, 16)),
    ),
    "commit": tuple(
        Run("commit", 16 * KIB, jobs, depth, rate) for jobs in (1, 8) for depth in (1, 2) for rate in (200, 2000, None)
    ),
    "sync-async": tuple(
        Run(mode, size, threads, 1 if mode == "sync" else 128)
        for size in (4 * KIB, 16 * KIB)
        for mode in ("sync", "async", "async-osync")
        for threads in (1, 2, 4, 8, 16)
    ),
}

_TESTS: dict[str, dict[str, object]] = {
    "seq-read": {"ioengine": "psync", "rw": "read"},
    "rand-read": {"ioengine": "psync", "rw": "randread"},
    "sync-write": {"ioengine": "psync", "rw": "write", "sync": 1},
    "commit": {"ioengine": "libaio", "rw": "randwrite"},
    "sync": {"ioengine": "psync", "rw": "randwrite"},
    "async": {"ioengine": "libaio", "rw": "randwrite"},
    "async-osync": {"ioengine": "libaio", "rw": "randwrite", "sync": 1},
}


def is_write(run: Run) -> bool:
    return "write" in str(_TESTS[run.test]["rw"])


def log_step_ms(seconds: float) -> int:
    """About 120 points in a long run, and four a second in a short one."""
    return max(250, round(seconds * 1000 / 120))


def options_for(run: Run, seconds: float, file_bytes: int) -> dict[str, object]:
    options = {
        **_TESTS[run.test],
        "bs": run.size_bytes,
        "numjobs": run.jobs,
        "iodepth": run.depth,
        "runtime": f"{seconds * 1000:.0f}ms",
        "write_iops_log": run.name,
        "write_lat_log": run.name,
        "log_avg_msec": log_step_ms(seconds),
        "per_job_logs": 0,
    }
    region_bytes = file_bytes // run.jobs // MIB * MIB
    if options["rw"] in ("read", "write") and run.jobs > 1 and region_bytes:
        # Users that start at the same offset would share each other's requests.
        options |= {"size": region_bytes, "offset_increment": region_bytes}
    if is_write(run):
        options["refill_buffers"] = 1
    if run.rate_iops:
        options |= {"rate_iops": run.rate_iops, "rate_process": "poisson"}
    return options
