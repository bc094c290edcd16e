"""Defines the per-device columns. The screen's table, plain text, JSON, help and the reference all use this list."""

from __future__ import annotations

import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from iotop_sat.base import units
from iotop_sat.data.baselines import Direction
from iotop_sat.judge.reading import Reading
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.tail import Tail
from iotop_sat.render.device_reason import reason

ANY_WIDTH = 10_000
_NOT_MIXED = DirectionReading("mixed")
_getter = functools.cache(attrgetter)


def tail_text(tail: Tail | None) -> str:
    if tail is None:
        return units.UNKNOWN
    return units.latency(tail.p95_ms) if tail.measured else f"~{units.latency(tail.p95_ms)}"


class _DirectionRow:
    def __init__(self, reading: Reading, figures: DirectionReading) -> None:
        self.figures = figures
        self.baseline_ms = figures.baseline.await_ms if figures.baseline else None
        self.source = figures.baseline.source if figures.baseline else None
        self.tail = None if figures is _NOT_MIXED else reading.tail(figures)
        self.p95_ms = self.tail.p95_ms if self.tail else None
        self.range_ms = self.tail.range_ms if self.tail else None


class TableRow:
    """A reading plus the derived values that the columns need, computed once. Each `Column.path` starts here."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.read = _DirectionRow(reading, reading.read)
        self.write = _DirectionRow(reading, reading.write)
        self.mixed = _DirectionRow(reading, reading.mixed or _NOT_MIXED)

    @property
    def most_saturated(self) -> _DirectionRow:
        return max(self.read, self.write, self.mixed, key=lambda each: each.figures.saturation or 0)

    @property
    def slowest_tail(self) -> _DirectionRow:
        return max(self.read, self.write, self.mixed, key=lambda each: each.p95_ms or 0)

    @property
    def size_bytes(self) -> float | None:
        iops, bytes_per_s = self.reading.iops, self.reading.known_bytes_per_s
        return bytes_per_s / iops if iops and bytes_per_s is not None else None

    @property
    def reason(self) -> str:
        return reason(self.reading)

    @property
    def p95_source(self) -> str | None:
        tail = self.read.tail or self.write.tail or self.mixed.tail
        if tail is None:
            return None
        return "measured" if tail.measured else "estimated"


def _queue_text(reading: Reading) -> str:
    """Format the queue depth. The kernel accounts none during a stall, so show the number of stuck requests then."""
    stuck = reading.has_stuck_requests and reading.in_flight
    return f"{units.count(reading.in_flight)} stuck" if stuck else units.queue_depth(reading.queue_depth)


class Column(NamedTuple):
    key: str | None  # the key in JSON output; None if the column is not in JSON
    path: str  # dotted attribute path of the value, starting from a `TableRow`
    meaning: str
    title: str | None = None  # the title on the screen and in plain text; None if only in JSON
    unit: Callable[[Any], str] = str
    from_width: int = 0  # the screen shows the column on terminals at least this wide
    until_width: int = ANY_WIDTH
    min_width: int = 6
    shown_path: str | None = None  # path of the object to pass to `unit`, if the value alone is not enough
    trend: str | None = None  # the `Trend` series to draw beside the column, if the width allows

    @property
    def width(self) -> int:
        return max(self.min_width, len(self.title or ""))

    def is_shown_at(self, width: int) -> bool:
        return self.title is not None and self.from_width <= width < self.until_width

    def value(self, row: TableRow) -> Any:
        return _getter(self.path)(row)

    def cell(self, row: TableRow) -> str:
        return self.unit(_getter(self.shown_path or self.path)(row)).rjust(self.width)


class _DirectionColumns:
    """The set of columns for one direction: reads, writes, or both together."""

    def __init__(self, direction: Direction, prefix: str, letter: str, requests: str) -> None:
        """Build the columns. For reads, `prefix` is "r_" (r_await), `letter` is "r" (r/s), `requests` is "reads"."""
        self.iops = Column(
            key=f"{prefix}iops",
            path=f"{direction}.figures.iops",
            meaning=f"{requests} completed per second",
            title=f"{letter}/s",
            unit=units.count,
            from_width=112,
        )
        self.bytes_per_s = Column(
            key=f"{prefix}bytes_s",
            path=f"{direction}.figures.bytes_per_s",
            meaning=f"bytes per second of {requests}",
            title=f"{letter}B/s",
            unit=units.size,
            from_width=130,
        )
        self.size = Column(
            key=f"{prefix}size_bytes",
            path=f"{direction}.figures.size_bytes",
            meaning=f"mean size of {requests}",
            title=f"{prefix}size",
            unit=units.size,
            from_width=180,
        )
        self.latency = Column(
            key=f"{prefix}await_ms",
            path=f"{direction}.figures.await_ms",
            meaning=f"mean latency of {requests}, including time in the queue",
            title=f"{prefix}await",
            unit=units.latency,
            trend="write_await_ms" if direction == "write" else "read_await_ms",
        )
        self.baseline = Column(
            key=f"{prefix}baseline_ms",
            path=f"{direction}.baseline_ms",
            meaning=f"baseline for {requests}: their normal latency at low load",
            title=f"{prefix}base",
            unit=units.latency,
            from_width=226,
        )
        self.source = Column(
            f"{prefix}baseline_source", f"{direction}.source", "captured, probed, learned or since-boot"
        )
        self.saturation = Column(
            key=f"{prefix}saturation",
            path=f"{direction}.figures.saturation",
            meaning=f"latency of {requests} divided by their baseline",
            title=f"{prefix}sat",
            unit=units.multiple,
            from_width=142,
        )
        self.p95 = Column(
            key=f"{prefix}p95_ms",
            path=f"{direction}.p95_ms",
            meaning=f"p95 latency of individual {requests} over the last 10 s",
            title=f"{prefix}p95",
            unit=tail_text,
            from_width=196,
            shown_path=f"{direction}.tail",
        )
        self.p95_range = Column(
            f"{prefix}p95_range_ms", f"{direction}.range_ms", "likely range of an estimated p95, as [low, high]"
        )

    @property
    def needing_own_await(self) -> tuple[Column, ...]:
        """Return the columns that cannot be filled from a log with one await for both directions."""
        return self.iops, self.latency, self.baseline, self.source, self.saturation, self.p95, self.p95_range


_READS = _DirectionColumns("read", prefix="r_", letter="r", requests="reads")
_WRITES = _DirectionColumns("write", prefix="w_", letter="w", requests="writes")
_MIXED = _DirectionColumns("mixed", prefix="", letter="io", requests="reads and writes together")

COLUMNS = (
    Column("name", "reading.name", "the device's kernel name"),
    Column("label", "reading.metadata.label", "the device's LVM or LUKS name"),
    Column("mounts", "reading.metadata.mounts", "mount points on the device, or on anything built on it"),
    Column("state", "reading.state.word", "the device's state"),
    Column("reason", "reason", "one sentence that explains the state"),
    Column(
        key=None,
        path="reading.iops",
        meaning="requests completed per second",
        title="IOPS",
        unit=units.count,
        until_width=_READS.iops.from_width,
        min_width=5,
    ),
    *(_READS.iops, _WRITES.iops),
    Column(
        key=None,
        path="reading.known_bytes_per_s",
        meaning="bytes per second, read and written",
        title="B/s",
        unit=units.size,
        from_width=92,
        until_width=_READS.bytes_per_s.from_width,
        min_width=5,
    ),
    *(_READS.bytes_per_s, _WRITES.bytes_per_s, _READS.size, _WRITES.size),
    Column(
        key="util_pct",
        path="reading.util_pct",
        meaning="share of the time with any request in flight (100% does not mean saturated)",
        title="util",
        unit=units.percent,
        min_width=4,
        trend="util_pct",
    ),
    Column(
        key="queue",
        path="reading.queue_depth",
        meaning="queue depth: mean number of requests in flight (iostat's aqu-sz)",
        title="avgqu-sz",
        unit=_queue_text,
        min_width=9,
        shown_path="reading",
        trend="queue_depth",
    ),
    Column(
        key="in_flight",
        path="reading.in_flight",
        meaning="requests in flight at the end of the interval",
        title="flight",
        unit=units.count,
        from_width=242,
    ),
    *(_READS.latency, _WRITES.latency),
    Column(
        key="f_await_ms",
        path="reading.flush_await_ms",
        meaning="mean latency of cache flushes",
        title="f_await",
        unit=units.latency,
        from_width=210,
    ),
    Column(
        key="d_await_ms",
        path="reading.discard_await_ms",
        meaning="mean latency of discards",
        title="d_await",
        unit=units.latency,
        from_width=250,
    ),
    *(_READS.baseline, _WRITES.baseline, _READS.source, _WRITES.source, _READS.saturation, _WRITES.saturation),
    Column(
        key=None,
        path="most_saturated.figures.saturation",
        meaning="latency divided by its baseline, for the worse of reads and writes",
        title="sat",
        unit=units.multiple,
        until_width=_READS.saturation.from_width,
        min_width=5,
    ),
    *(_READS.p95, _WRITES.p95, _READS.p95_range, _WRITES.p95_range),
    Column(
        key=None,
        path="slowest_tail.p95_ms",
        shown_path="slowest_tail.tail",
        meaning="p95 latency over 10 s, for the worse of reads and writes (~ marks an estimate)",
        title="p95",
        unit=tail_text,
        until_width=_READS.p95.from_width,
    ),
    Column("p95_source", "p95_source", "estimated or measured"),
    Column("headroom_pct", "reading.headroom_pct", "unused share of the capacity that a sweep measured"),
)

_BY_TITLE = {column.title: column for column in COLUMNS}
# What users of `iostat -x` look for, made narrow enough for 80 columns.
IOSTAT_COLUMNS = (
    *(_BY_TITLE[title]._replace(min_width=4) for title in ("r/s", "w/s")),
    _BY_TITLE["B/s"],
    Column(None, "size_bytes", "mean size of reads and writes", "size", units.size, min_width=5),
    _BY_TITLE["util"],
    _BY_TITLE["avgqu-sz"]._replace(min_width=8),
    *(_BY_TITLE[title] for title in ("r_await", "w_await", "sat", "p95")),
)

# For logs that have one await for both directions.
MIXED_COLUMNS = _MIXED.needing_own_await


def for_combined_await(columns: list[Column]) -> list[Column]:
    """Return the columns for a log with a combined await: read/write pairs that it cannot fill become one column."""
    replacements = dict(zip(_READS.needing_own_await, MIXED_COLUMNS))
    return [replacements.get(column, column) for column in columns if column not in _WRITES.needing_own_await]
