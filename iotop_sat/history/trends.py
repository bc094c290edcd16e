"""Compact storage for the time series that charts and sparklines show."""

from __future__ import annotations

import dataclasses
import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.base.histogram import Histogram
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import Finding, State

# The values of `Trend.alarm`. ARCHIVED marks a point from sysstat's archive, which the rules have not evaluated, and
# HIDDEN a point whose state the demo is asking about.
HIDDEN, ARCHIVED, HEALTHY, QUEUEING, UNSURE, ABOUT_TO_ALERT, ALERTING, STUCK = map(float, range(-2, 6))
TRIM_EVERY_TICKS = 30  # dropping the oldest points moves all the others in memory, so it is done in batches


class TickTimes(NamedTuple):
    """The time at which each tick ended. An unknown wall time is NaN."""

    clocks_s: Sequence[float]
    walls_s: Sequence[float]


@dataclasses.dataclass(frozen=True, eq=False)
class HeatColumn:
    """One column of a heat map. It is compared by identity, which makes it a cheap cache key when drawing."""

    waits: Histogram


NO_HEAT = HeatColumn(Histogram())


class Trend(NamedTuple):
    """One device's chart series, with one value per tick. An unknown value is NaN."""

    util_pct: list[float]
    queue_depth: list[float]  # during a stall, the number of stuck requests
    read_await_ms: list[float]  # or the combined latency, for logs that do not separate reads and writes
    write_await_ms: list[float]
    iops: list[float]
    write_iops: list[float]
    bytes_per_s: list[float]
    alarm: list[float]  # the device's state, from HIDDEN to STUCK

    @classmethod
    def absent(cls, ticks: int) -> Trend:
        return _deinterleave(_ABSENT * ticks)

    @property
    def unwatched(self) -> int:
        """Return the number of leading points from before the device was first seen."""
        return next((index for index, value in enumerate(self.alarm) if not math.isnan(value)), len(self.alarm))


_MAX_VALUE = 1e30  # values are capped here, because much larger ones become infinity as 32-bit floats
_SERIES_COUNT = len(Trend._fields)
_ABSENT = array("f", [math.nan] * _SERIES_COUNT)
_IDLE = array("f", [0, 0, math.nan, math.nan, 0, 0, 0, HEALTHY])


def _deinterleave(values: array[float]) -> Trend:
    return Trend(*(values[index::_SERIES_COUNT].tolist() for index in range(_SERIES_COUNT)))


def _alarm(reading: Reading) -> float:
    if reading.state.is_alarm:
        return STUCK if reading.has_stuck_requests else ALERTING
    if reading.has_pending_alert:
        return ABOUT_TO_ALERT
    return {State.OK: HEALTHY, State.BUSY: QUEUEING}.get(reading.state, UNSURE)


def _point_values(reading: Reading) -> tuple[float | None, ...]:
    return (
        reading.util_pct,
        (reading.in_flight or reading.queue_depth) if reading.finding is Finding.STALL else reading.depth,
        (reading.mixed or reading.read).await_ms,
        reading.write.await_ms,
        reading.iops,
        reading.write.iops,
        reading.known_bytes_per_s,
        _alarm(reading),
    )


class TrendPoints:
    """One device's series, interleaved in a single array. Idle ticks at either end use no memory."""

    __slots__ = ("_first_seen", "_first_stored", "_values")

    def __init__(self, tick: int) -> None:
        self._first_seen = self._first_stored = tick
        self._values = array("f")

    def add(self, tick: int, reading: Reading, max_ticks: int | None) -> None:
        values = self._values
        idle_ticks = tick - self._first_stored - len(values) // _SERIES_COUNT
        if max_ticks is not None and idle_ticks >= max_ticks:
            del values[:]
            self._first_seen, self._first_stored = tick - max_ticks, tick
        elif idle_ticks and values:
            values.extend(_IDLE * idle_ticks)
        elif idle_ticks:
            self._first_stored = tick
        values.fromlist(
            [math.nan if each is None else _MAX_VALUE if each > _MAX_VALUE else each for each in _point_values(reading)]
        )
        if max_ticks is not None and len(values) > (max_ticks + TRIM_EVERY_TICKS) * _SERIES_COUNT:
            excess = len(values) // _SERIES_COUNT - max_ticks
            del values[: excess * _SERIES_COUNT]
            self._first_seen = self._first_stored = self._first_stored + excess

    def between(self, start: int, end: int) -> Trend:
        """Return the points for start <= tick < end."""

        def ticks(low: int, high: int) -> int:
            return max(0, min(high, end) - max(low, start))

        first = self._first_stored
        stored = self._values[max(0, start - first) * _SERIES_COUNT : max(0, end - first) * _SERIES_COUNT]
        before = _ABSENT * ticks(start, self._first_seen) + _IDLE * ticks(self._first_seen, first)
        return _deinterleave(before + stored + _IDLE * ticks(first + len(self._values) // _SERIES_COUNT, end))
