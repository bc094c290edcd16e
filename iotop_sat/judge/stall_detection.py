"""Detects requests that do not complete. The kernel counts latency only at completion, so await cannot show them."""

from __future__ import annotations

from iotop_sat import policy
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.samples import Delta, Interval, SystemLoad
from iotop_sat.judge.states import Finding
from iotop_sat.measure.instants import Period
from iotop_sat.measure.window import Window
from iotop_sat.measure.workload import is_nothing_waiting, queue_depth_of, waiting_pct


def outstanding_depth(period: Period, delta: Delta) -> float:
    """Return the number of requests that stayed outstanding for the whole interval."""
    if delta.in_flight is not None:
        return min(delta.in_flight, delta.was_in_flight or 0)
    return _unfinished_depth(period, delta)


def _unfinished_depth(period: Period, delta: Delta) -> float:
    """Return the part of avgqu-sz that completed requests do not explain.

    Before Linux 5.7, avgqu-sz also counted unfinished requests. Logs have no other sign of them.
    """
    finished_ms = (delta.total_latency_ms or 0) + (delta.flush_ms or 0)
    return ((delta.weighted_ms or 0) - finished_ms) / (1000 * period.elapsed_s)


def _is_always_busy(period: Period, delta: Delta) -> bool:
    return (delta.busy_ms or 0) >= 1000 * policy.ALWAYS_BUSY_SHARE * period.elapsed_s


def is_stuck(period: Period, delta: Delta) -> bool:
    if delta.has_completions:
        return False
    has_standing_request = outstanding_depth(period, delta) >= policy.STUCK_DEPTH
    return has_standing_request or (delta.in_flight is None and _is_always_busy(period, delta))


def stall_finding(
    window: Window[Delta], metadata: DeviceMetadata, interval: Interval, last: Finding | None
) -> Finding | None:
    """Return the stall-related finding, or None if no request is stuck and no stall has just ended.

    `last` is the finding of the previous interval.
    """
    (period, delta), system = window.samples[-1], interval.system
    if not delta.has_completions:
        if not is_stuck(period, delta):
            return None
        if not window.latest_run(is_stuck).covers(_stall_threshold_s(window)):
            return None
        if _may_be_counter_leak(period, delta, metadata, system):
            return Finding.SILENTLY_BUSY
        # In a log from a newer kernel, 100% util is the only sign of a stall. Some idle NVMe disks show 100% too, but
        # never just after completing requests, and never with iowait.
        has_sign = outstanding_depth(period, delta) >= policy.STUCK_DEPTH or last is Finding.STALL
        has_worked = any(each.has_completions for each in window.values)
        return Finding.STALL if has_sign or has_worked or _are_programs_waiting(interval) else Finding.SILENTLY_BUSY
    if last in (Finding.STALL, Finding.SILENTLY_BUSY) and _ends_a_stall(window):
        return Finding.STALL_ENDED

    outstanding = outstanding_depth(period, delta)
    if outstanding < policy.QUEUEING_DEPTH:
        return None
    explained = queue_depth_of(delta, period.elapsed_s)
    if outstanding < policy.QUEUEING_DEPTH + policy.SATURATED_MULTIPLE * explained:
        return None
    if not _is_always_busy(period, delta) or _may_be_counter_leak(period, delta, metadata, system):
        return None
    # In a log, the extra queue depth may come from discards, which have no column, or from a kernel bug. In those cases
    # many other requests still complete, so the queue would drain quickly.
    drains_in_s = outstanding * period.elapsed_s / max(1.0, delta.requests)
    looks_hung = delta.in_flight is not None or drains_in_s > policy.MAX_BATCH_GAP_S
    is_large = outstanding >= max(policy.DEEP_QUEUE_DEPTH, policy.BACKLOG_MULTIPLE * explained)
    return Finding.PARTIAL_STALL if is_large and looks_hung else Finding.BACKLOG


def _are_programs_waiting(interval: Interval) -> bool:
    """Return whether I/O pressure or iowait is high, or higher than all disks' completed requests explain."""
    depths = (queue_depth_of(each, interval.elapsed_s) for each in interval.deltas.values() if each)
    needed_pct = min(policy.WAITING_PCT, policy.UNEXPLAINED_WAITING_PCT + 100 * sum(depths))
    return (waiting_pct(interval.system) or 0) >= needed_pct


def _ends_a_stall(window: Window[Delta]) -> bool:
    """Return whether a stall in the previous interval shows up as latency in this interval."""
    if len(window.samples) < 2 or not is_stuck(*window.samples[-2]):
        return False
    return (window.values[-1].total_latency_ms or 0) >= 1000 * policy.STALLED_S


def _may_be_counter_leak(period: Period, delta: Delta, metadata: DeviceMetadata, system: SystemLoad) -> bool:
    """Return whether the in-flight count may be wrong, given that no program appears to be waiting.

    Old kernels and stacked drivers can leak in-flight counts. A whole disk on a newer kernel has a reliable count, and
    programs that use libaio can wait for it without causing any iowait or pressure.
    """
    if not is_nothing_waiting(system):
        return False
    is_old_kernel = _unfinished_depth(period, delta) >= policy.STUCK_DEPTH
    return delta.in_flight is None or is_old_kernel or metadata.kind in ("stacked", "partition")


def _stall_threshold_s(window: Window[Delta]) -> float:
    """Return how long a pause in completions must be to count as a stall.

    Large requests that each take most of a second may complete in batches, so they are allowed a longer pause.
    """
    large = (each for each in window.values if (each.total_bytes or 0) >= policy.LARGE_BYTES * each.requests > 0)
    longest_s = max(((each.total_latency_ms or 0) / each.requests / 1000 for each in large), default=0)
    return min(policy.MAX_BATCH_GAP_S, max(policy.STALLED_S, policy.SATURATED_MULTIPLE * longest_s))
