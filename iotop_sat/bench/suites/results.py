"""Data types for the runs of a benchmark suite and their results. These are stored in result.json."""

from __future__ import annotations

from typing import NamedTuple, Optional

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.bench_results import Bounds, Limits
from iotop_sat.data.metadata import DeviceMetadata

# Upper bounds of the latency classes in Kyle Hailey's fio tests. One extra class holds everything slower.
CLASS_EDGES_MS = (0.05, 1, 4, 10, 20, 50, 100, 1000, 2000)
# These two tests are stored under the names that they first had, which mislead: "commit" is the one that never flushes.
_TITLES = {"commit": "no-flush", "durable": "osync"}


class Run(NamedTuple):
    """The settings of one fio run in a suite."""

    test: str
    size_bytes: int
    jobs: int = 1
    depth: int = 1
    rate_iops: Optional[int] = None  # the rate limit per job, or None for no limit

    @property
    def title(self) -> str:
        return _TITLES.get(self.test, self.test)

    @property
    def label(self) -> str:
        return f"{self.size_bytes // 1024}K {self.title}"

    @property
    def name(self) -> str:
        size = f"{self.size_bytes // 1024}k"
        rate = f"-rate{self.rate_iops}" if self.rate_iops else ""
        return f"{self.title}-{size}-jobs{self.jobs}-depth{self.depth}{rate}"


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
    class_shares_pct: tuple[float, ...]  # percent of requests in each class of CLASS_EDGES_MS
    histogram: Histogram
    iops_over_time: tuple[tuple[float, float], ...] = ()  # (seconds, IOPS)
    latency_over_time: tuple[tuple[float, float], ...] = ()  # (seconds, mean ms)
    p99_bounds: Optional[Bounds] = None


class HostInfo(NamedTuple):
    """The machine and disks that a suite ran on, so that results can be compared later."""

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
    """A suite's results so far. Fewer outcomes plus failures than `planned_runs` means that it did not finish."""

    suite: str
    started_s: float
    seconds: float  # the length of each run
    file_bytes: int
    planned_runs: int
    machine: HostInfo
    outcomes: tuple[RunResult, ...] = ()
    failures: tuple[tuple[str, str], ...] = ()  # (run name, error message)
    limits: Limits = Limits()
