"""Runs one fio job, and parses its JSON output and its IOPS and latency logs."""

from __future__ import annotations

import json
import math
import os
import shutil
import signal
import statistics
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from iotop_sat.base.errors import IosatError
from iotop_sat.base.histogram import Histogram, bucket_of
from iotop_sat.base.isolation import check_for_stop
from iotop_sat.bench.child_progress import POLL_S
from iotop_sat.bench.scratch import Scratch
from iotop_sat.collect.syscalls import die_with_parent

Options = Mapping[str, object]

_COMMON_OPTIONS: Options = {
    # fio treats colons, spaces and newlines in a file name as syntax, so SCRATCH is a /proc/self/fd path.
    "filename": "${SCRATCH}",
    "allow_file_create": 0,
    "direct": 1,
    "thread": 1,  # forked jobs start their own sessions, and would keep running after fio is killed
    "time_based": 1,
    "group_reporting": 1,
    "lat_percentiles": 1,
    "norandommap": 1,
    "randrepeat": 0,
}


class FioResult(NamedTuple):
    iops: float
    bytes_per_s: float
    mean_ms: float
    min_ms: float
    max_ms: float
    stdev_ms: float
    p95_ms: float
    p99_ms: float
    bins: list[tuple[int, int]]  # (nanoseconds, requests)
    cpu_pct: float
    version: str

    @property
    def histogram(self) -> Histogram:
        parts = (Histogram(((bucket_of(ns), requests),), ns * requests) for ns, requests in self.bins)
        return Histogram.merged(parts)


def find_fio() -> str:
    path = shutil.which("fio")
    if path is None:
        raise IosatError("fio is not installed; install it with `apt install fio` or `dnf install fio`")
    return os.path.abspath(path)


def job_text(name: str, options: Options) -> str:
    lines = [f"{key}={value}" for key, value in {**_COMMON_OPTIONS, **options}.items()]
    return "\n".join(["; run with: SCRATCH=/path/to/a/file/of/your/own fio THIS-FILE", f"[{name}]", *lines, ""])


def run_job(fio: str, job: str, scratch: Scratch, *, folder: str, on_poll: Callable[[], None] = lambda: None) -> str:
    """Run the job and return fio's JSON output, or raise IosatError if fio fails.

    fio writes the job's logs in `folder`. `on_poll` is called every POLL_S while fio runs.
    """
    process = subprocess.Popen(
        [fio, "--output-format=json+", "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env={**os.environ, "SCRATCH": scratch.path},
        pass_fds=[scratch.descriptor],
        preexec_fn=lambda: die_with_parent(signal.SIGKILL),
    )
    unsent: bytes | None = job.encode()
    try:
        while True:
            try:
                output, errors = process.communicate(unsent, timeout=POLL_S)
                break
            except subprocess.TimeoutExpired:
                unsent = None
                check_for_stop()
                on_poll()
    finally:
        process.kill()
    text = output.decode(errors="replace")
    if process.returncode or "{" not in text:
        message = (errors.decode(errors="replace").strip() or text.strip() or "it was killed").splitlines()[0]
        raise IosatError(f"fio failed: {message}")
    return text[text.index("{") :]  # fio may print notes before the JSON


def parse_result(text: str) -> FioResult:
    """Parse fio's JSON output. Use the figures for reads or for writes, whichever had more requests.

    If the job called fdatasync after each write, the latencies are those of that call plus the mean write.
    """
    try:
        document: Any = json.loads(text)
        job = document["jobs"][0]
        direction = max(job["read"], job["write"], key=lambda direction: direction["total_ios"])
        is_synced = "percentile" in job["sync"]["lat_ns"]
        latency = (job["sync"] if is_synced else direction)["lat_ns"]
        write_ns = round(direction["lat_ns"]["mean"]) if is_synced else 0
        percentiles = latency["percentile"]
        return FioResult(
            iops=direction["iops"],
            bytes_per_s=direction["bw_bytes"],
            mean_ms=(write_ns + latency["mean"]) / 1e6,
            min_ms=(write_ns + latency["min"]) / 1e6,
            max_ms=(write_ns + latency["max"]) / 1e6,
            stdev_ms=latency["stddev"] / 1e6,
            p95_ms=(write_ns + percentiles["95.000000"]) / 1e6,
            p99_ms=(write_ns + percentiles["99.000000"]) / 1e6,
            bins=[(write_ns + int(ns), requests) for ns, requests in latency["bins"].items()],
            cpu_pct=job["usr_cpu"] + job["sys_cpu"],
            version=document["fio version"],
        )
    except (ValueError, LookupError, TypeError):
        raise IosatError("fio measured no requests, or is older than 3.19; run longer, or upgrade fio") from None


Points = tuple[tuple[float, float], ...]  # (seconds, value)

# fio writes log lines slightly late. A line belongs to a log step if its time is within this share of a step of it.
_MAX_OFFSET_SHARE = 0.75


def _read_log(log: Path) -> list[list[tuple[int, int]]]:
    """Return the (time_ms, value) lines of a fio log, as one list per job.

    The log holds the jobs one after another, so a time that does not increase marks the start of the next job.
    """
    jobs: list[list[tuple[int, int]]] = []
    for line in log.read_text().splitlines() if log.exists() else ():
        time_ms, value = map(int, line.split(",")[:2])
        if not jobs or time_ms <= jobs[-1][-1][0]:
            jobs.append([])
        jobs[-1].append((time_ms, value))
    return jobs


def iops_over_time(log: Path, step_ms: int, seconds: float) -> Points:
    """Return the total IOPS of all jobs at each log step.

    fio writes no line for a step in which a job completed nothing, so a missing line counts as 0 IOPS.
    """
    jobs = _read_log(log)

    def iops_at(at_ms: int, lines: list[tuple[int, int]]) -> int:
        time_ms, iops = min(lines, key=lambda line: abs(line[0] - at_ms))
        return iops if abs(time_ms - at_ms) <= _MAX_OFFSET_SHARE * step_ms else 0

    whole_steps = math.floor(1000 * seconds / step_ms) - 1  # fio may exit before it logs the last step
    steps_ms = [step * step_ms for step in range(1, whole_steps + 1)] if jobs else []
    return tuple((at_ms / 1000, sum(iops_at(at_ms, lines) for lines in jobs)) for at_ms in steps_ms)


def latency_over_time(log: Path, step_ms: int) -> Points:
    """Return the mean latency in ms at each log step, averaged over the jobs that completed a request in it."""
    by_step: dict[int, list[int]] = {}
    for lines in _read_log(log):
        for time_ms, latency_ns in lines:
            by_step.setdefault(round(time_ms / step_ms), []).append(latency_ns)
    return tuple((step * step_ms / 1000, statistics.fmean(by_step[step]) / 1e6) for step in sorted(by_step) if step)
