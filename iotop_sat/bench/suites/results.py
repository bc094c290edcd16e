"""The runs of a benchmark suite, and what came of them."""

from __future__ import annotations

from typing import NamedTuple, Optional

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.metadata import DeviceMetadata

# Hailey's latency classes; one more holds all beyond.
CLASS_EDGES_MS = (0.05, 1, 4, 10, 20, 50, 100, 1000, 2000)


class Run(NamedTuple):
    """One cell of a suite's matrix."""

    test: str
    size_bytes: int
    jobs: int = 1
    depth: int = 1
    rate_iops: Optional[int] = None  # for each job

    @property
    def name(self) -> str:
        size = f"{self.size_bytes // 1024}k"
        rate = f"-rate{self.rate_iops}" if self.rate_iops else ""
        return f"{self.test}-{size}-jobs{self.jobs}-depth{self.depth}{rate}"


class RunResult(NamedTuple):
    """What fio measured in one run."""

    run: Run
    iops: float
    bytes_per_s: float
    mean_ms: float
    min_ms: float
    max_ms: float
    stdev_ms: float
    p95_ms: float
    p99_ms: float
    class_shares_pct: tuple[float, ...]  # of the requests, by CLASS_EDGES_MS
    histogram: Histogram
    iops_over_time: tuple[tuple[float, float], ...] = ()  # (seconds, IOPS)
    latency_over_time: tuple[tuple[float, float], ...] = ()  # (seconds, mean ms)


class HostInfo(NamedTuple):
    """Where a suite ran, so that results can be compared later."""

    host: str
    kernel: str
    cpus: Optional[int]
    memory_bytes: int
    fio_version: str
    directory: str
    filesystem: str
    full_pct: Optional[float]
    disks: tuple[DeviceMetadata, ...] = ()


class SuiteResult(NamedTuple):
    """A suite so far. It was interrupted if it has fewer outcomes and failures than planned runs."""

    suite: str
    started_s: float
    seconds: float  # of each run
    file_bytes: int
    planned_runs: int
    machine: HostInfo
    outcomes: tuple[RunResult, ...] = ()
    failures: tuple[tuple[str, str], ...] = ()  # (run, why)
