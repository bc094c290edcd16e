"""Splits a device's delta into a workload per operation, and computes the load on the whole device."""

from __future__ import annotations

from typing import Literal, NamedTuple, Union

from iotop_sat import policy
from iotop_sat.data.baselines import Direction
from iotop_sat.data.samples import Delta, SystemLoad

# "fsync" is a program's traced fsync calls. "call" is an NFS mount's metadata calls, such as lookup and getattr.
Operation = Union[Direction, Literal["fsync", "call"]]


class Workload(NamedTuple):
    """The requests of one operation that a device completed in one interval."""

    operation: Operation
    requests: float
    iops: float
    latency_ms: float  # mean latency
    depth: float  # these requests' contribution to the mean queue depth
    size_bytes: float | None = None
    flush_share: float = 0.0  # cache flushes per write; the kernel includes flush time in write latency
    flush_ms: float | None = None  # the mean latency of the cache flushes, if the device accounts it
    read_share: float | None = None  # the share of the bytes that were reads, when reads and writes are combined
    owner: str = ""  # for fsyncs, the program's name

    @property
    def flushing(self) -> bool:
        return self.flush_share > policy.FLUSHING_SHARE


def mean_size(moved_bytes: float | None, requests: float | None) -> float | None:
    return moved_bytes / requests if requests and moved_bytes is not None else None


def workloads_of(delta: Delta, elapsed_s: float) -> list[Workload]:
    """Return a `Workload` for each operation that completed requests and has latency data."""
    if has_combined_await(delta):
        return [combined_workload(delta, elapsed_s)] if delta.requests else []
    workloads, span_ms = [], 1000 * elapsed_s
    reads, read_ms, writes, write_ms = delta.reads, delta.read_ms, delta.writes, delta.write_ms
    flushes, flush_ms = delta.flushes, mean_size(delta.flush_ms, delta.flushes)
    if reads and read_ms is not None:
        size_bytes = mean_size(delta.read_bytes, reads)
        workloads.append(Workload("read", reads, reads / elapsed_s, read_ms / reads, read_ms / span_ms, size_bytes))
    if writes and write_ms is not None:
        figures = (writes / elapsed_s, write_ms / writes, write_ms / span_ms, mean_size(delta.write_bytes, writes))
        workloads.append(
            Workload("write", writes, *figures, min(1.0, (flushes or delta.flushes_below) / writes), flush_ms)
        )
    if flushes and flush_ms is not None:
        workloads.append(Workload("flush", flushes, flushes / elapsed_s, flush_ms, flushes * flush_ms / span_ms))
    return workloads


def totals_of(direction: Direction, delta: Delta) -> tuple[float | None, float | None]:
    """Return the requests and their total latency in ms, for a direction that `workloads_of` would return."""
    if has_combined_await(delta):
        return (delta.requests, delta.total_latency_ms) if direction == "mixed" else (None, None)
    if direction == "read":
        return delta.reads, delta.read_ms
    return (delta.writes, delta.write_ms) if direction == "write" else (None, None)


def combined_workload(delta: Delta, elapsed_s: float) -> Workload:
    """Return all of a device's requests as one "mixed" operation, like sar. `delta.requests` must not be 0."""
    requests, total_ms, total_bytes = delta.requests, delta.total_latency_ms or 0.0, delta.total_bytes
    return Workload(
        "mixed",
        requests,
        iops=requests / elapsed_s,
        latency_ms=total_ms / requests,
        depth=total_ms / (1000 * elapsed_s),
        size_bytes=mean_size(total_bytes, requests),
        flush_share=min(1.0, (delta.flushes or delta.flushes_below) / requests),
        flush_ms=mean_size(delta.flush_ms, delta.flushes),
        read_share=mean_size(delta.read_bytes, total_bytes),
    )


def has_combined_await(delta: Delta) -> bool:
    """Return True if the delta has one latency for reads and writes together, as in some logs."""
    return delta.read_ms is None and delta.write_ms is None and delta.total_latency_ms is not None


def queue_depth_of(delta: Delta, elapsed_s: float) -> float:
    """Return the mean queue depth from the total latency. Unlike avgqu-sz, this does not count flush time twice."""
    return (delta.total_latency_ms or 0) / (1000 * elapsed_s)


class Load(NamedTuple):
    """How busy a whole device was in one interval."""

    depth: float  # the mean queue depth
    busy_depth: float  # the mean queue depth while the device was busy, which reveals short bursts
    busy_share: float  # the share of the time with at least one request in flight

    @property
    def is_low(self) -> bool:
        return self.depth <= policy.LOW_LOAD_DEPTH and self.busy_depth <= policy.LOW_LOAD_BUSY_DEPTH


def load_of(delta: Delta, elapsed_s: float) -> Load:
    total_ms, busy_ms, span_ms = delta.total_latency_ms or 0.0, delta.busy_ms, 1000 * elapsed_s
    depth = total_ms / span_ms
    # Linux 5.0 to 5.6 undercount busy time. The true value cannot be much less than the latency of one request, so if
    # the counter is under half of that, estimate from the queue depth instead.
    if not busy_ms or 2 * busy_ms < min(total_ms / (delta.requests or 1), span_ms):
        return Load(depth, max(1.0, depth), min(1.0, depth))
    return Load(depth, max(depth, total_ms / busy_ms), min(1.0, busy_ms / span_ms))


def waiting_pct(system: SystemLoad) -> float | None:
    """Return the percentage of time that programs wait for any disk: the higher of I/O pressure and iowait.

    Return None if neither is known.
    """
    known = [each for each in (system.pressure_pct, system.iowait_pct) if each is not None]
    return max(known, default=None)


def is_nothing_waiting(system: SystemLoad) -> bool:
    share_pct = waiting_pct(system)
    return share_pct is not None and share_pct < policy.NO_WAITING_PCT and not system.blocked_tasks
