"""What a report needs from a run of snapshots, gathered in bounded memory."""

from __future__ import annotations

import dataclasses
from collections import deque
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.bench_results import ProbeUpdate, SweepUpdate
from iotop_sat.data.processes import ProcessIo
from iotop_sat.data.samples import Traced
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.review import Review
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.traces import merged

MAX_POINTS = 1200  # for each device: about one to a pixel
MAX_KEPT = 500  # notes or processes
MAX_LOADS = 20


class DirectionPoint(NamedTuple):
    iops: float | None
    await_ms: float | None
    baseline_ms: float | None


class Point(NamedTuple):
    at: Instant
    alarm_rank: int  # 0 while there is no alarm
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
                each.name: DirectionPoint(each.iops, each.await_ms, each.baseline.await_ms if each.baseline else None)
                for each in reading.directions
            },
        )


def _badness(point: Point) -> tuple[int, float]:
    return point.alarm_rank, point.queue_depth or 0


class DeviceSeries:
    """One device. In a long run, each point is the worst of `stride` intervals."""

    def __init__(self, reading: Reading) -> None:
        self.last = reading
        self.points: list[Point] = []
        self.stride = 1
        self.baselines: dict[Direction, Baseline] = {}
        self.traced: Traced | None = None
        self._waited_s = 0.0
        self._in_last_point = 0

    @property
    def interest(self) -> tuple[int, float]:
        """A sort key: the device most worth a chart has the greatest."""
        return max(point.alarm_rank for point in self.points), self._waited_s

    def add(self, reading: Reading, snapshot: Snapshot) -> None:
        point = Point.of(reading, snapshot.now)
        if 0 < self._in_last_point < self.stride:
            self.points[-1] = max(self.points[-1], point, key=_badness)
            self._in_last_point += 1
        else:
            self.points.append(point)
            self._in_last_point = 1
        if len(self.points) > MAX_POINTS:
            self.points = [max(self.points[at : at + 2], key=_badness) for at in range(0, len(self.points), 2)]
            self.stride *= 2
        self.last = reading
        self._waited_s += (reading.queue_depth or 0) * (snapshot.interval_s or 1)
        self.baselines.update((each.name, each.baseline) for each in reading.directions if each.baseline)
        if reading.measured and reading.is_traced:
            self.traced = merged([self.traced or Traced(), reading.measured.latest])


@dataclasses.dataclass
class ProcessTotal:
    process: ProcessIo
    peak_bytes_per_s: float = 0
    scans_blocked: int = 0


class Digest:
    """Owns what the report draws of one input. Its verdict and episodes are the Review's."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.first: Snapshot | None = None
        self.last: Snapshot | None = None
        self.review = Review(Scope(follows_recording=False))
        self.series: dict[str, DeviceSeries] = {}
        self.notes: list[Entry] = []
        self.probes: deque[ProbeUpdate] = deque(maxlen=MAX_LOADS)
        self.sweeps: deque[SweepUpdate] = deque(maxlen=MAX_LOADS)
        self.processes: dict[tuple[int, str], ProcessTotal] = {}

    def add(self, snapshot: Snapshot) -> None:
        self.review.add(snapshot)
        for reading in snapshot.readings.values():
            if snapshot.is_hidden(reading):
                continue
            if reading.name not in self.series and not reading.is_idle:
                self.series[reading.name] = DeviceSeries(reading)
            if series := self.series.get(reading.name):
                series.add(reading, snapshot)
        for entry in snapshot.entries:
            self._note(entry)
        if snapshot.who and (self.last is None or snapshot.who is not self.last.who):
            self._count_processes(snapshot.who.processes)
        self.first, self.last = self.first or snapshot, snapshot

    def _note(self, entry: Entry) -> None:
        if isinstance(entry.news, ProbeUpdate):
            self.probes.append(entry.news)
        elif isinstance(entry.news, SweepUpdate):
            self.sweeps.append(entry.news)
        if entry.problem is None and len(self.notes) < MAX_KEPT:
            self.notes.append(entry)

    def _count_processes(self, processes: tuple[ProcessIo, ...]) -> None:
        for process in processes:
            total = self.processes.setdefault((process.pid, process.name), ProcessTotal(process))
            total.peak_bytes_per_s = max(total.peak_bytes_per_s, process.moved_bytes_per_s)
            if process.blocked_threads:
                total.scans_blocked += 1
        if len(self.processes) > 2 * MAX_KEPT:
            ranked = sorted(self.processes.items(), key=lambda item: -item[1].peak_bytes_per_s)
            self.processes = dict(ranked[:MAX_KEPT])
