"""Keeps the last 10 s of traced latency histograms, and uses them only while their counts match diskstats."""

from __future__ import annotations

import dataclasses
import functools
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.samples import Delta, Interval, Traced
from iotop_sat.policy import WINDOW_S

# How far the request counts of the trace and diskstats may differ. They are not read at the same instant, so a few
# requests fall into different intervals.
TOLERANCE_SHARE = 0.1
SLACK_REQUESTS = 20


@dataclasses.dataclass(frozen=True)
class TracedLatencies:
    """A device's traced latencies, for the latest interval and for the last 10 s."""

    disks: tuple[str, ...]  # the disks on which the requests were traced
    latest: Traced
    window: tuple[Traced, ...]  # each interval of the last 10 s

    @functools.cached_property
    def recent(self) -> Traced:
        """Return the sum of `window`. It is computed on demand, because it is the costliest step of a traced sample."""
        return merged(self.window)


def merged(parts: Iterable[Traced]) -> Traced:
    return Traced(*map(Histogram.merged, zip(*parts)))


def combined(parts: list[TracedLatencies]) -> TracedLatencies:
    """Merge the histograms of several disks, for the device that is built on them."""
    if len(parts) == 1:
        return parts[0]
    disks = tuple(disk for part in parts for disk in part.disks)
    return TracedLatencies(
        disks, merged(part.latest for part in parts), tuple(each for part in parts for each in part.window)
    )


def _differ(traced: float, counted: float) -> bool:
    return abs(traced - counted) > SLACK_REQUESTS + TOLERANCE_SHARE * counted


class _TracedSample(NamedTuple):
    end_s: float
    traced: Traced
    counted: Delta
    reads: int  # as traced
    writes: int


class TraceWindow:
    """The last 10 s of one disk's requests, both as traced and as counted by diskstats."""

    def __init__(self, disk: str) -> None:
        self._disk = disk
        self._parts: deque[_TracedSample] = deque()
        self.disagrees = False

    def add(self, now_s: float, traced: Traced, delta: Delta) -> TracedLatencies | None:
        """Add an interval and return the traced latencies, or None if the trace disagrees with diskstats."""
        parts = self._parts
        parts.append(_TracedSample(now_s, traced, delta, traced.read.requests, traced.write.requests))
        while now_s - parts[0].end_s >= WINDOW_S:
            parts.popleft()
        traced_writes = sum(part.writes for part in parts)
        writes = sum(part.counted.writes or 0 for part in parts)
        if any(part.traced.flush.buckets or part.traced.sync.buckets for part in parts):
            # diskstats counts every empty flush request as a write, and the trace does not.
            writes = min(writes, traced_writes)
        reads = sum(part.counted.reads or 0 for part in parts)
        self.disagrees = _differ(sum(part.reads for part in parts), reads) or _differ(traced_writes, writes)
        return None if self.disagrees else TracedLatencies((self._disk,), traced, tuple(part.traced for part in parts))


class Traces:
    """Holds a `TraceWindow` for each traced disk. The engine updates it once per interval."""

    def __init__(self) -> None:
        self._windows: dict[str, TraceWindow] = {}
        self._measured: dict[str, TracedLatencies] = {}

    def update(self, interval: Interval, now_s: float) -> list[str]:
        """Add an interval, and return the disks whose trace has just begun to disagree with diskstats."""
        before, self._windows, self._measured = self._windows, {}, {}
        newly_disagreeing = []
        for disk, traced in interval.traced.items():
            delta = interval.deltas.get(disk)
            if delta is None:
                continue
            window = self._windows[disk] = before.get(disk) or TraceWindow(disk)
            disagreed = window.disagrees
            if measured := window.add(now_s, traced, delta):
                self._measured[disk] = measured
            elif not disagreed:
                newly_disagreeing.append(disk)
        return newly_disagreeing

    def measured_on(self, disks: list[str]) -> TracedLatencies | None:
        """Return the disks' combined latencies, or None unless every disk has a trace that agrees with diskstats."""
        if disks and all(disk in self._measured for disk in disks):
            return combined([self._measured[disk] for disk in disks])
        return None
