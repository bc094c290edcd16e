"""Stores past snapshots in a bounded amount of memory."""

from __future__ import annotations

import bisect
import heapq
import math
import pickle
import threading
import zlib
from array import array
from collections import deque
from typing import NamedTuple, Protocol

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.archive import ArchiveRead
from iotop_sat.history.trends import NO_HEAT, HeatColumn, TickTimes, Trend, TrendPoints
from iotop_sat.judge.episodes import Episode, Episodes
from iotop_sat.judge.reading import Reading, worst_device_first
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry, ProblemBegan
from iotop_sat.measure import stack
from iotop_sat.policy import JITTER_S

# These limits keep a week-long run within the screen's memory budget. Each interval is one tick.
RETENTION_S = 3600
MAX_TICKS = 36_000
KEPT_DEVICES = 12  # devices kept in each past snapshot, worst first
MAX_TIMELINE_ENTRIES = 500
CHUNK_TICKS = 30  # snapshots compressed together
MAX_TREND_POINTS = 160_000  # in total, shared between the active devices
MIN_TREND_TICKS = 120
MAX_HEAT_MAP_TICKS = 600

LOOK_BACK_TICKS = 60  # how far to search back from a problem's end for its last bad interval; a few usually do


class ByteStore(Protocol):
    """Append-only storage for bytes, such as a temporary file. `append` returns the offset to read from."""

    def append(self, data: bytes) -> int: ...

    def read(self, offset: int, max_bytes: int) -> bytes: ...


class _Spooled(NamedTuple):
    offset: int
    length: int


class _Chunk(NamedTuple):
    end_clock_s: float
    packed: bytes | _Spooled


class History:
    """Stores the last hour of snapshots, their chart series and the timeline.

    The source's thread adds snapshots, and any thread may read them. With a `spool`, nothing expires: snapshots are
    written to the spool and little is held in memory.
    """

    def __init__(self, spool: ByteStore | None = None) -> None:
        self.latest: Snapshot | None = None
        self.first_tick = 0
        self.archive = ArchiveRead({})  # the charts' points from before the first tick
        self._episodes = Episodes()
        self.pinned_device = ""  # a device that is kept in past snapshots even when idle, like the targets
        self._spool = spool
        self._clocks_s, self._walls_s = array("d"), array("d")  # one entry per tick, starting at `first_tick`
        self._restart_ticks = [0]  # where a replay's clock begins again
        self._lock = threading.Lock()
        self._chunks: deque[_Chunk] = deque()
        self._open_chunk: list[Snapshot] = []
        self._cached_chunk: list[Snapshot] = []
        self._points: dict[str, TrendPoints] = {}
        self._heat_device = ""
        self._heat: dict[int, HeatColumn] = {}
        self._entries: deque[Entry] = deque(maxlen=None if spool else MAX_TIMELINE_ENTRIES)

    def add(self, snapshot: Snapshot) -> None:
        active = [reading for reading in snapshot.readings.values() if not reading.is_idle]
        with self._lock:
            if len(self._open_chunk) == CHUNK_TICKS:  # done first, so that a failure leaves the history unchanged
                self._close_chunk(self._open_chunk[-1].clock_s)
            if not (self._open_chunk or self._chunks):
                self.first_tick = snapshot.tick
            self._add_points(snapshot, active)
            self._entries.extend(snapshot.entries)
            self._episodes.follow(snapshot.problems, snapshot)
            for read in (entry.news for entry in snapshot.entries if isinstance(entry.news, ArchiveRead)):
                self.archive = self.archive if self.archive.source == "recorder" else read
            if self.latest and snapshot.run != self.latest.run:
                self._restart_ticks.append(snapshot.tick)
            self._open_chunk.append(snapshot if self._spool else _trimmed(snapshot, active, self.pinned_device))
            self._clocks_s.append(snapshot.clock_s)
            self._walls_s.append(math.nan if snapshot.wall_s is None else snapshot.wall_s)
            self.latest = snapshot

    def discard_past(self) -> None:
        """Discard the past snapshots and chart series to free memory. The history restarts at the next snapshot."""
        with self._lock:
            self._chunks.clear()
            del self._clocks_s[:], self._walls_s[:]
            self._open_chunk, self._cached_chunk, self._points, self._heat = [], [], {}, {}

    def run_began_tick(self, tick: int) -> int:
        """Return the first tick that has the same clock as this one."""
        return self._restart_ticks[max(0, bisect.bisect_right(self._restart_ticks, tick) - 1)]

    def moments(self, end_tick: int, ticks: int) -> TickTimes:
        """Return the times of the points that `trend` returns for the same ticks, back to the last restart."""
        with self._lock:
            start_tick = max(end_tick + 1 - ticks, self.run_began_tick(end_tick))
            span = slice(max(0, start_tick - self.first_tick), max(0, end_tick + 1 - self.first_tick))
            return TickTimes(self._clocks_s[span], self._walls_s[span])

    def at(self, tick: int) -> Snapshot | None:
        """Return the snapshot at a tick, or the nearest stored snapshot."""
        with self._lock:
            if self.latest is None or tick >= self.latest.tick or not self._open_chunk:
                return self.latest
            index, offset = divmod(max(0, tick - self.first_tick), CHUNK_TICKS)
            if index == len(self._chunks):
                return self._open_chunk[offset]
            if not self._cached_chunk or self._cached_chunk[0].tick != self.first_tick + index * CHUNK_TICKS:
                self._cached_chunk = pickle.loads(zlib.decompress(self._packed(index)))
            return self._cached_chunk[offset]

    def nearest(self, wall_s: float) -> Snapshot | None:
        """Return the snapshot whose interval holds the wall time, or else the nearest one."""
        with self._lock:
            if not self._walls_s:
                return self.latest
            _, index = min((abs(each - wall_s), index) for index, each in enumerate(self._walls_s))
            tick, is_before = self.first_tick + index, self._walls_s[index] < wall_s - JITTER_S
        if is_before and (following := self.at(tick + 1)):
            ended_s = following.wall_s or 0
            if ended_s - (following.interval_s or 0) <= wall_s <= ended_s:
                return following
        return self.at(tick)

    def last_problem_snapshot(self, scope: Scope) -> Snapshot | None:
        """Return the latest snapshot with an active problem in `scope`, or None if the timeline has no such problem."""
        latest = self.latest
        if latest is None:
            return None
        changes = [entry for entry in scope.entries_of(self.entries(), latest) if entry.problem]
        if not changes:
            return None
        is_ongoing = isinstance(changes[-1].news, ProblemBegan) or scope.covered(latest.problems, latest)
        end = latest.tick if is_ongoing else changes[-1].tick
        for tick in range(end, max(-1, end - LOOK_BACK_TICKS), -1):
            snapshot = self.at(tick) or latest
            if any(not problem.is_resolving for problem in scope.covered(snapshot.problems, snapshot)):
                return snapshot
        return latest

    def worst_episode(self, scope: Scope) -> Episode | None:
        """Return the worst incident in `scope`, among those whose worst snapshot is still stored."""
        with self._lock:
            kept, latest = (
                [each for each in self._episodes.worst_first if each.worst_tick >= self.first_tick],
                self.latest,
            )
        return next((each for each in kept if latest and scope.covered([each.worst], latest)), None)

    def trend(self, name: str, end_tick: int, ticks: int) -> Trend:
        """Return a device's last `ticks` chart points, up to and including `end_tick`."""
        with self._lock:
            points = self._points.get(name)
            return points.between(end_tick + 1 - ticks, end_tick + 1) if points else Trend.absent(ticks)

    def traced(self, name: str, end_tick: int, ticks: int) -> list[HeatColumn]:
        """Return a heat map column for each tick: the traced latencies of the device's reads and writes together."""
        known = self._heat if self._heat_device == name else {}
        wanted = range(max(self.first_tick, end_tick + 1 - min(ticks, MAX_HEAT_MAP_TICKS)), end_tick + 1)
        known = {tick: known[tick] if tick in known else self._traced_at(name, tick) for tick in wanted}
        self._heat_device, self._heat = name, known
        return [NO_HEAT] * (ticks - len(known)) + list(known.values())

    def entries(self, until_tick: float = math.inf) -> list[Entry]:
        with self._lock:
            return [entry for entry in self._entries if entry.tick <= until_tick]

    def _traced_at(self, name: str, tick: int) -> HeatColumn:
        snapshot = self.at(tick)
        reading = snapshot.readings.get(name) if snapshot else None
        if reading is None or reading.measured is None:
            return NO_HEAT
        return HeatColumn(Histogram.merged([reading.measured.latest.read, reading.measured.latest.write]))

    def _add_points(self, snapshot: Snapshot, active: list[Reading]) -> None:
        points, tick = self._points, snapshot.tick
        max_ticks = None
        if self._spool is None:
            retention_ticks = min(MAX_TICKS, math.ceil(RETENTION_S / min(1.0, snapshot.interval_s or 1)))
            max_ticks = max(MIN_TREND_TICKS, min(retention_ticks, MAX_TREND_POINTS // max(1, len(active))))
            if tick % CHUNK_TICKS == 0:
                for name in points.keys() - snapshot.readings.keys():
                    del points[name]
        for name in snapshot.readings.keys() - points.keys():
            points[name] = TrendPoints(tick)
        for reading in active:
            points[reading.name].add(tick, reading, max_ticks)

    def _close_chunk(self, clock_s: float) -> None:
        packed = zlib.compress(pickle.dumps(self._open_chunk, pickle.HIGHEST_PROTOCOL), 1)
        self._chunks.append(
            _Chunk(clock_s, _Spooled(self._spool.append(packed), len(packed)) if self._spool else packed)
        )
        self._open_chunk = []
        ticks = 0 if self._spool else len(self._chunks) * CHUNK_TICKS
        if ticks > MAX_TICKS or (ticks > RETENTION_S and self._chunks[0].end_clock_s < clock_s - RETENTION_S):
            self._chunks.popleft()
            self.first_tick += CHUNK_TICKS
            del self._clocks_s[:CHUNK_TICKS], self._walls_s[:CHUNK_TICKS]

    def _packed(self, index: int) -> bytes:
        packed = self._chunks[index].packed
        if isinstance(packed, bytes):
            return packed
        assert self._spool is not None
        return self._spool.read(packed.offset, packed.length)


def _trimmed(snapshot: Snapshot, active: list[Reading], pinned_device: str) -> Snapshot:
    """Return a smaller snapshot for storage, with only the worst devices, the targets and `pinned_device`.

    The per-program trace data is dropped too if the snapshot has no problem.
    """
    readings, targets = snapshot.readings, snapshot.targets
    if snapshot.traced_intervals and not snapshot.problems:
        snapshot = snapshot._replace(traced_intervals=())
    if len(readings) <= KEPT_DEVICES:
        return snapshot
    non_partitions = [reading for reading in active if reading.metadata.kind != "partition"]
    wanted = [reading.name for reading in heapq.nsmallest(KEPT_DEVICES, non_partitions, key=worst_device_first)]
    if targets:
        wanted += [name for name, reading in readings.items() if targets.include(reading.metadata)][:KEPT_DEVICES]
    kept = {name: readings[name] for name in (*wanted, pinned_device) if name in readings}
    stacks = {below for name in kept for below in stack.below(name, snapshot.metadata)}
    return snapshot._replace(
        readings=kept,
        metadata={name: snapshot.metadata[name] for name in stacks if name in snapshot.metadata},
        problems=tuple(
            problem for rank, problem in enumerate(snapshot.problems) if rank < KEPT_DEVICES or problem.device in stacks
        ),
        pending=snapshot.pending[:KEPT_DEVICES],
        left_out=len([reading for reading in non_partitions if reading.name not in kept]),
    )
