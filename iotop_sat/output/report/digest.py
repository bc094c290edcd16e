"""Reduces any number of snapshots to the data that a report needs, in bounded memory."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.processes import ProcessIo
from iotop_sat.data.samples import Traced
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry
from iotop_sat.measure import stack
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.traces import merged

MAX_POINTS = 1200  # chart points for each device: about one per pixel of the chart's width
MAX_KEPT = 500  # limits the notes and the processes that are kept, so that memory use is bounded
MAX_LOADS = 20  # only the most recent probes and sweeps are kept, this many of each


class DirectionPoint(NamedTuple):
    iops: float | None
    await_ms: float | None
    baseline_ms: float | None
    bytes_per_s: float | None


class Point(NamedTuple):
    """One device's figures at one point of a chart."""

    at: Instant
    alarm_rank: int  # the rank of the device's state, or 0 if it has no alert
    queue_depth: float | None
    util_pct: float | None
    directions: dict[Direction, DirectionPoint]

    @classmethod
    def of(cls, reading: Reading, at: Instant) -> Point:
        return cls(
            at=at,
            alarm_rank=reading.state.rank if reading.state.is_alarm else 0,
            queue_depth=reading.depth,
            util_pct=reading.util_pct,
            directions={
                each.name: DirectionPoint(
                    each.iops, each.await_ms, each.baseline.await_ms if each.baseline else None, each.bytes_per_s
                )
                for each in reading.directions
            },
        )


def _severity_key(point: Point) -> tuple[int, float]:
    return point.alarm_rank, point.queue_depth or 0


class DeviceSeries:
    """The chart data for one device. In a long input, each point is the worst of `stride` consecutive intervals."""

    def __init__(self, reading: Reading) -> None:
        self.last = reading
        self.points: list[Point] = []
        self.stride = 1
        self.baselines: dict[Direction, Baseline] = {}  # as used at the worst moment of an alert, or else the latest
        self._baselines_from: tuple[int, float] = (0, 0)
        self.traced: Traced | None = None
        self._request_seconds = 0.0
        self._intervals_in_last_point = self._run = 0

    @property
    def interest(self) -> tuple[int, float]:
        """Return a key for choosing which devices to chart: the worst alert, then the total time of all requests."""
        return max(point.alarm_rank for point in self.points), self._request_seconds

    def add(self, reading: Reading, snapshot: Snapshot) -> None:
        point = Point.of(reading, snapshot.now)
        if self.points and snapshot.run != self._run:  # an empty point keeps the lines from bridging the gap
            self.points.append(Point(self.points[-1].at, 0, None, None, {}))
            self._intervals_in_last_point = 0
        self._run = snapshot.run
        if 0 < self._intervals_in_last_point < self.stride:
            self.points[-1] = max(self.points[-1], point, key=_severity_key)
            self._intervals_in_last_point += 1
        else:
            self.points.append(point)
            self._intervals_in_last_point = 1
        if len(self.points) > MAX_POINTS:
            self.points = [max(self.points[at : at + 2], key=_severity_key) for at in range(0, len(self.points), 2)]
            self.stride *= 2
        self.last = reading
        self._request_seconds += (reading.queue_depth or 0) * (snapshot.interval_s or 1)
        if (severity := _severity_key(point) if point.alarm_rank else (0, 0)) >= self._baselines_from:
            self._baselines_from = severity
            self.baselines.update((each.name, each.baseline) for each in reading.directions if each.baseline)
        if reading.measured and reading.is_traced:
            self.traced = merged([self.traced or Traced(), reading.measured.latest])


@dataclasses.dataclass
class ProcessTotal:
    process: ProcessIo
    peak_bytes_per_s: float = 0
    scans_blocked: int = 0


class Digest:
    """Accumulates everything that the report shows about one input. `review` provides the verdict and problems."""

    def __init__(self, name: str, scope: Scope | None = None) -> None:
        self.name, self.scope = name, scope or Scope()
        self._metadata: Mapping[str, DeviceMetadata] | None = None
        self._devices: set[str] | None = None  # those that share a disk with a target; None if there are no targets
        self.first: Snapshot | None = None
        self.last: Snapshot | None = None
        self.review = Review(self.scope)
        self.series: dict[str, DeviceSeries] = {}
        self.notes: list[Entry] = []
        self.probes: deque[ProbeUpdate] = deque(maxlen=MAX_LOADS)
        self.sweeps: deque[SweepUpdate] = deque(maxlen=MAX_LOADS)
        self.processes: dict[tuple[int, str], ProcessTotal] = {}

    def add(self, snapshot: Snapshot) -> None:
        self.review.add(snapshot)
        if snapshot.metadata is not self._metadata and (targets := self.scope.targets_in(snapshot)):
            named = (name for name, each in snapshot.metadata.items() if targets.include(each))
            self._metadata, self._devices = snapshot.metadata, stack.related(named, snapshot.metadata)
        for reading in snapshot.readings.values():
            if snapshot.is_hidden(reading) or not self._covers([reading.name]):
                continue
            if reading.name not in self.series and not reading.is_idle:
                self.series[reading.name] = DeviceSeries(reading)
            if series := self.series.get(reading.name):
                series.add(reading, snapshot)
        for entry in self.scope.entries_of(snapshot.entries, snapshot):
            self._add_entry(entry)
        if snapshot.who and (self.last is None or snapshot.who is not self.last.who):
            self._count_processes(snapshot.who.processes)
        self.first, self.last = self.first or snapshot, snapshot

    def _covers(self, devices: Iterable[str]) -> bool:
        return self._devices is None or not self._devices.isdisjoint(devices)

    def _add_entry(self, entry: Entry) -> None:
        if isinstance(entry.news, ProbeUpdate):
            self.probes.append(entry.news)
        elif isinstance(entry.news, SweepUpdate):
            self.sweeps.append(entry.news)
        if entry.problem is None and len(self.notes) < MAX_KEPT:
            self.notes.append(entry)

    def _count_processes(self, processes: tuple[ProcessIo, ...]) -> None:
        for process in (each for each in processes if self._covers(each.devices)):
            total = self.processes.setdefault((process.pid, process.name), ProcessTotal(process))
            total.peak_bytes_per_s = max(total.peak_bytes_per_s, process.moved_bytes_per_s)
            if process.blocked_threads:
                total.scans_blocked += 1
        if len(self.processes) > 2 * MAX_KEPT:
            ranked = sorted(self.processes.items(), key=lambda item: -item[1].peak_bytes_per_s)
            self.processes = dict(ranked[:MAX_KEPT])
