"""The series behind the sparklines, kept compactly."""

from __future__ import annotations

import dataclasses
import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import Finding, State

BEFORE, CALM, UNSURE, ALARM, STUCK = -1.0, 0.0, 1.0, 2.0, 3.0  # the first is from sysstat's archive, and not judged
TRIM_EVERY = 30  # ticks; dropping the oldest points moves all the rest, so it is done in batches


class Moments(NamedTuple):
    """When each tick ended. A wall time is NaN where it is unknown."""

    clocks_s: Sequence[float]
    walls_s: Sequence[float]


@dataclasses.dataclass(frozen=True, eq=False)
class HeatColumn:
    """It is equal only to itself, which makes it a cheap key for how it is drawn."""

    waits: Histogram


NO_HEAT = HeatColumn(Histogram())


class Trend(NamedTuple):
    """A value for each tick; NaN where it is unknown."""

    util_pct: list[float]
    queue_depth: list[float]  # in a stall, what is stuck
    read_await_ms: list[float]  # or the one await of a log that has no other
    write_await_ms: list[float]
    iops: list[float]
    write_iops: list[float]
    bytes_per_s: list[float]
    alarm: list[float]  # CALM, UNSURE, ALARM or STUCK

    @classmethod
    def absent(cls, ticks: int) -> Trend:
        return _unpacked(_ABSENT * ticks)

    @property
    def unwatched(self) -> int:
        """The points from before the device was first seen."""
        return next((index for index, value in enumerate(self.alarm) if not math.isnan(value)), len(self.alarm))


_MOST = 1e30  # a 32-bit float would make infinity of much more
_SERIES = len(Trend._fields)
_ABSENT = array("f", [math.nan] * _SERIES)
_IDLE = array("f", [0, 0, math.nan, math.nan, 0, 0, 0, CALM])


def _unpacked(values: array[float]) -> Trend:
    return Trend(*(values[index::_SERIES].tolist() for index in range(_SERIES)))


def _figures(reading: Reading) -> tuple[float | None, ...]:
    alarm = ALARM if reading.state.is_alarm else CALM if reading.state is State.OK else UNSURE
    return (
        reading.util_pct,
        (reading.in_flight or reading.queue_depth) if reading.finding is Finding.STALL else reading.depth,
        (reading.mixed or reading.read).await_ms,
        reading.write.await_ms,
        reading.iops,
        reading.write.iops,
        reading.known_bytes_per_s,
        STUCK if reading.has_stuck_requests else alarm,
    )


class TrendPoints:
    """One device's series, interleaved, for the History. Idle ticks at either end take no room."""

    __slots__ = ("_first_seen", "_first_stored", "_values")

    def __init__(self, tick: int) -> None:
        self._first_seen = self._first_stored = tick
        self._values = array("f")

    def add(self, tick: int, reading: Reading, most_ticks: int | None) -> None:
        values = self._values
        idle_ticks = tick - self._first_stored - len(values) // _SERIES
        if most_ticks is not None and idle_ticks >= most_ticks:
            del values[:]
            self._first_seen, self._first_stored = tick - most_ticks, tick
        elif idle_ticks and values:
            values.extend(_IDLE * idle_ticks)
        elif idle_ticks:
            self._first_stored = tick
        values.fromlist([math.nan if each is None else _MOST if each > _MOST else each for each in _figures(reading)])
        if most_ticks is not None and len(values) > (most_ticks + TRIM_EVERY) * _SERIES:
            excess = len(values) // _SERIES - most_ticks
            del values[: excess * _SERIES]
            self._first_seen = self._first_stored = self._first_stored + excess

    def between(self, start: int, end: int) -> Trend:
        def ticks(low: int, high: int) -> int:
            return max(0, min(high, end) - max(low, start))

        first = self._first_stored
        stored = self._values[max(0, start - first) * _SERIES : max(0, end - first) * _SERIES]
        before = _ABSENT * ticks(start, self._first_seen) + _IDLE * ticks(self._first_seen, first)
        return _unpacked(before + stored + _IDLE * ticks(first + len(self._values) // _SERIES, end))
