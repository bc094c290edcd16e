"""What a report needs from a run of snapshots, gathered in bounded memory."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.frames import Traced
from iotop_sat.data.loads import ProbeUpdate, SweepUpdate
from iotop_sat.data.processes import ProcessIo
from iotop_sat.judge.blame import moved_bytes_s
from iotop_sat.judge.reading import Onset, Reading, State
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure.traces import merged
from iotop_sat.render.headline import MATERIAL_QUEUE, blame_for

MAX_POINTS = 1200  # for each device
MAX_KEPT = 500  # episodes, notes or processes
MAX_LOADS = 20


class SidePoint(NamedTuple):
    iops: float | None
    await_ms: float | None
    baseline_ms: float | None


class Point(NamedTuple):
    at: Onset
    state: State
    queue: float | None
    util_pct: float | None
    sides: dict[Direction, SidePoint]


def _badness(point: Point) -> tuple[int, float]:
    return point.state if point.state.is_alarm else 0, point.queue or 0


class Series:
    """One device. In a long run, each point is the worst of `stride` intervals."""

    def __init__(self, reading: Reading) -> None:
        self.last = reading
        self.points: list[Point] = []
        self.stride = 1
        self.baselines: dict[str, Baseline] = {}
        self.traced: Traced | None = None
        self.worst = State.IDLE
        self.waited_s = self.unjudged_s = 0.0
        self._in_last_point = 0

    def add(self, reading: Reading, snapshot: Snapshot) -> None:
        sides = {
            s.direction: SidePoint(s.iops, s.await_ms, s.baseline and s.baseline.await_ms) for s in reading.directions
        }
        point = Point(Onset(snapshot.clock_s, snapshot.wall_s), reading.state, reading.queue, reading.util_pct, sides)
        if 0 < self._in_last_point < self.stride:
            self.points[-1] = max(self.points[-1], point, key=_badness)
            self._in_last_point += 1
        else:
            self.points.append(point)
            self._in_last_point = 1
        if len(self.points) > MAX_POINTS:
            self.points = [max(self.points[at : at + 2], key=_badness) for at in range(0, len(self.points), 2)]
            self.stride *= 2
        self.last, self.worst = reading, max(self.worst, reading.state)
        self.waited_s += (reading.queue or 0) * (snapshot.interval_s or 1)
        if reading.state is State.UNKNOWN and (reading.queue or 0) >= MATERIAL_QUEUE:
            self.unjudged_s += snapshot.interval_s or 1
        self.baselines.update((side.direction, side.baseline) for side in reading.directions if side.baseline)
        if reading.measured:
            self.traced = merged([self.traced or Traced(), reading.measured.latest])


@dataclasses.dataclass
class Episode:
    """One unbroken stretch of one alarm on one device."""

    worst: Reading
    end: Onset
    ended: bool = False
    cause: ProcessIo | None = None

    @property
    def seconds(self) -> float:
        return self.end.clock_s - self.worst.onset.clock_s


@dataclasses.dataclass
class ProcessTotal:
    process: ProcessIo
    peak_bytes_s: float = 0
    scans_blocked: int = 0


def _severity(reading: Reading) -> tuple[bool, float]:
    return reading.is_bad_now, reading.main_direction.saturation or reading.in_flight or 0


class Digest:
    def __init__(self, name: str) -> None:
        self.name = name
        self.first: Snapshot | None = None
        self.last: Snapshot | None = None
        self.series: dict[str, Series] = {}
        self.episodes: list[Episode] = []
        self.episodes_left_out = 0
        self.notes: list[tuple[Onset, str]] = []
        self.probes: list[ProbeUpdate] = []
        self.sweeps: list[SweepUpdate] = []
        self.processes: dict[tuple[int, str], ProcessTotal] = {}
        self._open: dict[str, Episode] = {}

    def add(self, snapshot: Snapshot) -> None:
        before, self.last, self.first = self.last, snapshot, self.first or snapshot
        readings = [reading for reading in snapshot.readings.values() if not snapshot.is_hidden(reading)]
        for reading in readings:
            if reading.name not in self.series and reading.state is not State.IDLE:
                self.series[reading.name] = Series(reading)
            if series := self.series.get(reading.name):
                series.add(reading, snapshot)
        self._follow_episodes([reading for reading in readings if reading.state.is_alarm], snapshot)
        notes = [(entry.onset, entry.text) for entry in snapshot.entries if entry.text]
        self.notes += notes[: MAX_KEPT - len(self.notes)]
        probe, sweep = snapshot.probe, snapshot.sweep
        if probe and probe.done and probe.results and probe is not (before and before.probe):
            self.probes = [*self.probes, probe][-MAX_LOADS:]
        if sweep and sweep.done and sweep.steps and sweep is not (before and before.sweep):
            self.sweeps = [*self.sweeps, sweep][-MAX_LOADS:]
        if snapshot.who and snapshot.who is not (before and before.who):
            self._count_processes(snapshot.who.processes)

    def _follow_episodes(self, alarms: list[Reading], snapshot: Snapshot) -> None:
        now, still_open = Onset(snapshot.clock_s, snapshot.wall_s), {}
        for reading in alarms:
            episode = self._open.get(reading.name)
            if episode is None or episode.worst.state is not reading.state:
                episode = Episode(reading, now)
                self.episodes.append(episode)
            episode.worst = max(episode.worst, reading, key=_severity)
            if reading.is_bad_now:  # a state outlasts its evidence by a moment, so as not to flap
                episode.end = now
            blamed = blame_for(reading, snapshot) if episode.cause is None else None
            episode.cause = blamed.causing[0] if blamed and blamed.causing else episode.cause
            still_open[reading.name] = episode
        for name, episode in self._open.items():
            episode.ended = still_open.get(name) is not episode
        self._open = still_open
        if len(self.episodes) > 2 * MAX_KEPT:
            longest = sorted(self.episodes, key=lambda each: (each.ended, -each.worst.state, -each.seconds))[:MAX_KEPT]
            self.episodes_left_out += len(self.episodes) - MAX_KEPT
            self.episodes = sorted(longest, key=lambda each: each.worst.onset.clock_s)

    def _count_processes(self, processes: tuple[ProcessIo, ...]) -> None:
        for process in processes:
            total = self.processes.setdefault((process.pid, process.name), ProcessTotal(process))
            total.peak_bytes_s = max(total.peak_bytes_s, moved_bytes_s(process))
            total.scans_blocked += bool(process.blocked_threads)
        if len(self.processes) > 2 * MAX_KEPT:
            ranked = sorted(self.processes.items(), key=lambda item: -item[1].peak_bytes_s)
            self.processes = dict(ranked[:MAX_KEPT])
