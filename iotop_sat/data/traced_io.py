"""The I/O that the trace attributed to each program."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

from iotop_sat.base.histogram import Histogram, lower_edge_ms

Operation = Literal["read", "write", "discard", "sync"]


class Stages(NamedTuple):
    """The total time that a set of requests spent in each stage. Await covers the scheduler and device stages."""

    requests: int = 0
    before_ns: int = 0  # time before the kernel allocated a request
    scheduler_ns: int = 0
    device_ns: int = 0

    def plus(self, other: Stages) -> Stages:
        return Stages(*(mine + theirs for mine, theirs in zip(self, other)))


class TracedIo(NamedTuple):
    """One program's requests of one operation (or its fsync calls) for one file on one device, in one interval."""

    device: str  # the partition, if there is one
    operation: Operation
    latencies: Histogram
    moved_bytes: int = 0
    stages: Stages = Stages()
    name: str = ""  # the program's name; empty if unknown
    pid: Optional[int] = None  # None if this record covers several processes with the same name
    parent: Optional[str] = None  # the parent's name, for processes under 1 s old
    unit: Optional[str] = None
    file: Optional[str] = None
    kernel_thread: bool = False
    writeback: bool = False  # the program dirtied the pages, and another task wrote them to disk later
    failed: int = 0  # how many of the requests failed
    container: Optional[str] = None
    thread: Optional[str] = None  # the thread's name without its serial number, if it differs from the program's
    slowest_ns: int = 0  # the longest fsync call; 0 for requests, and in old recordings

    @property
    def slowest_ms(self) -> float:
        """Return the longest latency or, if that was not stored, a lower bound that is within 12.5% of it."""
        top_bucket_ms = lower_edge_ms(self.latencies.buckets[-1][0]) if self.latencies.buckets else 0
        return max(self.slowest_ns / 1e6, top_bucket_ms, self.latencies.mean_ms or 0)


class IoTraced(NamedTuple):
    """All I/O that was traced since the previous sample."""

    uses: tuple[TracedIo, ...] = ()
    unnamed: int = 0  # requests counted without their program, because the trace's table was full
    lost: int = 0  # requests that the trace could not count at all
