"""Captures a baseline on request, or reports why the measured time is unsuitable."""

from __future__ import annotations

import enum
from typing import NamedTuple, cast

from iotop_sat import policy
from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.samples import Delta
from iotop_sat.measure.baseline import RequestPool
from iotop_sat.measure.workload import load_of, workloads_of

DEFAULT_SECONDS = 10.0
MAX_LOADED_SHARE = 0.25  # intervals under load are skipped; above this share, the remainder is not typical
COMPLETE_SHARE = 0.98  # of the requested time; under 1 so that jitter does not cost a whole extra interval


class CaptureRefusal(enum.Enum):
    RESET = enum.auto()
    OWN_LOAD = enum.auto()
    NO_TIMES = enum.auto()
    STALLED = enum.auto()
    LOADED = enum.auto()
    TOO_FEW_REQUESTS = enum.auto()  # too few requests; a probe with a scratch file would supply enough


class CaptureStatus(NamedTuple):
    device: str
    progress: float  # 0 to 1
    done: bool = False
    baselines: tuple[Baseline, ...] = ()
    refusal: CaptureRefusal | None = None
    # The figures that explain a refusal.
    peak_depth: float = 0.0
    requests: float = 0.0
    total_latency_ms: float = 0.0

    @property
    def has_too_few_requests(self) -> bool:
        return self.refusal is CaptureRefusal.TOO_FEW_REQUESTS


class Capture:
    """Adds up one device's intervals for a set time. The engine, replay and `baseline capture` each use one."""

    def __init__(self, device: str, seconds: float) -> None:
        self.device = device
        self._wanted_s = seconds
        self._seen_s = self._loaded_s = self._peak_depth = 0.0
        self._pools: dict[Direction, RequestPool] = {}
        self._refusal: CaptureRefusal | None = None

    def add(self, delta: Delta | None, elapsed_s: float, own_load: bool = False) -> None:
        self._seen_s += elapsed_s
        if delta is None:
            self._refusal = CaptureRefusal.RESET
        elif own_load:
            self._refusal = CaptureRefusal.OWN_LOAD
        elif delta.total_latency_ms is None:
            self._refusal = CaptureRefusal.NO_TIMES
        elif delta.is_stuck and elapsed_s > policy.STALLED_S - policy.JITTER_S:
            self._refusal = CaptureRefusal.STALLED
        elif (load := load_of(delta, elapsed_s)).is_low:
            for workload in workloads_of(delta, elapsed_s):
                self._pools.setdefault(cast(Direction, workload.operation), RequestPool()).add(
                    workload, load.depth, elapsed_s
                )
        else:
            self._loaded_s += elapsed_s
            self._peak_depth = max(self._peak_depth, load.busy_depth)

    def status(self, wall_s: float | None) -> CaptureStatus:
        if self._refusal:
            return self._refused(self._refusal)
        if self._loaded_s > MAX_LOADED_SHARE * self._wanted_s:
            return self._refused(CaptureRefusal.LOADED)
        if self._seen_s < COMPLETE_SHARE * self._wanted_s:
            return CaptureStatus(self.device, self._seen_s / self._wanted_s)
        baselines = tuple(
            pool.baseline(name, "captured", wall_s) for name, pool in self._pools.items() if pool.is_enough
        )
        if not baselines:
            return self._refused(CaptureRefusal.TOO_FEW_REQUESTS)
        return CaptureStatus(self.device, progress=1.0, done=True, baselines=baselines)

    def _refused(self, why: CaptureRefusal) -> CaptureStatus:
        pools = self._pools.values()
        return CaptureStatus(
            self.device,
            progress=1.0,
            done=True,
            refusal=why,
            peak_depth=self._peak_depth,
            requests=max((pool.requests for pool in pools), default=0),
            total_latency_ms=max((pool.total_ms for pool in pools), default=0),
        )
