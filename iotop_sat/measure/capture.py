"""Capturing a baseline on request, or saying why the window will not do."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.frames import Activity
from iotop_sat.judge.stalls import STALLED_AFTER_S
from iotop_sat.measure.baseline import (
    LOW_BUSY_DEPTH,
    LOW_QUEUE,
    MIN_REQUESTS,
    MIN_WAITED_MS,
    Pool,
    busy_depth,
    directions_of,
    waiting_depth,
)

DEFAULT_SECONDS = 10.0
MAX_LOADED_SHARE = 0.25  # loaded intervals are left out; more than this refuses the window


class CaptureStatus(NamedTuple):
    device: str
    progress: float  # 0 to 1
    done: bool = False
    baselines: tuple[Baseline, ...] = ()
    refusal: str | None = None
    too_thin: bool = False  # a scratch file would supply the missing requests


def is_low_load(activity: Activity, elapsed_s: float) -> bool:
    return waiting_depth(activity, elapsed_s) <= LOW_QUEUE and busy_depth(activity) <= LOW_BUSY_DEPTH


class Capture:
    def __init__(self, device: str, seconds: float) -> None:
        self.device = device
        self._wanted_s = seconds
        self._seen_s = self._loaded_s = self._peak_depth = 0.0
        self._pools: dict[Direction, Pool] = {}
        self._spoilt: str | None = None

    def add(self, activity: Activity | None, elapsed_s: float, own_load: bool = False) -> None:
        self._seen_s += elapsed_s
        if activity is None:
            self._spoilt = "it was reset or removed during the capture; try again"
        elif own_load:
            self._spoilt = "iosat itself is loading it; try again when that has ended"
        elif activity.waited_ms is None:
            self._spoilt = "it books no times; capture the disks below it instead"
        elif activity.in_flight and activity.was_in_flight and not activity.requests and elapsed_s > STALLED_AFTER_S:
            self._spoilt = "it stalled during the capture; try again when it is healthy"
        elif is_low_load(activity, elapsed_s):
            for direction in directions_of(activity):
                self._pools.setdefault(direction, Pool(direction)).add(activity, elapsed_s)
        else:
            self._loaded_s += elapsed_s
            self._peak_depth = max(self._peak_depth, waiting_depth(activity, elapsed_s), busy_depth(activity))

    def status(self, wall_s: float | None) -> CaptureStatus:
        if self._spoilt:
            return self._refused(self._spoilt)
        if self._loaded_s > MAX_LOADED_SHARE * self._wanted_s:
            return self._refused(
                f"it is under load (queue up to {units.queue(self._peak_depth)}, and a baseline "
                "needs about 1); try again when it is quiet"
            )
        if self._seen_s < 0.98 * self._wanted_s:
            return CaptureStatus(self.device, self._seen_s / self._wanted_s)
        pools = self._pools.values()
        baselines = tuple(pool.baseline("captured", wall_s) for pool in pools if pool.is_enough)
        if baselines:
            return CaptureStatus(self.device, 1.0, True, baselines)
        requests = max((pool.requests for pool in pools), default=0)
        waited_ms = max((pool.waited_ms for pool in pools), default=0)
        return self._refused(
            f"too little I/O ({requests:.0f} requests that waited {waited_ms:.0f} ms; it needs "
            f"{MIN_REQUESTS} and {MIN_WAITED_MS} ms)"
        )._replace(too_thin=True)

    def _refused(self, why: str) -> CaptureStatus:
        return CaptureStatus(self.device, 1.0, True, refusal=f"no baseline for {self.device}: {why}")
