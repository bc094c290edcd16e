"""The references that latency is compared with. Every kind of reference is reduced to the same set of limits."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from iotop_sat import policy
from iotop_sat.data.baselines import Baseline
from iotop_sat.judge.normal import Level, Source
from iotop_sat.measure.baseline import Fit, size_ratio
from iotop_sat.measure.workload import Workload
from iotop_sat.policy import ClassName, DeviceClass

Basis = Literal["baseline", "earlier", "peers", "limits", "application"]

FLUSHES_PER_FLUSHING_WRITE = 2  # a write that needs a flush may first wait for the flush in progress


class Reference(NamedTuple):
    basis: Basis
    usual_ms: float | None  # the measured latency; None for a class's limits
    expected_ms: float  # `usual_ms` adjusted for heavier requests; for a class, the highest healthy latency
    saturated_ms: float  # from this latency there is a problem, if there is a queue
    slow_ms: float  # from this latency there is a problem, with or without a queue
    max_service_ms: float  # the longest mean time between completions on a healthy device with a queue
    fit: Fit = Fit.LIKE
    source: Source | None = None
    baseline: Baseline | None = None
    peers: tuple[str, ...] = ()

    @property
    def is_archived(self) -> bool:
        return self.source == "sysstat"


def _flush_allowance_ms(workload: Workload, device_class: DeviceClass, known_share: float = 0.0) -> float:
    """Return the latency that extra flushes add to a mean write. Use the measured flush time if it is lower."""
    if workload.flush_share <= known_share:
        return 0.0
    flush_ms = min(device_class.flush_ms, workload.flush_ms or math.inf)
    return (workload.flush_share - known_share) * FLUSHES_PER_FLUSHING_WRITE * flush_ms


def from_level(level: Level, fit: Fit, workload: Workload, device_class: DeviceClass) -> Reference:
    """Return the limits that follow from a measured level, allowing for larger requests, flushes and more IOPS."""
    known, operation = level.workload, workload.operation
    usual_ms = known.latency_ms
    flushes_ms = _flush_allowance_ms(workload, device_class, known.flush_share)
    expected_ms = slowest_ms = usual_ms + flushes_ms
    if (ratio := size_ratio(workload.size_bytes, known.size_bytes)) > 1:
        in_proportion_ms, more_bytes = usual_ms * (ratio - 1), (workload.size_bytes or 0) - (known.size_bytes or 0)
        expected_ms += min(in_proportion_ms, more_bytes / device_class.bytes_per_ms)
        slowest_ms += min(in_proportion_ms, more_bytes / policy.SLOWEST_BYTES_PER_MS)
    # A device at queue depth N completes one request every latency / N.
    service_ms = policy.IOPS_DROP_MULTIPLE * (slowest_ms - usual_ms + usual_ms / max(1.0, level.depth))
    if level.baseline is None and operation != "fsync":
        growth = min(policy.MAX_GROWTH_MULTIPLE, max(1.0, workload.iops / known.iops if known.iops else 1))
        expected_ms, slowest_ms = growth * expected_ms, growth * slowest_ms

    is_saved = level.is_saved
    saturated_ms, slow_ms = policy.SATURATED_MULTIPLE * expected_ms, policy.SATURATED_MULTIPLE * slowest_ms
    if not is_saved:  # the allowance for flushes is already a worst case
        slow_ms += (policy.SLOW_MULTIPLE - policy.SATURATED_MULTIPLE) * (slowest_ms - flushes_ms)
    noticeable_ms = slowest_ms + policy.MIN_RISE_MS[operation]
    if operation in ("flush", "fsync", "call"):
        saturated_ms = slow_ms = max(slow_ms, noticeable_ms)
    else:
        slow_ms = max(slow_ms, min(noticeable_ms, policy.FAST_DISK_MULTIPLE * slowest_ms))
    # Logs with a combined await are old, and so are mostly from hard disks.
    may_seek = device_class is policy.SPINNING or (
        operation == "mixed" and level.source != "sysstat" and device_class is policy.UNKNOWN
    )
    if may_seek and not is_saved:
        slow_ms = max(slow_ms, policy.SEEK_MS)
    basis: Basis = "baseline" if level.baseline else "earlier"
    return Reference(
        basis, usual_ms, expected_ms, min(saturated_ms, slow_ms), slow_ms, service_ms, fit, level.source, level.baseline
    )


def from_class(workload: Workload, device_class: DeviceClass) -> Reference:
    _, usual_ms, healthy_ms, saturated_ms, slow_ms, flush_ms, bytes_per_ms = device_class
    size_bytes = workload.size_bytes or 0
    transfer_ms, slowest_transfer_ms = size_bytes / bytes_per_ms, size_bytes / policy.SLOWEST_BYTES_PER_MS
    flushes_ms = _flush_allowance_ms(workload, device_class)
    if workload.operation == "flush":
        return Reference("limits", None, flush_ms, slow_ms + flush_ms, slow_ms + flush_ms, 0)
    if workload.operation == "fsync":  # allow for a data write of unknown size, a journal write and a flush
        return Reference("limits", None, 2 * healthy_ms + flush_ms + slowest_transfer_ms, math.inf, math.inf, 0)
    if workload.operation == "call":  # an NFS call may be served from memory or from disk, so it has no usual latency
        return Reference("limits", None, slow_ms, slow_ms, slow_ms, 0)
    slow_ms += slowest_transfer_ms + flushes_ms
    return Reference(
        "limits",
        usual_ms=None,
        expected_ms=healthy_ms + 2 * transfer_ms + flushes_ms,
        saturated_ms=min(slow_ms, saturated_ms + policy.SATURATED_MULTIPLE * transfer_ms + flushes_ms),
        slow_ms=slow_ms,
        max_service_ms=usual_ms[1] + slowest_transfer_ms + flushes_ms,
    )


def from_peers(names: tuple[str, ...], latency_ms: float, min_slow_ms: float) -> Reference:
    """Return the limits that follow from the peers' latency.

    This reference can only find a device slow, never saturated: a queue that its peers do not have is itself a fault.
    """
    slow_ms = max(policy.SLOW_MULTIPLE * latency_ms, min_slow_ms)
    return Reference("peers", latency_ms, latency_ms, slow_ms, slow_ms, max_service_ms=0, peers=names)


def is_plausible(workload: Workload, device_class: DeviceClass) -> bool:
    """Return whether a healthy device of the class could take this long. Higher latency is never learned as normal."""
    limits = from_class(workload, device_class)
    max_ms = max(limits.expected_ms, limits.max_service_ms)
    return workload.latency_ms <= (max_ms if limits.max_service_ms else max_ms + policy.SPINNING.flush_ms)


def classes_for(workload: Workload, device_class: DeviceClass) -> tuple[tuple[ClassName, ...], tuple[ClassName, ...]]:
    """Return the classes of disk for which this latency is healthy, and those for which it is too slow."""
    possible = (policy.NVME, policy.CLOUD) if device_class is policy.UNKNOWN_NVME else policy.CLASSES.values()
    limits = {each.name: from_class(workload, each) for each in possible if each is not policy.UNKNOWN}
    return (
        tuple(name for name, each in limits.items() if workload.latency_ms <= each.expected_ms),
        tuple(name for name, each in limits.items() if workload.latency_ms >= each.slow_ms),
    )
