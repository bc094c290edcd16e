"""The two forms of input: samples (raw counters at one instant) and intervals (the differences between two samples).

The kernel, recordings and the demo provide samples. iostat and sar logs contain only rounded rates, so they enter the
pipeline one stage later, as intervals. Any field that a source lacks is None.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Optional, Union

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.events import Event

SECTOR_BYTES = 512  # diskstats sectors are 512 bytes on every device
NOTHING: Mapping[str, Any] = MappingProxyType({})

Records = Mapping[str, Any]  # the collectors' records, by `RecordKey.key`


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
    in_flight: Optional[int] = None  # a gauge (a current value), so it is never subtracted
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
    """How one direction's latency varied between the short windows of an interval."""

    # (requests, total latency in ms, windows) for each group of windows with a similar mean latency. Each request that
    # a burst delayed counts as one window.
    groups: tuple[tuple[int, int, int], ...]
    variation: Optional[float]  # standard deviation / mean of the latency of requests outside bursts
    steady: bool  # requests were completing or stalled for most of the interval, with few idle gaps


class Spreads(NamedTuple):
    read: Optional[Spread] = None
    write: Optional[Spread] = None


class Traced(NamedTuple):
    """Latency histograms of the requests that one device completed, from the trace."""

    read: Histogram = Histogram()
    write: Histogram = Histogram()
    flush: Histogram = Histogram()
    sync: Histogram = Histogram()  # fsync and fdatasync calls on the device's filesystems, not block requests


class Sample(NamedTuple):
    """The raw counters of all devices at one instant, and the events and records collected with them."""

    monotonic_s: float
    wall_s: float
    counters: Mapping[str, Counters]
    system: SystemCounters = SystemCounters()
    events: tuple[Event, ...] = ()
    # `spreads` and `traced` cover the time since the previous sample.
    spreads: Mapping[str, Spreads] = NOTHING
    traced: Mapping[str, Traced] = NOTHING
    records: Records = NOTHING


class Delta(NamedTuple):
    """One device's counter differences over one interval."""

    requests: float  # reads, writes and discards
    total_latency_ms: Optional[float]  # the sum of the latencies of `requests`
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
    # Mean read and write sizes as printed in a log. They are more precise than sizes derived from its rounded rates.
    stated_sizes: Optional[tuple[Optional[float], Optional[float]]] = None
    flushes_below: float = 0  # flushes on the disks below: partitions, dm and md wait for them but do not count them
    is_sum_of_paths: bool = False

    @property
    def has_completions(self) -> bool:
        return bool(self.requests or self.flushes)

    @property
    def is_stuck(self) -> bool:
        """Return True if requests were in flight at both ends of the interval and none completed during it."""
        return bool(self.in_flight and self.was_in_flight) and not self.has_completions


class Interval(NamedTuple):
    """The deltas of all devices between two samples, or from one report in a log."""

    wall_s: Optional[float]
    elapsed_s: float
    deltas: Mapping[str, Optional[Delta]]  # None: the device's counters were reset
    system: SystemLoad = SystemLoad()
    events: tuple[Event, ...] = ()
    spreads: Mapping[str, Spreads] = NOTHING
    traced: Mapping[str, Traced] = NOTHING
    records: Records = NOTHING
    since_boot: Mapping[str, Delta] = NOTHING  # totals since boot, only for devices that have just appeared
    is_report: bool = False  # comes from an iostat or sar report, which may be the only one in the input
    timed: bool = True  # False: the log has no timestamps, and elapsed_s is assumed to be 1 s


Tick = Union[Sample, Interval]
