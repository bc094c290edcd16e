"""The two forms of input: frames of raw counters, and intervals of differences.

The kernel, recordings and the demo give frames. iostat and sar logs hold only rounded rates,
so they enter one stage later, as intervals. Whatever a source lacks is None.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Optional, Union

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.events import Event

SECTOR_BYTES = 512  # diskstats sectors are 512 bytes on every device
NOTHING: Mapping[str, Any] = MappingProxyType({})

Records = Mapping[str, Any]  # what the collectors read, by their keys


class Counters(NamedTuple):
    """One line of /proc/diskstats, in the order of Documentation/admin-guide/iostats.rst."""

    reads: int
    reads_merged: Optional[int]
    read_sectors: int
    read_ms: Optional[int]
    writes: int
    writes_merged: Optional[int]
    write_sectors: int
    write_ms: Optional[int]
    in_flight: Optional[int] = None  # a gauge, never differenced
    busy_ms: Optional[int] = None
    weighted_ms: Optional[int] = None
    discards: Optional[int] = None  # from Linux 4.19
    discards_merged: Optional[int] = None
    discard_sectors: Optional[int] = None
    discard_ms: Optional[int] = None
    flushes: Optional[int] = None  # from Linux 5.5
    flush_ms: Optional[int] = None


class SystemCounters(NamedTuple):
    pressure_us: Optional[int] = None  # time in which some task waited for I/O
    cpu_ticks: Optional[int] = None
    iowait_ticks: Optional[int] = None
    # The rest are gauges.
    blocked_tasks: Optional[int] = None
    dirty_bytes: Optional[int] = None
    writeback_bytes: Optional[int] = None


class SystemLoad(NamedTuple):
    pressure_pct: Optional[float] = None
    iowait_pct: Optional[float] = None
    blocked_tasks: Optional[int] = None
    dirty_bytes: Optional[int] = None
    writeback_bytes: Optional[int] = None


class Spread(NamedTuple):
    """How one direction's waits varied between the short windows of an interval."""

    # (requests, ms, windows) for windows of like mean. Each request that a burst delayed counts as a window.
    groups: tuple[tuple[int, int, int], ...]
    variation: Optional[float]  # an ordinary request's standard deviation over the mean
    steady: bool  # requests completed or were held up throughout, with few idle gaps


class Spreads(NamedTuple):
    read: Optional[Spread] = None
    write: Optional[Spread] = None


class Traced(NamedTuple):
    """The requests that one device completed."""

    read: Histogram = Histogram()
    write: Histogram = Histogram()
    flush: Histogram = Histogram()
    sync: Histogram = Histogram()  # not requests, but calls of fsync and fdatasync on its filesystems


class Sample(NamedTuple):
    monotonic_s: float
    wall_s: float
    counters: Mapping[str, Counters]
    system: SystemCounters = SystemCounters()
    events: tuple[Event, ...] = ()
    # These two cover the time since the frame before.
    spreads: Mapping[str, Spreads] = NOTHING
    traced: Mapping[str, Traced] = NOTHING
    records: Records = NOTHING


class Delta(NamedTuple):
    """What one device did in one interval."""

    requests: float  # reads, writes and discards
    total_latency_ms: Optional[float]  # by those requests
    reads: Optional[float] = None
    read_bytes: Optional[float] = None
    read_ms: Optional[float] = None
    writes: Optional[float] = None
    write_bytes: Optional[float] = None
    write_ms: Optional[float] = None
    discards: Optional[float] = None
    discard_ms: Optional[float] = None
    flushes: Optional[float] = None
    flush_ms: Optional[float] = None
    busy_ms: Optional[float] = None
    weighted_ms: Optional[float] = None
    in_flight: Optional[int] = None
    was_in_flight: Optional[int] = None
    total_bytes: Optional[float] = None
    # Mean read and write sizes as a log states them; its rounded rates would give them less exactly.
    stated_sizes: Optional[tuple[Optional[float], Optional[float]]] = None
    flushes_below: float = 0  # partitions, dm and md wait for flushes, but only their disks book them
    is_sum_of_paths: bool = False

    @property
    def has_completions(self) -> bool:
        return bool(self.requests or self.flushes)

    @property
    def is_stuck(self) -> bool:
        """Requests were outstanding at both ends of the interval, and none completed in it."""
        return bool(self.in_flight and self.was_in_flight) and not self.has_completions


class Interval(NamedTuple):
    wall_s: Optional[float]
    elapsed_s: float
    deltas: Mapping[str, Optional[Delta]]  # None: its counters were reset
    system: SystemLoad = SystemLoad()
    events: tuple[Event, ...] = ()
    spreads: Mapping[str, Spreads] = NOTHING
    traced: Mapping[str, Traced] = NOTHING
    records: Records = NOTHING
    since_boot: Mapping[str, Delta] = NOTHING  # for devices that have just appeared
    is_report: bool = False  # of iostat or sar, which may be all that there is to judge
    timed: bool = True  # False: the log has no stamps, and elapsed_s is a nominal second


Tick = Union[Sample, Interval]
