"""The series behind the sparklines, kept compactly."""

from __future__ import annotations

import math
from array import array
from typing import NamedTuple

from iotop_sat.judge.reading import Reading

CALM, ALARM = 0.0, 1.0
TRIM_EVERY = 30  # ticks; dropping the oldest points moves all the rest, so it is done in batches


class Trend(NamedTuple):
    """A value for each tick; NaN where it is unknown."""

    util_pct: list[float]
    queue: list[float]
    read_await_ms: list[float]
    write_await_ms: list[float]
    alarm: list[float]  # CALM or ALARM

    @classmethod
    def absent(cls, ticks: int) -> Trend:
        return _unpacked(_ABSENT * ticks)

    @property
    def unwatched(self) -> int:
        """The points from before the device was first seen."""
        return next((index for index, value in enumerate(self.alarm) if not math.isnan(value)), len(self.alarm))


_SERIES = len(Trend._fields)
_ABSENT = array("f", [math.nan] * _SERIES)
_IDLE = array("f", [0, 0, math.nan, math.nan, CALM])


def _unpacked(values: array[float]) -> Trend:
    return Trend(*(values[index::_SERIES].tolist() for index in range(_SERIES)))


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
        figures = (reading.util_pct, reading.queue, (reading.mixed or reading.read).await_ms, reading.write.await_ms)
        values.fromlist([math.nan if figure is None else figure for figure in figures])
        values.append(ALARM if reading.state.is_alarm else CALM)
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
