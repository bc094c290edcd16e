"""Traced histograms over the last seconds, trusted only while they agree with diskstats."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.frames import Activity, Traced
from iotop_sat.measure.tail import WINDOW_S

# The two are not read at the same instant, so a few requests fall on either side.
TOLERANCE = 0.1
SLACK_REQUESTS = 20


class Measured(NamedTuple):
    disks: tuple[str, ...]  # whose requests these are
    latest: Traced
    recent: Traced


def merged(parts: Iterable[Traced]) -> Traced:
    return Traced(*map(Histogram.merged, zip(*parts)))


def combined(parts: list[Measured]) -> Measured:
    """The figures of several disks, for the device that is built on them."""
    if len(parts) == 1:
        return parts[0]
    disks = tuple(disk for part in parts for disk in part.disks)
    return Measured(disks, merged(part.latest for part in parts), merged(part.recent for part in parts))


def _differ(traced: float, counted: float) -> bool:
    return abs(traced - counted) > SLACK_REQUESTS + TOLERANCE * counted


class TraceWindow:
    def __init__(self, disk: str) -> None:
        self._disk = disk
        self._parts: deque[tuple[float, Traced, Activity]] = deque()
        self.parted = False

    def add(self, now_s: float, traced: Traced, activity: Activity) -> Measured | None:
        parts = self._parts
        parts.append((now_s, traced, activity))
        while parts[0][0] <= now_s - WINDOW_S:
            parts.popleft()
        recent = merged(traced for _, traced, _ in parts)
        writes = sum(counted.writes or 0 for _, _, counted in parts)
        if any(counted.flushes != 0 for _, _, counted in parts) and recent.flush.buckets:
            # diskstats counts every empty flush request as a write, and the trace does not.
            writes = min(writes, recent.write.requests)
        reads = sum(counted.reads or 0 for _, _, counted in parts)
        self.parted = _differ(recent.read.requests, reads) or _differ(recent.write.requests, writes)
        return None if self.parted else Measured((self._disk,), traced, recent)
