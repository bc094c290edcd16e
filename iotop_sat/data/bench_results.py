"""The results of iosat's own test loads: the fsync probe and the queue depth sweep."""

from __future__ import annotations

from typing import NamedTuple, Optional

from iotop_sat.base.histogram import Histogram

SCRATCH_PREFIX = ".iosat-scratch-"  # these loads write only to files whose name starts with this
DEFAULT_PROBE_MODES = ("fsync", "fdatasync")  # the two calls that databases commit with by default


class Limits(NamedTuple):
    """--max-p99 and --min-rate."""

    max_p99_ms: Optional[float] = None
    min_rate_per_s: Optional[float] = None


class Bounds(NamedTuple):
    """A confidence interval."""

    low: float
    high: Optional[float] = None  # None if the run sets no upper bound


class ProbeResult(NamedTuple):
    mode: str
    calls: int
    rate_per_s: float
    mean_ms: float
    p50_ms: float
    p95_ms: float
    p99_ms: float
    max_ms: float
    histogram: Histogram
    flushes: Optional[int] = None  # cache flushes that reached the underlying disks during the run
    direct: bool = True
    rate_bounds: Optional[Bounds] = None
    p99_bounds: Optional[Bounds] = None
    slowest_rate_per_s: Optional[float] = None  # in any tenth of the run


class ProbeUpdate(NamedTuple):
    """The progress of an fsync probe, and its results so far."""

    device: Optional[str]
    directory: str
    size_bytes: int
    results: tuple[ProbeResult, ...] = ()
    blocked_s: Optional[float] = None  # how long the current call has been blocked, if it has not returned
    notes: tuple[str, ...] = ()
    done: bool = False
    error: Optional[str] = None
    rotational: Optional[bool] = None
    write_cache: Optional[str] = None


class SweepStep(NamedTuple):
    depth: int
    iops: float
    mean_ms: float
    p95_ms: float
    p99_ms: float
    queue_depth: Optional[float] = None
    util_pct: Optional[float] = None
    await_ms: Optional[float] = None
    device_iops: Optional[float] = None
    engine_cpu_pct: Optional[float] = None
    p50_ms: Optional[float] = None
    max_ms: Optional[float] = None
    other_depth: Optional[float] = None  # the part of the queue depth that was other programs' requests
    repeat_mean_ms: Optional[float] = None  # the first step is run again at the end, to show any change of speed


class SweepUpdate(NamedTuple):
    """The progress of a queue depth sweep, and its results so far."""

    device: Optional[str]
    directory: str
    operation: str
    size_bytes: int
    depths: tuple[int, ...]
    seconds: float  # the run time at each queue depth
    steps: tuple[SweepStep, ...] = ()
    doing: str = ""
    done: bool = False
    error: Optional[str] = None
    rotational: Optional[bool] = None
