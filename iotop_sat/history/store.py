"""Past snapshots, in bounded memory."""

from __future__ import annotations

import heapq
import math
import pickle
import threading
import zlib
from array import array
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.archive import Archived, ArchiveRead
from iotop_sat.history.trends import NO_HEAT, HeatColumn, Moments, Trend, TrendPoints
from iotop_sat.judge.episodes import Episode, Episodes
from iotop_sat.judge.reading import Reading, concern
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.timeline import Entry, ProblemBegan
from iotop_sat.measure import stack

# These keep a week-long run within the screen's memory budget.
KEPT_S = 3600
MAX_TICKS = 36_000
KEPT_DEVICES = 12  # in each past snapshot, worst first
KEPT_ENTRIES = 500
CHUNK = 30  # snapshots compressed together
TREND_BUDGET = 160_000  # points, shared between the devices
MIN_TREND = 120
HEAT_TICKS = 600

LOOK_BACK_TICKS = 60  # from a problem's end to its last bad interval, which is seldom more than a few


class ByteStore(Protocol):
    """Somewhere to put bytes away."""

    def append(self, data: bytes) -> int: ...

    def read(self, offset: int, most_bytes: int) -> bytes: ...


class _Spooled(NamedTuple):
    offset: int
    length: int


class _Chunk(NamedTuple):
    end_clock_s: float
    packed: bytes | _Spooled


class History:
    """Owns the last hour of snapshots, their trends and the timeline. A source's thread adds, and any other reads.

    Given a `spool`, it keeps everything instead, and holds little in memory.
    """

    def __init__(self, spool: ByteStore | None = None) -> None:
        self.latest: Snapshot | None = None
        self.first_tick = 0
        self.archive: Mapping[str, Sequence[Archived]] = {}  # from before the first tick
        self._episodes = Episodes()
        self.favourite = ""  # a device to keep, however quiet it is, as the targets are
        self._spool = spool
        self._clocks_s, self._walls_s = array("d"), array("d")  # from the first tick on
        self._lock = threading.Lock()
        self._chunks: deque[_Chunk] = deque()
        self._open: list[Snapshot] = []
        self._unpacked: list[Snapshot] = []
        self._points: dict[str, TrendPoints] = {}
        self._heat_device = ""
        self._heat: dict[int, HeatColumn] = {}
        self._entries: deque[Entry] = deque(maxlen=None if spool else KEPT_ENTRIES)

    def add(self, snapshot: Snapshot) -> None:
        active = [reading for reading in snapshot.readings.values() if not reading.is_idle]
        with self._lock:
            if len(self._open) == CHUNK:  # first, so that a failure leaves all as it was
                self._close_chunk(self._open[-1].clock_s)
            if not (self._open or self._chunks):
                self.first_tick = snapshot.tick
            self._add_points(snapshot, active)
            self._entries.extend(snapshot.entries)
            self._episodes.follow(snapshot.problems, snapshot)
            archives = (entry.news.devices for entry in snapshot.entries if isinstance(entry.news, ArchiveRead))
            self.archive = next(archives, self.archive)
            self._open.append(snapshot if self._spool else _trimmed(snapshot, active, self.favourite))
            self._clocks_s.append(snapshot.clock_s)
            self._walls_s.append(math.nan if snapshot.wall_s is None else snapshot.wall_s)
            self.latest = snapshot

    def forget_the_past(self) -> None:
        """To free memory. The next snapshot is the first again."""
        with self._lock:
            self._chunks.clear()
            del self._clocks_s[:], self._walls_s[:]
            self._open, self._unpacked, self._points, self._heat = [], [], {}, {}

    def moments(self, end_tick: int, ticks: int) -> Moments:
        """The times of the points of a `trend`, as far back as they are kept."""
        with self._lock:
            span = slice(max(0, end_tick + 1 - ticks - self.first_tick), max(0, end_tick + 1 - self.first_tick))
            return Moments(self._clocks_s[span], self._walls_s[span])

    def at(self, tick: int) -> Snapshot | None:
        """The snapshot at a tick, or the nearest one that is kept."""
        with self._lock:
            if self.latest is None or tick >= self.latest.tick or not self._open:
                return self.latest
            index, offset = divmod(max(0, tick - self.first_tick), CHUNK)
            if index == len(self._chunks):
                return self._open[offset]
            if not self._unpacked or self._unpacked[0].tick != self.first_tick + index * CHUNK:
                self._unpacked = pickle.loads(zlib.decompress(self._packed(index)))
            return self._unpacked[offset]

    def last_troubled(self, scope: Scope) -> Snapshot | None:
        """The last moment at which something in scope was wrong, or None if nothing ever was."""
        latest = self.latest
        if latest is None:
            return None
        changes = [entry for entry in scope.entries_of(self.entries(), latest) if entry.problem]
        if not changes:
            return None
        goes_on = isinstance(changes[-1].news, ProblemBegan) or scope.covered(latest.problems, latest)
        end = latest.tick if goes_on else changes[-1].tick
        for tick in range(end, max(-1, end - LOOK_BACK_TICKS), -1):
            snapshot = self.at(tick) or latest
            if any(not problem.is_resolving for problem in scope.covered(snapshot.problems, snapshot)):
                return snapshot
        return latest

    def worst_episode(self, scope: Scope) -> Episode | None:
        """Of those whose worst moment is still kept."""
        with self._lock:
            kept, latest = (
                [each for each in self._episodes.worst_first if each.worst_tick >= self.first_tick],
                self.latest,
            )
        return next((each for each in kept if latest and scope.covered([each.worst], latest)), None)

    def trend(self, name: str, end_tick: int, ticks: int) -> Trend:
        """The `ticks` points up to and including `end_tick`."""
        with self._lock:
            points = self._points.get(name)
            return points.between(end_tick + 1 - ticks, end_tick + 1) if points else Trend.absent(ticks)

    def traced(self, name: str, end_tick: int, ticks: int) -> list[HeatColumn]:
        """The waits of a device's reads and writes at each tick, as far back as a heat map needs."""
        known = self._heat if self._heat_device == name else {}
        wanted = range(max(self.first_tick, end_tick + 1 - min(ticks, HEAT_TICKS)), end_tick + 1)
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
        most_ticks = None
        if self._spool is None:
            hour = min(MAX_TICKS, math.ceil(KEPT_S / min(1.0, snapshot.interval_s or 1)))
            most_ticks = max(MIN_TREND, min(hour, TREND_BUDGET // max(1, len(active))))
            if tick % CHUNK == 0:
                for name in points.keys() - snapshot.readings.keys():
                    del points[name]
        for name in snapshot.readings.keys() - points.keys():
            points[name] = TrendPoints(tick)
        for reading in active:
            points[reading.name].add(tick, reading, most_ticks)

    def _close_chunk(self, clock_s: float) -> None:
        packed = zlib.compress(pickle.dumps(self._open, pickle.HIGHEST_PROTOCOL), 1)
        self._chunks.append(
            _Chunk(clock_s, _Spooled(self._spool.append(packed), len(packed)) if self._spool else packed)
        )
        self._open = []
        ticks = 0 if self._spool else len(self._chunks) * CHUNK
        if ticks > MAX_TICKS or (ticks > KEPT_S and self._chunks[0].end_clock_s < clock_s - KEPT_S):
            self._chunks.popleft()
            self.first_tick += CHUNK
            del self._clocks_s[:CHUNK], self._walls_s[:CHUNK]

    def _packed(self, index: int) -> bytes:
        packed = self._chunks[index].packed
        if isinstance(packed, bytes):
            return packed
        assert self._spool is not None
        return self._spool.read(packed.offset, packed.length)


def _trimmed(snapshot: Snapshot, active: list[Reading], favourite: str) -> Snapshot:
    """With only the worst devices, the targets and the favourite. Of a calm moment, not who did what."""
    readings, targets = snapshot.readings, snapshot.targets
    if snapshot.spans and not snapshot.problems:
        snapshot = snapshot._replace(spans=())
    if len(readings) <= KEPT_DEVICES:
        return snapshot
    whole = [reading for reading in active if reading.metadata.kind != "partition"]
    wanted = [reading.name for reading in heapq.nsmallest(KEPT_DEVICES, whole, key=concern)]
    if targets:
        wanted += [name for name, reading in readings.items() if targets.include(reading.metadata)][:KEPT_DEVICES]
    kept = {name: readings[name] for name in (*wanted, favourite) if name in readings}
    stacks = {below for name in kept for below in stack.below(name, snapshot.metadata)}
    return snapshot._replace(
        readings=kept,
        metadata={name: snapshot.metadata[name] for name in stacks if name in snapshot.metadata},
        problems=tuple(
            problem for rank, problem in enumerate(snapshot.problems) if rank < KEPT_DEVICES or problem.device in stacks
        ),
        pending=snapshot.pending[:KEPT_DEVICES],
        left_out=len([reading for reading in whole if reading.name not in kept]),
    )
