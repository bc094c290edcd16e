"""Past snapshots and the series behind the sparklines, in bounded memory.

One thread adds and any other reads.
"""

from __future__ import annotations

import heapq
import math
import os
import pickle
import threading
import zlib
from array import array
from collections import deque
from collections.abc import Callable
from typing import IO, NamedTuple

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.judge.reading import Reading, State
from iotop_sat.judge.snapshot import Entry, Snapshot, concern
from iotop_sat.measure import stack

KEPT_S = 3600
MAX_TICKS = 36_000
KEPT_DEVICES = 12  # in each past snapshot, worst first
KEPT_ENTRIES = 500
CHUNK = 30  # snapshots compressed together
TREND_BUDGET = 250_000  # points, shared between the devices
MIN_TREND = 120
HEAT_TICKS = 600


class Trend(NamedTuple):
    """A value for each tick; NaN where it is unknown."""

    util_pct: list[float]
    queue: list[float]
    read_await_ms: list[float]
    write_await_ms: list[float]
    state: list[float]

    @property
    def unwatched(self) -> int:
        """The points from before the device was first seen."""
        return next((index for index, state in enumerate(self.state) if state == state), len(self.state))


_SERIES = len(Trend._fields)
_ABSENT = array("f", [math.nan] * _SERIES)
_IDLE = array("f", [0, 0, math.nan, math.nan, State.IDLE])


class _Points:
    """One device's series, interleaved. Idle ticks at the end take no room."""

    __slots__ = ("born", "first", "values")

    def __init__(self, tick: int) -> None:
        self.born = self.first = tick
        self.values = array("f")

    def add(self, tick: int, reading: Reading, most: int | None) -> None:
        values, nan = self.values, math.nan
        missed = tick - self.first - len(values) // _SERIES
        if most is not None and missed >= most:
            del values[:]
            self.born, self.first = tick - most, tick
        elif missed and values:
            values.extend(_IDLE * missed)
        elif missed:
            self.first = tick
        queue, util_pct = reading.queue, reading.util_pct
        read_ms, write_ms = (reading.mixed or reading.read).await_ms, reading.write.await_ms
        values.fromlist(
            [
                nan if util_pct is None else util_pct,
                nan if queue is None else queue,
                nan if read_ms is None else read_ms,
                nan if write_ms is None else write_ms,
                reading.state,
            ]
        )
        if most is not None and len(values) > (most + CHUNK) * _SERIES:
            excess = len(values) // _SERIES - most
            del values[: excess * _SERIES]
            self.born = self.first = self.first + excess

    def between(self, start: int, end: int) -> array[float]:
        def ticks(low: int, high: int) -> int:
            return max(0, min(high, end) - max(low, start))

        stored_end = self.first + len(self.values) // _SERIES
        stored = self.values[max(0, start - self.first) * _SERIES : max(0, end - self.first) * _SERIES]
        before = _ABSENT * ticks(start, self.born) + _IDLE * ticks(self.born, self.first)
        return before + stored + _IDLE * ticks(stored_end, end)


class History:
    """The last hour. Given a `spool` file, it keeps everything instead, and holds little in memory."""

    def __init__(self, spool: IO[bytes] | None = None) -> None:
        self.latest: Snapshot | None = None
        self.first_tick = 0
        self.favourite = ""  # a device to keep, however quiet it is
        self.named: Callable[[DeviceFacts], bool] | None = None  # and so are these
        self._spool = spool
        self._first_clock_s = 0.0
        self._lock = threading.Lock()
        self._chunks: deque[tuple[float, bytes | tuple[int, int]]] = deque()
        self._open: list[Snapshot] = []
        self._unpacked: tuple[int, list[Snapshot]] = (-1, [])
        self._points: dict[str, _Points] = {}
        self._heat: tuple[str, dict[int, Histogram]] = ("", {})
        self._entries: deque[Entry] = deque(maxlen=None if spool else KEPT_ENTRIES)

    def add(self, snapshot: Snapshot) -> None:
        active = [reading for reading in snapshot.readings.values() if reading.state]  # idle is 0
        with self._lock:
            self._add_points(snapshot, active)
            self._entries.extend(snapshot.entries)
            self._open.append(snapshot if self._spool else self._trimmed(snapshot, active))
            if len(self._open) == CHUNK:
                self._close_chunk(snapshot.clock_s)
            self._first_clock_s = self._first_clock_s or snapshot.clock_s
            self.latest = snapshot

    @property
    def usual_interval_s(self) -> float:
        latest = self.latest
        # The screen's first interval is a short one, so it is left out.
        return round((latest.clock_s - self._first_clock_s) / latest.tick, 2) if latest and latest.tick else 1.0

    def at(self, tick: int) -> Snapshot | None:
        """The snapshot at a tick, or the nearest one that is kept."""
        with self._lock:
            if self.latest is None or tick >= self.latest.tick:
                return self.latest
            index, offset = divmod(max(0, tick - self.first_tick), CHUNK)
            if index == len(self._chunks):
                return self._open[offset]
            start = self.first_tick + index * CHUNK
            if self._unpacked[0] != start:
                self._unpacked = (start, pickle.loads(zlib.decompress(self._packed(index))))
            return self._unpacked[1][offset]

    def trend(self, name: str, end_tick: int, ticks: int) -> Trend:
        """The `ticks` points up to and including `end_tick`."""
        with self._lock:
            points = self._points.get(name)
            values = points.between(end_tick + 1 - ticks, end_tick + 1) if points else _ABSENT * ticks
        return Trend(*(values[index::_SERIES].tolist() for index in range(_SERIES)))

    def traced(self, name: str, end_tick: int, ticks: int) -> list[Histogram]:
        """The waits of a device's reads and writes at each tick, as far back as a heat map needs."""
        known = self._heat[1] if self._heat[0] == name else {}
        wanted = range(max(self.first_tick, end_tick + 1 - min(ticks, HEAT_TICKS)), end_tick + 1)
        known = {tick: known[tick] if tick in known else self._traced_at(name, tick) for tick in wanted}
        self._heat = (name, known)
        return [Histogram()] * (ticks - len(known)) + list(known.values())

    def _traced_at(self, name: str, tick: int) -> Histogram:
        snapshot = self.at(tick)
        reading = snapshot.readings.get(name) if snapshot else None
        return Histogram.merged(reading.measured.latest[:2]) if reading and reading.measured else Histogram()

    def entries(self, until_tick: float = math.inf) -> list[Entry]:
        with self._lock:
            return [entry for entry in self._entries if entry.tick <= until_tick]

    def _add_points(self, snapshot: Snapshot, active: list[Reading]) -> None:
        points, tick = self._points, snapshot.tick
        most = None
        if self._spool is None:
            hour = min(MAX_TICKS, math.ceil(KEPT_S / min(1.0, snapshot.interval_s or 1)))
            most = max(MIN_TREND, min(hour, TREND_BUDGET // max(1, len(active))))
            if tick % CHUNK == 0:
                for name in points.keys() - snapshot.readings.keys():
                    del points[name]
        if not points.keys() >= snapshot.readings.keys():
            points.update((name, _Points(tick)) for name in snapshot.readings.keys() - points.keys())
        for reading in active:
            points[reading.name].add(tick, reading, most)

    def _trimmed(self, snapshot: Snapshot, active: list[Reading]) -> Snapshot:
        readings = snapshot.readings
        if len(readings) <= KEPT_DEVICES:
            return snapshot
        whole = [reading for reading in active if reading.facts.kind != "partition"]
        chosen = {reading.name: reading for reading in heapq.nsmallest(KEPT_DEVICES, whole, key=concern)}
        wanted = [name for name, reading in readings.items() if self.named(reading.facts)] if self.named else []
        chosen.update((name, readings[name]) for name in (*wanted[:KEPT_DEVICES], self.favourite) if name in readings)
        left_out = len(whole) - sum(bool(each.state) and each.facts.kind != "partition" for each in chosen.values())
        facts = {
            below: snapshot.facts[below]
            for name in chosen
            for below in stack.below(name, snapshot.facts)
            if below in snapshot.facts
        }
        return snapshot._replace(readings=chosen, facts=facts, left_out=left_out)

    def _close_chunk(self, clock_s: float) -> None:
        packed = zlib.compress(pickle.dumps(self._open, pickle.HIGHEST_PROTOCOL), 1)
        self._open = []
        if self._spool:
            offset = self._spool.tell()
            self._spool.write(packed)
            self._spool.flush()
            self._chunks.append((clock_s, (offset, len(packed))))
            return
        self._chunks.append((clock_s, packed))
        too_many = len(self._chunks) * CHUNK > MAX_TICKS
        if too_many or (len(self._chunks) * CHUNK > KEPT_S and self._chunks[0][0] < clock_s - KEPT_S):
            self._chunks.popleft()
            self.first_tick += CHUNK

    def _packed(self, index: int) -> bytes:
        _, chunk = self._chunks[index]
        if isinstance(chunk, bytes):
            return chunk
        assert self._spool is not None
        return os.pread(self._spool.fileno(), chunk[1], chunk[0])
