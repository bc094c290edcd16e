"""Judges latency. Each operation of a device goes through these steps, and the worst result is the device's result.

1. If almost nothing waits for the operation, its latency does not matter.
2. If it exceeds the limit of any reference, the device is saturated if its IOPS hold up, and slow if they drop.
3. If there is evidence that the latency is healthy, the operation is healthy.
4. Otherwise the result is undecided.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.samples import SystemLoad
from iotop_sat.judge import references
from iotop_sat.judge.normal import Level, NormalLevels
from iotop_sat.judge.references import Reference
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.workload import Load, Workload, waiting_pct
from iotop_sat.policy import DeviceClass


class Comparison(NamedTuple):
    finding: Finding
    workload: Workload
    reference: Reference  # the reference that decided the finding
    own: Reference | None = None  # from the device's own history, if that has a comparable workload
    is_healthy_by_history: bool = False  # above its class's limit, and healthy only by its own history

    @property
    def normal_ms(self) -> float:
        return (self.own or self.reference).expected_ms

    @property
    def excess_depth(self) -> float:
        """Return the part of the mean queue depth that is due to latency being above normal."""
        normal_ms = min(self.normal_ms, self.reference.expected_ms)
        return max(0.0, self.workload.iops * (self.workload.latency_ms - normal_ms) / 1000)


class DeviceContext(NamedTuple):
    """The device-wide inputs for judging one operation."""

    normal: NormalLevels
    device_class: DeviceClass
    load: Load
    system: SystemLoad
    is_alerting: bool  # the device has a pending or firing latency alert
    state: State  # the state that was last shown
    peer_reference: Callable[[Workload, DeviceClass], Reference | None]


def compare(workload: Workload, context: DeviceContext) -> Comparison:
    """Compare one operation's latency with its references.

    An operation that exceeds a limit always gets SATURATION here. `verdict` may then change that to SLOWNESS.
    """
    normal, device_class, load = context.normal, context.device_class, context.load
    is_alerting, peer_reference = context.is_alerting, context.peer_reference
    hysteresis = policy.HYSTERESIS_SHARE if is_alerting else 1.0
    measured = _measured_references(workload, context)
    own, latency_ms = measured[0] if measured else None, workload.latency_ms
    has_saved_baseline = own is not None and own.fit is Fit.LIKE and own.source in ("captured", "probed")
    peers = None if has_saved_baseline else peer_reference(workload, device_class)
    is_near_own = own is not None and latency_ms < policy.QUEUEING_MULTIPLE * own.expected_ms
    if own and is_near_own and not (peers or is_alerting) and latency_ms <= device_class.healthy_ms:
        return Comparison(_healthy_finding(workload, own, load), workload, own, own)  # the common case

    limits = references.from_class(workload, device_class)
    is_within_limits = latency_ms <= limits.expected_ms
    candidates = measured[:1] if has_saved_baseline else [*filter(None, [peers]), *measured, limits]
    has_queue = load.busy_depth >= hysteresis * policy.SATURATED_MULTIPLE
    over = (
        each for each in candidates if latency_ms >= hysteresis * (each.saturated_ms if has_queue else each.slow_ms)
    )
    # Queue depth is IOPS times latency, and hysteresis applies to each of those.
    has_impact = workload.depth >= hysteresis * hysteresis * (
        policy.MIN_DEPTH if workload.iops >= policy.MIN_IOPS else policy.HIGH_IMPACT_DEPTH
    )
    if reference := next(over, None):
        return Comparison(Finding.SATURATION if has_impact else Finding.LITTLE_WAITING, workload, reference, own)
    if is_within_limits and not own:
        return Comparison(Finding.WITHIN_LIMITS, workload, limits)
    if own and (
        is_within_limits or any(_proves_health(each, workload, device_class) for each in normal.levels_for(workload))
    ):
        return Comparison(
            _healthy_finding(workload, own, load), workload, own, own, is_healthy_by_history=not is_within_limits
        )
    return Comparison(Finding.UNDECIDED if has_impact else Finding.LITTLE_WAITING, workload, limits, own)


def _measured_references(workload: Workload, context: DeviceContext) -> list[Reference]:
    """Return references from the device's history: the low-load baseline, and then a level held under load.

    The level under load is left out if there is a precise baseline for a similar workload.
    """
    normal, device_class, found = context.normal, context.device_class, []
    if low := normal.closest(workload, device_class, is_low_load=True):
        level, fit = low
        is_rough = level.source == "since-boot"  # the average since boot mixes all kinds of request
        if fit is Fit.LIKE or not is_rough or context.load.depth >= policy.SATURATED_MULTIPLE:
            found.append(references.from_level(level, fit, workload, device_class))
        if fit is Fit.LIKE and not is_rough:
            # A level learned in this run may be part of a decline, so the average since boot still counts.
            if level.source == "learned" and (since_boot := normal.since_boot_level(workload)):
                found.append(references.from_level(since_boot, fit, workload, device_class))
            return found
    if loaded := normal.closest(workload, device_class, is_low_load=False):
        found.append(references.from_level(*loaded, workload, device_class))
    return found


def _proves_health(level: Level, workload: Workload, device_class: DeviceClass) -> bool:
    fit = level.fit(workload)
    # A level for heavier requests may be far too high.
    if not level.is_health_evidence or fit is None or fit is Fit.LIGHTER:
        return False
    if not (level.is_saved and fit is Fit.LIKE) and not references.is_plausible(workload, device_class):
        return False
    return workload.latency_ms < references.from_level(level, fit, workload, device_class).saturated_ms


def _healthy_finding(workload: Workload, own: Reference, load: Load) -> Finding:
    if workload.latency_ms < policy.QUEUEING_MULTIPLE * (own.usual_ms or 0):
        return Finding.NEAR_BASELINE
    if workload.latency_ms < policy.QUEUEING_MULTIPLE * own.expected_ms:
        return Finding.HEAVIER_REQUESTS if own.basis == "baseline" else Finding.NEAR_BASELINE
    if load.depth >= policy.QUEUEING_DEPTH and own.basis == "baseline" and own.fit is Fit.LIKE:
        return Finding.QUEUEING
    has_risen = workload.latency_ms >= policy.SIMILAR_MULTIPLE * own.expected_ms and workload.depth >= policy.MIN_DEPTH
    return Finding.RISEN if has_risen else Finding.NEAR_BASELINE


_RANKS = {Finding.SATURATION: 5, Finding.UNDECIDED: 4, Finding.QUEUEING: 3, Finding.RISEN: 2}
_REQUEST_OPERATIONS = ("read", "write", "mixed")


def verdict(compared: Sequence[Comparison], context: DeviceContext) -> Comparison:
    """Return the comparison that represents the device: the worst finding, and then the greatest queue depth."""
    if len(compared) > 1 and any(each.finding is Finding.UNDECIDED for each in compared):
        compared = [each for each in compared if not _is_redundant(each, compared)]
    worst = worst_of(compared)
    if worst.finding is Finding.SATURATION and not _is_explained_by_load(worst, compared, context):
        return worst._replace(finding=Finding.SLOWNESS)
    if worst.finding is Finding.UNDECIDED and is_bottleneck(context.load, context.system):
        undecided = (each.workload for each in compared if each.finding is Finding.UNDECIDED)
        if context.device_class is policy.UNKNOWN and all(
            workload.latency_ms <= policy.SEEK_MS for workload in undecided
        ):
            return worst._replace(finding=Finding.BUSY_UNDECIDED)
    return worst


def worst_of(compared: Sequence[Comparison]) -> Comparison:
    return max(compared, key=_severity_key)


def is_bottleneck(load: Load, system: SystemLoad) -> bool:
    """Return whether the device is always busy while I/O pressure or iowait shows that programs are waiting."""
    return load.busy_share >= policy.ALWAYS_BUSY_SHARE and (waiting_pct(system) or 0) >= policy.WAITING_PCT


def _severity_key(comparison: Comparison) -> tuple[int, bool, bool, float]:
    workload, rank = comparison.workload, _RANKS.get(comparison.finding, 0)
    is_preferred = comparison.reference.is_archived if rank else workload.operation != "mixed"
    return rank, workload.operation in _REQUEST_OPERATIONS, is_preferred, workload.depth


def _is_redundant(comparison: Comparison, compared: Sequence[Comparison]) -> bool:
    """Return whether `comparison` is undecided but another operation's result makes it redundant."""
    workload = comparison.workload
    if comparison.finding is not Finding.UNDECIDED:
        return False
    if workload.operation == "fsync":  # an fsync consists of writes and a flush, which are judged separately
        parts_ms = sum(
            each.workload.latency_ms for each in compared if each.workload.operation in ("write", "flush", "mixed")
        )
        return workload.latency_ms <= policy.SATURATED_MULTIPLE * parts_ms
    # The "mixed" operation exists only for comparison with sysstat's archive. A match there shows that reads and writes
    # are both healthy.
    combined = next((each for each in compared if each.workload.operation == "mixed"), None)
    if combined is comparison:
        return any(each.workload.operation in ("read", "write") for each in compared)
    return combined is not None and combined.finding is Finding.NEAR_BASELINE and combined.reference.is_archived


def _is_explained_by_load(worst: Comparison, compared: Sequence[Comparison], context: DeviceContext) -> bool:
    """Return True if the device is saturated, and False if it is slow.

    A saturated device completes about as many requests as a healthy one could in the same busy time. For example, a
    disk with a baseline of 5 ms should manage 200 IOPS. If it is always busy and completes only 20, it is slow.
    """
    is_flush_alone = worst.workload.operation == "flush" and context.load.busy_depth < policy.LOW_LOAD_BUSY_DEPTH
    if worst.reference.basis == "peers" or is_flush_alone:  # read and write load explains neither case
        return False
    requests = [each.workload for each in compared if each.workload.operation in ("read", "write")]
    needed_share = 0.0
    for workload in requests or [each.workload for each in compared if each.workload.operation == "mixed"]:
        service_times_ms = [references.from_class(workload, context.device_class).max_service_ms]
        service_times_ms += (each.max_service_ms for each in _measured_references(workload, context))
        loaded = context.normal.closest(workload, context.device_class, is_low_load=False)
        if loaded and loaded[1] is Fit.LIKE:
            service_times_ms.append(references.from_level(*loaded, workload, context.device_class).max_service_ms)
        if worst.reference.is_archived:
            service_times_ms.append(worst.reference.max_service_ms)
        needed_share += workload.iops * min(service_times_ms) / 1000
    hysteresis_by_state = {State.SATURATED: policy.HYSTERESIS_SHARE, State.SLOW: 1 / policy.HYSTERESIS_SHARE}
    return bool(needed_share) and needed_share >= hysteresis_by_state.get(context.state, 1) * context.load.busy_share


def is_worth_learning(comparison: Comparison, device_class: DeviceClass) -> bool:
    workload, own = comparison.workload, comparison.own
    if own and workload.latency_ms >= policy.MAX_LEARNED_MULTIPLE * own.expected_ms:
        return False
    return workload.latency_ms <= device_class.healthy_ms or references.is_plausible(workload, device_class)
