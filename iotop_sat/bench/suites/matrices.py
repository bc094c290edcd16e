"""Defines the runs of the 3 suites, and the fio options of each run. docs/validating-storage.md credits the authors."""

from __future__ import annotations

from iotop_sat.base.units import KIB, MIB
from iotop_sat.bench.suites.results import Run

_RATE_LIMITS_IOPS = (200, 2000, None)
SUITES: dict[str, tuple[Run, ...]] = {
    "database": (
        *(Run("seq-read", size) for size in (8 * KIB, 32 * KIB, 128 * KIB, MIB)),
        *(Run("seq-read", MIB, jobs=users) for users in (8, 16, 32, 64)),
        *(Run("rand-read", 8 * KIB, jobs=users) for users in (1, 8, 16, 32, 64)),
        *(Run("sync-write", size, jobs=users) for size in (KIB, 8 * KIB, 128 * KIB) for users in (1, 4, 16)),
    ),
    "commit": (
        *(Run("fdatasync", 16 * KIB, jobs=jobs) for jobs in (1, 8)),  # with a Poisson rate too, fio 3.33 crashes
        *(Run("durable", 16 * KIB, jobs=jobs, rate_iops=rate) for jobs in (1, 8) for rate in _RATE_LIMITS_IOPS),
        # These come from a published test, and never flush. iosat adds the runs above to measure real commits.
        *(
            Run("commit", 16 * KIB, jobs=jobs, depth=depth, rate_iops=rate)
            for jobs in (1, 8)
            for depth in (1, 2)
            for rate in _RATE_LIMITS_IOPS
        ),
    ),
    "sync-async": tuple(
        Run(mode, size, jobs=threads, depth=1 if mode == "sync" else 128)
        for size in (4 * KIB, 16 * KIB)
        for mode in ("sync", "async", "async-osync")
        for threads in (1, 2, 4, 8, 16)
    ),
}

# The runs that --max-p99 and --min-rate apply to: one connection at full speed.
JUDGED_RUNS = {
    "database": (Run("rand-read", 8 * KIB), Run("sync-write", 8 * KIB)),
    "commit": (Run("fdatasync", 16 * KIB),),
    "sync-async": (Run("sync", 4 * KIB), Run("sync", 16 * KIB)),
}

_TESTS: dict[str, dict[str, object]] = {
    "seq-read": {"ioengine": "psync", "rw": "read"},
    "rand-read": {"ioengine": "psync", "rw": "randread"},
    "sync-write": {"ioengine": "psync", "rw": "write", "sync": 1},
    "commit": {"ioengine": "libaio", "rw": "randwrite"},
    # Through the page cache, as PostgreSQL writes its log. fio times the two calls apart, and this way nearly all of a
    # commit's time is in the fdatasync.
    "fdatasync": {"ioengine": "psync", "rw": "randwrite", "direct": 0, "fdatasync": 1},
    # O_SYNC, so that fio's latency includes the cache flush
    "durable": {"ioengine": "psync", "rw": "randwrite", "sync": 1},
    "sync": {"ioengine": "psync", "rw": "randwrite"},
    "async": {"ioengine": "libaio", "rw": "randwrite"},
    "async-osync": {"ioengine": "libaio", "rw": "randwrite", "sync": 1},
}


def is_write(run: Run) -> bool:
    return _TESTS[run.test]["rw"] in ("write", "randwrite")


LOG_POINTS = 120  # log lines per job in a long run; enough for a chart
MIN_LOG_STEP_MS = 250  # a shorter log step has too few requests for a meaningful mean


def log_step_ms(seconds: float) -> int:
    return max(MIN_LOG_STEP_MS, round(seconds * 1000 / LOG_POINTS))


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
    is_sequential = options["rw"] in ("read", "write")
    if is_sequential and run.jobs > 1 and region_bytes:
        # Give each job its own region. Jobs that start at the same offset would have their requests merged or cached.
        options |= {"size": region_bytes, "offset_increment": region_bytes}
    if is_write(run):
        options["refill_buffers"] = 1
    if run.rate_iops:
        options |= {"rate_iops": run.rate_iops, "rate_process": "poisson"}
    return options
