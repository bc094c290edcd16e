"""The results of the loads that iosat makes itself."""

from __future__ import annotations

from typing import NamedTuple, Optional

from iotop_sat.base.histogram import Histogram

SCRATCH_PREFIX = ".iosat-scratch-"  # of the only files that they write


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
    flushes: Optional[int] = None  # that reached the disks below while it ran
    direct: bool = True


class ProbeUpdate(NamedTuple):
    """An fsync probe so far."""

    device: Optional[str]
    directory: str
    size_bytes: int
    results: tuple[ProbeResult, ...] = ()
    blocked_s: Optional[float] = None  # the age of a call that has not returned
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


class SweepUpdate(NamedTuple):
    """A concurrency sweep so far."""

    device: Optional[str]
    directory: str
    operation: str
    size_bytes: int
    depths: tuple[int, ...]
    seconds: float  # at each depth
    steps: tuple[SweepStep, ...] = ()
    doing: str = ""
    done: bool = False
    error: Optional[str] = None
    rotational: Optional[bool] = None
