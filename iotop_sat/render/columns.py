"""The one table of figures. It drives the screen, plain text, JSON, help and the reference."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from iotop_sat.base import units
from iotop_sat.base.units import count, latency, multiple, size
from iotop_sat.judge.reading import DirectionReading, Reading, State
from iotop_sat.measure.tail import Tail
from iotop_sat.render.device_reason import reason

ANY_WIDTH = 10_000


def tail_text(tail: Tail | None) -> str:
    return units.UNKNOWN if tail is None else "~" * (not tail.measured) + latency(tail.p95_ms)


class _SideRow:
    def __init__(self, reading: Reading, side: DirectionReading) -> None:
        self.side = side
        self.baseline_ms = side.baseline.await_ms if side.baseline else None
        self.source = side.baseline.source if side.baseline else None
        self.tail = reading.tail(side)
        self.p95_ms = self.tail.p95_ms if self.tail else None
        self.range_ms = self.tail.range_ms if self.tail else None


class Row:
    """A reading, with what the columns need worked out once. Their paths start here."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.read, self.write = _SideRow(reading, reading.read), _SideRow(reading, reading.write)
        self.mixed = _SideRow(reading, reading.mixed or DirectionReading("mixed"))

    @property
    def main(self) -> _SideRow:
        found: _SideRow = getattr(self, self.reading.main_direction.direction)
        return found

    @property
    def reason(self) -> str:
        return reason(self.reading)

    @property
    def p95_source(self) -> str | None:
        tail = self.read.tail or self.write.tail or self.mixed.tail
        return None if tail is None else "measured" if tail.measured else "estimated"


def _queue_text(reading: Reading) -> str:
    """A stall books no queue, so its backlog is shown instead."""
    stuck = reading.state is State.STALLED and reading.in_flight
    return f"{count(reading.in_flight)} stuck" if stuck else units.queue(reading.queue)


class Column(NamedTuple):
    key: str | None  # in JSON
    path: str
    meaning: str
    title: str | None = None  # on the screen and in plain text
    unit: Callable[[Any], str] = str
    from_width: int = 0  # the screen has it on terminals at least this wide
    until_width: int = ANY_WIDTH
    least_width: int = 6
    shown_path: str | None = None  # what `unit` is given, where that is more than the value
    trend: str | None = None  # the series drawn beside it when there is room

    @property
    def width(self) -> int:
        return max(self.least_width, len(self.title or ""))

    def cell(self, row: Row) -> str:
        return self.unit(attrgetter(self.shown_path or self.path)(row)).rjust(self.width)


# One for each direction: {p} is the key's prefix, {d} the row's attribute, and {what} its requests.
_IOPS = Column("{p}iops", "{d}.side.iops", "{what} completed per second", "{r}/s", count, 96)
_BYTES = Column("{p}bytes_s", "{d}.side.bytes_s", "bytes per second of {what}", "{r}B/s", size, 118)
_SIZE = Column("{p}size_bytes", "{d}.side.size_bytes", "mean size of {what}", "{p}size", size, 180)
_AWAIT = Column("{p}await_ms", "{d}.side.await_ms", "mean wait of {what}, queueing included", "{p}await", latency)
_BASE = Column("{p}baseline_ms", "{d}.baseline_ms", "the low-load await in use for {what}", "{p}base", latency, 226)
_SOURCE = Column("{p}baseline_source", "{d}.source", "captured, probed, learned or since-boot")
_SAT = Column("{p}saturation", "{d}.side.saturation", "await of {what} over their baseline", "{p}sat", multiple, 108)
_P95 = Column("{p}p95_ms", "{d}.p95_ms", "p95 of single {what} over the last 10 s", "{p}p95", tail_text, 196)
_RANGE = Column("{p}p95_range_ms", "{d}.range_ms", "[low, high] around an estimated p95")

_READS = {"p": "r_", "r": "r", "d": "read", "what": "reads"}
_WRITES = {"p": "w_", "r": "w", "d": "write", "what": "writes"}
_MIXED = {"p": "", "r": "io", "d": "mixed", "what": "reads and writes together"}


def _of(column: Column, words: dict[str, str]) -> Column:
    filled = Column._make(field.format(**words) if isinstance(field, str) else field for field in column)
    return filled._replace(shown_path=f"{words['d']}.tail") if column is _P95 else filled


def _both(*columns: Column) -> list[Column]:
    return [_of(column, words) for column in columns for words in (_READS, _WRITES)]


_UTIL = "share of the time with any request outstanding; 100% is not saturation"
_QUEUE = "mean number of requests outstanding (iostat's aqu-sz)"
_MAIN_SAT = "await over baseline, for the worse of reads and writes"
_MAIN_P95 = "p95 of single requests on that side over 10 s; ~ marks an estimate"

COLUMNS = (
    Column("name", "reading.name", "the kernel's name"),
    Column("label", "reading.facts.label", "its LVM or LUKS name"),
    Column("mounts", "reading.facts.mounts", "mount points on it, or on anything built on it"),
    Column("state", "reading.state.word", "one of the states"),
    Column("reason", "reason", "one sentence of evidence"),
    *_both(_IOPS, _BYTES, _SIZE),
    Column("util_pct", "reading.util_pct", _UTIL, "util", units.percent, least_width=4, trend="util_pct"),
    Column("queue", "reading.queue", _QUEUE, "avgqu-sz", _queue_text, 0, ANY_WIDTH, 9, "reading", trend="queue"),
    Column("in_flight", "reading.in_flight", "requests outstanding at the end of the interval", "flight", count, 242),
    _of(_AWAIT, _READS)._replace(trend="read_await_ms"),
    _of(_AWAIT, _WRITES)._replace(trend="write_await_ms"),
    Column("f_await_ms", "reading.flush_await_ms", "mean wait of cache flushes", "f_await", latency, 210),
    Column("d_await_ms", "reading.discard_await_ms", "mean wait of discards", "d_await", latency, 250),
    *_both(_BASE, _SOURCE, _SAT),
    Column(None, "main.side.saturation", _MAIN_SAT, "sat", multiple, until_width=_SAT.from_width, least_width=5),
    *_both(_P95, _RANGE),
    Column(None, "main.tail", _MAIN_P95, "p95", tail_text, until_width=_P95.from_width),
    Column("p95_source", "p95_source", "estimated or measured"),
    Column("headroom_pct", "reading.headroom_pct", "what is left of the capacity that a sweep found"),
)

# For logs that have one await for both directions.
_COMBINED = (_IOPS, _AWAIT, _BASE, _SOURCE, _SAT, _P95, _RANGE)
MIXED_COLUMNS = tuple(_of(column, _MIXED) for column in _COMBINED)


def for_combined_await(columns: list[Column]) -> list[Column]:
    """The same table, with one column in place of each pair that such a log cannot fill."""
    replaced = {_of(column, _READS).key: _of(column, _MIXED) for column in _COMBINED}
    dropped = {_of(column, _WRITES).key for column in _COMBINED}
    kept = (column for column in columns if column.key not in dropped)
    return [replaced.get(column.key, column)._replace(trend=column.trend) for column in kept]
