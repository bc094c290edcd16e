"""Learns a device's normal latency from before iosat started: from its totals since boot and from sysstat's archive."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat import policy
from iotop_sat.data.archive import ArchivedInterval
from iotop_sat.data.samples import Delta
from iotop_sat.judge import references
from iotop_sat.judge.normal import MIN_LATENCY_MS, NormalLevels
from iotop_sat.measure.workload import Load, Workload, load_of, workloads_of
from iotop_sat.policy import DeviceClass


def learn_since_boot(normal: NormalLevels, totals: Delta, device_class: DeviceClass) -> None:
    busy_s = (totals.busy_ms or totals.total_latency_ms or 0) / 1000
    # Total latency cannot be much less than the busy time, unless the latency counter has wrapped.
    if not busy_s or (
        (totals.total_latency_ms or 0) < 1000 * policy.MIN_DEPTH * busy_s
        and totals.requests > 100 * policy.LONG_HISTORY_REQUESTS
    ):
        return
    for workload in workloads_of(totals, busy_s):
        is_enough = (
            workload.requests >= 2 * policy.MIN_REQUESTS
            and workload.requests * workload.latency_ms >= policy.MIN_TOTAL_MS
        )
        if (
            is_enough
            and workload.requests < policy.WRAPPED_REQUESTS
            and references.is_plausible(workload, device_class)
        ):
            normal.add_since_boot(workload._replace(iops=0), load_of(totals, busy_s).busy_depth)


def _min_flush_share(intervals: Sequence[ArchivedInterval], since_boot: Delta | None) -> float:
    """Return a lower bound on the flushes per write before the archive began. sysstat does not record flushes.

    Any flushes above this bound may be new, and so may explain a rise in latency.
    """
    if since_boot is None or not since_boot.writes:
        return 0.0
    archived = sum(each.requests for each in intervals if each.write_bytes_per_s)
    return min(1.0, max(0.0, (since_boot.flushes or 0) - archived) / max(1.0, since_boot.writes - archived))


def _work_of(interval: ArchivedInterval, flush_share: float) -> Workload:
    total_bytes_per_s = interval.read_bytes_per_s + interval.write_bytes_per_s
    read_share = interval.read_bytes_per_s / total_bytes_per_s if total_bytes_per_s else 0.0
    return Workload(
        "mixed",
        interval.requests,
        interval.iops,
        interval.await_ms,
        depth=interval.iops * interval.await_ms / 1000,
        size_bytes=total_bytes_per_s / interval.iops,
        flush_share=flush_share * (1 - read_share),
        read_share=read_share,
    )


def _multiple_of_normal(workload: Workload, normal: NormalLevels, device_class: DeviceClass) -> float | None:
    for is_low_load in (True, False):
        if found := normal.closest(workload, device_class, is_low_load):
            return workload.latency_ms / references.from_level(*found, workload, device_class).expected_ms
    return None


class Archive:
    """One device's intervals in sysstat's archive, oldest first."""

    def __init__(self, intervals: Sequence[ArchivedInterval], read_at_s: float, since_boot: Delta | None) -> None:
        self._intervals, self._read_at_s = intervals, read_at_s
        self._flush_share = _min_flush_share(intervals, since_boot)

    def learn_into(self, normal: NormalLevels, device_class: DeviceClass) -> None:
        """Add the intervals to `normal` in time order, as if iosat had been running."""
        for interval in self._intervals:
            if interval.iops and interval.elapsed_s > 0 and interval.await_ms > MIN_LATENCY_MS:
                workload = _work_of(interval, self._flush_share)
                multiple = _multiple_of_normal(workload, normal, device_class) or 1
                if multiple < policy.MAX_LEARNED_MULTIPLE and references.is_plausible(workload, device_class):
                    load = Load(workload.depth, max(1.0, workload.depth), interval.util_pct / 100)
                    normal.learn(workload, load, interval.elapsed_s, interval.ended_s, "sysstat")

    def onset_s(self, latency_ms: float | None, normal: NormalLevels, device_class: DeviceClass) -> float | None:
        """Return the wall time at which the current problem began, if it lasts to the end of the archive."""
        intervals = self._intervals
        if (
            not intervals
            or self._read_at_s - intervals[-1].ended_s > policy.SIMILAR_MULTIPLE * intervals[-1].elapsed_s + 1
        ):
            return None

        def is_bad(interval: ArchivedInterval) -> bool:
            if interval.iops < 1:
                return interval.util_pct >= 100 * policy.ALWAYS_BUSY_SHARE  # a stall
            if latency_ms is None or interval.await_ms < policy.SAME_INCIDENT_SHARE * latency_ms:
                return False
            multiple = _multiple_of_normal(_work_of(interval, self._flush_share), normal, device_class)
            return interval.queue_depth >= policy.MIN_DEPTH and (
                multiple is None or multiple >= policy.SIMILAR_MULTIPLE
            )

        onset_s, good_in_a_row = None, 0
        for interval in reversed(intervals):
            good_in_a_row = 0 if is_bad(interval) else good_in_a_row + 1
            if good_in_a_row > (onset_s is not None):  # one good interval does not split an incident
                return onset_s
            onset_s = onset_s if good_in_a_row else interval.began_s
        return onset_s if onset_s != intervals[0].began_s else None
