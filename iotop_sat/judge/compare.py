"""The latency rule. Each operation of a device goes down one ladder, and the worst result speaks for the device.

1. If almost nothing waits for the operation, its latency does not matter.
2. If it is over the limit of any reference, the device is saturated if it keeps its pace, and slow if not.
3. If there is evidence that the latency is healthy, it is.
4. Otherwise it is undecided.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.samples import SystemLoad
from iotop_sat.judge import references
from iotop_sat.judge.normal import Level, Normal
from iotop_sat.judge.references import Reference
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.work import Load, Work, waiting_pct
from iotop_sat.policy import DeviceClass


class Comparison(NamedTuple):
    finding: Finding
    work: Work
    reference: Reference  # the one that decided
    own: Reference | None = None  # from the device's own history, if it has one for such work
    is_proven_by_past: bool = False  # it is beyond the limit of its class, and only its own past shows it healthy

    @property
    def normal_ms(self) -> float:
        return (self.own or self.reference).expected_ms

    @property
    def excess_depth(self) -> float:
        """The mean number of requests that wait only because latency is above normal."""
        normal_ms = min(self.normal_ms, self.reference.expected_ms)
        return max(0.0, self.work.iops * (self.work.latency_ms - normal_ms) / 1000)


class DeviceContext(NamedTuple):
    """What is known of the whole device."""

    normal: Normal
    device_class: DeviceClass
    load: Load
    system: SystemLoad
    is_alerting: bool  # it has a pending or firing alert on latency
    state: State  # as it was last shown
    peer_reference: Callable[[Work, DeviceClass], Reference | None]


def compare(work: Work, context: DeviceContext) -> Comparison:
    """An operation that is over a limit gets SATURATION here. `verdict` tells that from SLOWNESS."""
    normal, device_class, load, _, is_alerting, _, peer_reference = context
    slack = policy.HYSTERESIS_SHARE if is_alerting else 1.0
    measured = _measured_references(work, context)
    own, latency_ms = measured[0] if measured else None, work.latency_ms
    is_vouched_for = own is not None and own.fit is Fit.LIKE and own.source in ("captured", "probed")
    peers = None if is_vouched_for else peer_reference(work, device_class)
    is_near_own = own is not None and latency_ms < policy.QUEUEING_MULTIPLE * own.expected_ms
    if own and is_near_own and not (peers or is_alerting) and latency_ms <= device_class.healthy_ms:
        return Comparison(_health(work, own, load), work, own, own)  # nearly every sample ends here

    limits = references.from_class(work, device_class)
    is_within_limits = latency_ms <= limits.expected_ms
    candidates = measured[:1] if is_vouched_for else [*filter(None, [peers]), *measured, limits]
    has_queue = load.busy_depth >= slack * policy.SATURATED_MULTIPLE
    over = (each for each in candidates if latency_ms >= slack * (each.saturated_ms if has_queue else each.slow_ms))
    has_impact = work.depth >= slack * slack * (
        policy.MIN_DEPTH if work.iops >= policy.MIN_IOPS else policy.HELD_UP_DEPTH
    )
    if reference := next(over, None):
        return Comparison(Finding.SATURATION if has_impact else Finding.LITTLE_WAITING, work, reference, own)
    if is_within_limits and not own:
        return Comparison(Finding.WITHIN_LIMITS, work, limits)
    if own and (is_within_limits or any(_proves_health(each, work, device_class) for each in normal.levels_for(work))):
        return Comparison(_health(work, own, load), work, own, own, is_proven_by_past=not is_within_limits)
    return Comparison(Finding.UNDECIDED if has_impact else Finding.LITTLE_WAITING, work, limits, own)


def _measured_references(work: Work, context: DeviceContext) -> list[Reference]:
    """The low-load baseline. If that is of other requests, also a level that was held under load."""
    normal, device_class, found = context.normal, context.device_class, []
    if low := normal.closest(work, device_class, is_low_load=True):
        level, fit = low
        is_rough = level.source == "since-boot"  # it mixes all kinds of request
        if fit is Fit.LIKE or not is_rough or context.load.depth >= policy.SATURATED_MULTIPLE:
            found.append(references.from_level(level, fit, work, device_class))
        if fit is Fit.LIKE and not is_rough:
            # A level learned in this run may be part of a decline, so the average since boot still counts.
            if level.source == "learned" and (since_boot := normal.long_past_of(work)):
                found.append(references.from_level(since_boot, fit, work, device_class))
            return found
    if loaded := normal.closest(work, device_class, is_low_load=False):
        found.append(references.from_level(*loaded, work, device_class))
    return found


def _proves_health(level: Level, work: Work, device_class: DeviceClass) -> bool:
    fit = level.fit(work)
    if not level.is_evidence or fit is None or fit is Fit.LIGHTER:  # a level of heavier requests may be far too high
        return False
    if not (level.is_saved and fit is Fit.LIKE) and not references.is_plausible(work, device_class):
        return False
    return work.latency_ms < references.from_level(level, fit, work, device_class).saturated_ms


def _health(work: Work, own: Reference, load: Load) -> Finding:
    if work.latency_ms < policy.QUEUEING_MULTIPLE * (own.usual_ms or 0):
        return Finding.NEAR_BASELINE
    if work.latency_ms < policy.QUEUEING_MULTIPLE * own.expected_ms:
        return Finding.HEAVIER_REQUESTS if own.basis == "baseline" else Finding.NEAR_BASELINE
    if load.depth >= policy.QUEUEING_DEPTH and own.basis == "baseline" and own.fit is Fit.LIKE:
        return Finding.QUEUEING
    has_risen = work.latency_ms >= policy.SIMILAR_MULTIPLE * own.expected_ms and work.depth >= policy.MIN_DEPTH
    return Finding.RISEN if has_risen else Finding.NEAR_BASELINE


_RANKS = {Finding.SATURATION: 5, Finding.UNDECIDED: 4, Finding.QUEUEING: 3, Finding.RISEN: 2}
_REQUESTS = ("read", "write", "mixed")


def verdict(compared: Sequence[Comparison], context: DeviceContext) -> Comparison:
    """Return the comparison that speaks for the device. Among equals, that is the one with the most waiting."""
    if len(compared) > 1 and any(each.finding is Finding.UNDECIDED for each in compared):
        compared = [each for each in compared if not _is_answered(each, compared)]
    worst = worst_of(compared)
    if worst.finding is Finding.SATURATION and not _keeps_its_pace(worst, compared, context):
        return worst._replace(finding=Finding.SLOWNESS)
    if worst.finding is Finding.UNDECIDED and is_bottleneck(context.load, context.system):
        undecided = (each.work for each in compared if each.finding is Finding.UNDECIDED)
        if context.device_class is policy.UNKNOWN and all(work.latency_ms <= policy.SEEK_MS for work in undecided):
            return worst._replace(finding=Finding.BOTTLENECK)
    return worst


def worst_of(compared: Sequence[Comparison]) -> Comparison:
    return max(compared, key=_concern)


def is_bottleneck(load: Load, system: SystemLoad) -> bool:
    """The device always has requests outstanding, and programs are seen to wait for them."""
    return load.busy_share >= policy.ALWAYS_BUSY_SHARE and (waiting_pct(system) or 0) >= policy.WAITING_PCT


def _concern(comparison: Comparison) -> tuple[int, bool, bool, float]:
    work, rank = comparison.work, _RANKS.get(comparison.finding, 0)
    is_preferred = comparison.reference.is_archived if rank else work.operation != "mixed"
    return rank, work.operation in _REQUESTS, is_preferred, work.depth


def _is_answered(comparison: Comparison, compared: Sequence[Comparison]) -> bool:
    """Whether another operation's result settles one that is undecided."""
    work = comparison.work
    if comparison.finding is not Finding.UNDECIDED:
        return False
    if work.operation == "fsync":  # it takes no longer than its writes and its flush, which are judged themselves
        parts_ms = sum(each.work.latency_ms for each in compared if each.work.operation in ("write", "flush", "mixed"))
        return work.latency_ms <= policy.SATURATED_MULTIPLE * parts_ms
    # All requests are combined only to compare them with the archive, which can clear every direction at once.
    combined = next((each for each in compared if each.work.operation == "mixed"), None)
    if combined is comparison:
        return any(each.work.operation in ("read", "write") for each in compared)
    return combined is not None and combined.finding is Finding.NEAR_BASELINE and combined.reference.is_archived


def _keeps_its_pace(worst: Comparison, compared: Sequence[Comparison], context: DeviceContext) -> bool:
    """Whether the healthy device would also have needed all of its busy time for this much work."""
    is_flush_alone = worst.work.operation == "flush" and context.load.busy_depth < policy.LOW_LOAD_BUSY_DEPTH
    if worst.reference.basis == "peers" or is_flush_alone:  # neither is explained by the rate of reads and writes
        return False
    requests = [each.work for each in compared if each.work.operation in ("read", "write")]
    needed_share = 0.0
    for work in requests or [each.work for each in compared if each.work.operation == "mixed"]:
        spacings_ms = [references.from_class(work, context.device_class).spacing_ms]
        spacings_ms += (each.spacing_ms for each in _measured_references(work, context))
        loaded = context.normal.closest(work, context.device_class, is_low_load=False)
        if loaded and loaded[1] is Fit.LIKE:
            spacings_ms.append(references.from_level(*loaded, work, context.device_class).spacing_ms)
        if worst.reference.is_archived:
            spacings_ms.append(worst.reference.spacing_ms)
        needed_share += work.iops * min(spacings_ms) / 1000
    slacks = {State.SATURATED: policy.HYSTERESIS_SHARE, State.SLOW: 1 / policy.HYSTERESIS_SHARE}
    return bool(needed_share) and needed_share >= slacks.get(context.state, 1) * context.load.busy_share


def is_worth_learning(comparison: Comparison, device_class: DeviceClass) -> bool:
    work, own = comparison.work, comparison.own
    if own and work.latency_ms >= policy.MAX_LEARNED_MULTIPLE * own.expected_ms:
        return False
    return work.latency_ms <= device_class.healthy_ms or references.is_plausible(work, device_class)
