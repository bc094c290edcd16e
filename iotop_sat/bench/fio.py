"""Running one job on the real fio, and reading its results.

fio's logs of IOPS and latency. Each job's lines follow the last job's, and begin `time_ms, value`.
"""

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
from iotop_sat.base.isolation import notice_stop
from iotop_sat.bench.child_progress import POLL_S
from iotop_sat.bench.scratch import Scratch
from iotop_sat.collect.syscalls import die_with_parent

Options = Mapping[str, object]

_COMMON: Options = {
    # fio reads colons, spaces and newlines in a file name as syntax, so it is handed a descriptor.
    "filename": "${SCRATCH}",
    "allow_file_create": 0,
    "direct": 1,
    "thread": 1,  # forked jobs start sessions of their own, and would outlive a killed fio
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
    lines = [f"{key}={value}" for key, value in {**_COMMON, **options}.items()]
    return "\n".join(["; run with: SCRATCH=/path/to/a/file/of/your/own fio THIS-FILE", f"[{name}]", *lines, ""])


def run_job(fio: str, job: str, scratch: Scratch, *, folder: str, on_wait: Callable[[], None] = lambda: None) -> str:
    """fio's JSON. Any logs that the job asks for land in `folder`."""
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
                notice_stop()
                on_wait()
    finally:
        process.kill()
    text = output.decode(errors="replace")
    if process.returncode or "{" not in text:
        complaint = (errors.decode(errors="replace").strip() or text.strip() or "it was killed").splitlines()[0]
        raise IosatError(f"fio failed: {complaint}")
    return text[text.index("{") :]  # it may print notes first


def parse_result(text: str) -> FioResult:
    try:
        document: Any = json.loads(text)
        job = document["jobs"][0]
        side = max(job["read"], job["write"], key=lambda side: side["total_ios"])
        wait = side["lat_ns"]
        percentiles = wait["percentile"]
        return FioResult(
            iops=side["iops"],
            bytes_per_s=side["bw_bytes"],
            mean_ms=wait["mean"] / 1e6,
            min_ms=wait["min"] / 1e6,
            max_ms=wait["max"] / 1e6,
            stdev_ms=wait["stddev"] / 1e6,
            p95_ms=percentiles["95.000000"] / 1e6,
            p99_ms=percentiles["99.000000"] / 1e6,
            bins=[(int(ns), requests) for ns, requests in wait["bins"].items()],
            cpu_pct=job["usr_cpu"] + job["sys_cpu"],
            version=document["fio version"],
        )
    except (ValueError, LookupError, TypeError):
        raise IosatError("fio timed no requests, or is older than 3.19; run longer, or upgrade it") from None


Points = tuple[tuple[float, float], ...]  # (seconds, value)

_NEAR = 0.75  # of a step: lines come a little late, and one that is further off is another step's


def _jobs_in(log: Path) -> list[list[tuple[int, int]]]:
    jobs: list[list[tuple[int, int]]] = []
    for line in log.read_text().splitlines() if log.exists() else ():
        time_ms, value = map(int, line.split(",")[:2])
        if not jobs or time_ms <= jobs[-1][-1][0]:
            jobs.append([])
        jobs[-1].append((time_ms, value))
    return jobs


def iops_over_time(log: Path, step_ms: int, seconds: float) -> Points:
    """Of all the jobs together. fio logs no line for a step in which a job completed nothing, and that is 0."""
    jobs = _jobs_in(log)

    def iops_at(at_ms: int, lines: list[tuple[int, int]]) -> int:
        time_ms, iops = min(lines, key=lambda line: abs(line[0] - at_ms))
        return iops if abs(time_ms - at_ms) <= _NEAR * step_ms else 0

    whole_steps = math.floor(1000 * seconds / step_ms) - 1  # fio may end before it has logged the last
    steps_ms = [step * step_ms for step in range(1, whole_steps + 1)] if jobs else []
    return tuple((at_ms / 1000, sum(iops_at(at_ms, lines) for lines in jobs)) for at_ms in steps_ms)


def latency_over_time(log: Path, step_ms: int) -> Points:
    """In ms: the mean over the jobs that completed anything."""
    by_step: dict[int, list[int]] = {}
    for lines in _jobs_in(log):
        for time_ms, latency_ns in lines:
            by_step.setdefault(round(time_ms / step_ms), []).append(latency_ns)
    return tuple((step * step_ms / 1000, statistics.fmean(by_step[step]) / 1e6) for step in sorted(by_step) if step)
