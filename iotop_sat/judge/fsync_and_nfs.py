"""Operations that /proc/diskstats does not count: traced fsyncs, and NFS metadata calls such as lookup and getattr."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from iotop_sat.data.health import NFS_CALLS
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Interval
from iotop_sat.measure.usage import TracedInterval, Usage
from iotop_sat.measure.workload import Workload


def fsyncs_and_nfs_calls(
    interval: Interval, traced_intervals: Sequence[TracedInterval], metadata: Mapping[str, DeviceMetadata]
) -> dict[str, list[Workload]]:
    """Return the fsyncs and NFS calls by device. A partition has no row, so its fsyncs count for its disk too."""
    found: dict[str, list[Workload]] = {}
    for name, workload in (*_fsyncs(traced_intervals, interval.elapsed_s), *_nfs_calls(interval)):
        is_partition = name in metadata and metadata[name].kind == "partition"
        for device in (name, *metadata[name].members) if is_partition else (name,):
            found.setdefault(device, []).append(workload)
    return found


def _fsyncs(traced_intervals: Sequence[TracedInterval], elapsed_s: float) -> Iterator[tuple[str, Workload]]:
    """Yield a Workload for each program's fsyncs on each device, because normal fsync latency differs between programs.

    Skip a program that called fsync only once, as a file copy does at its end. Also skip the members of a filesystem on
    several devices: an fsync waits for them all, so it cannot show which is slow.
    """
    if not traced_intervals or not any(use.operation == "sync" for use in traced_intervals[-1].traced.uses):
        return
    recent = Usage([use for span in traced_intervals for use in span.traced.uses if use.operation == "sync"])
    counts = {key: each.latencies.requests for key, each in recent.by(lambda use: (use.device, use.name)).items()}
    copies = Counter(use._replace(device="") for use in traced_intervals[-1].traced.uses if use.operation == "sync")
    for (device, name), usage in Usage(traced_intervals[-1].traced.uses).by(lambda use: (use.device, use.name)).items():
        syncs = usage.only("sync")
        calls, latency_ms = syncs.latencies.requests, syncs.latencies.mean_ms
        is_shared = any(copies[use._replace(device="")] > 1 for use in syncs.uses)
        if name and latency_ms is not None and counts[device, name] > 1 and not is_shared:
            # A single process's fsync takes longer when it writes more. Several processes may share a log and write out
            # each other's data, so their size per fsync is unknown.
            is_alone = len({use.pid for use in syncs.uses}) == 1
            size_bytes = usage.only("write").bytes_per_s / calls if is_alone else None
            depth = calls * latency_ms / (1000 * elapsed_s)
            yield device, Workload("fsync", calls, calls / elapsed_s, latency_ms, depth, size_bytes, owner=name)


def _nfs_calls(interval: Interval) -> Iterator[tuple[str, Workload]]:
    for each in NFS_CALLS.get(interval.records) or ():
        if each.calls:
            rate, depth = each.calls / interval.elapsed_s, each.calls_ms / (1000 * interval.elapsed_s)
            yield each.device, Workload("call", each.calls, rate, each.calls_ms / each.calls, depth)
