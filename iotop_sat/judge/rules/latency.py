"""Turns each device's latency finding into a signal. `judge/compare` makes the finding, because every row needs one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.baselines import BaselineSource
from iotop_sat.judge.problem import Cause, CulpritPolicy, Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.references import Basis, classes_for
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.states import UNMEASURED, Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.ceilings import Ceiling, ceiling_of
from iotop_sat.measure.workload import Operation
from iotop_sat.policy import ClassName

SATURATED = Kind(
    "saturated",
    Severity.WARNING,
    State.SATURATED,
    pending_s=policy.CONFIRM_S,
    resolve_s=policy.CONFIRM_S,
    family="latency",
    propagates_up=True,
    culprits=CulpritPolicy.HEAVIEST,
    delays_programs=True,
    explains=("outlier",),
)
SLOW = SATURATED._replace(name="slow", state=State.SLOW, culprits=CulpritPolicy.BULK)
# These kinds are never listed as problems. They have alerts so that a row's state does not flicker.
INCONCLUSIVE = Kind("doubt", Severity.NOTICE, State.UNKNOWN, policy.CONFIRM_S, policy.CONFIRM_S, family="doubt")
BUSY_UNDECIDED = INCONCLUSIVE._replace(name="busy-undecided", state=State.BUSY)
QUEUEING = Kind("queueing", Severity.NOTICE, State.BUSY, policy.CONFIRM_S, policy.CONFIRM_S)

_KINDS = {
    Finding.SATURATION: SATURATED,
    Finding.SLOWNESS: SLOW,
    Finding.QUEUEING: QUEUEING,
    Finding.BUSY_UNDECIDED: BUSY_UNDECIDED,
    **{each: INCONCLUSIVE for each in Finding if each.state is State.UNKNOWN and each not in UNMEASURED},
}


class Latency(NamedTuple):
    """The evidence for a latency finding, also used to explain why a device is healthy. Its fields are JSON keys."""

    finding: Finding
    direction: Operation
    await_ms: float | None
    iops: float | None
    queue_depth: float | None
    is_queueing: bool
    basis: Basis | None
    reference_ms: float | None  # the latency of the reference; None for a class's limits
    fit: Fit  # how the current workload compares with the reference's
    multiple: float | None  # latency divided by the baseline, whatever the basis
    baseline_source: BaselineSource | None
    peers: tuple[str, ...]
    device_class: ClassName
    size_bytes: float | None
    size_changed_from_bytes: float | None
    flushing: bool
    ceiling: Ceiling | None
    is_archived: bool  # the reference is from sysstat's archive
    is_since_boot: bool  # the reference is the average since boot
    flush_share: float
    busy_pct: float
    waiting_pct: float | None  # an upper bound on the time that programs waited for this device, from I/O pressure
    normal_for: tuple[ClassName, ...] = ()  # if undecided, the classes of disk for which this latency is healthy
    too_slow_for: tuple[ClassName, ...] = ()

    @classmethod
    def of(cls, reading: Reading, pressure_pct: float | None = None) -> Latency:
        shown, comparison = reading.main_direction, reading.comparison
        workload, reference = (comparison.workload, comparison.reference) if comparison else (None, None)
        own = comparison.own if comparison else None
        baseline = own.baseline if own else None
        is_shown = workload is None or workload.operation == shown.name
        has_multiple = shown.saturation is not None if is_shown else baseline is not None
        busy_pct, is_undecided = (
            100 * reading.load.busy_share,
            reading.finding in (Finding.UNDECIDED, Finding.BUSY_UNDECIDED),
        )
        normal_for, too_slow_for = (
            classes_for(workload, reading.device_class) if workload and is_undecided else ((), ())
        )
        return cls(
            finding=reading.finding,
            direction=workload.operation if workload else shown.name,
            await_ms=workload.latency_ms if workload else shown.await_ms,
            iops=workload.iops if workload else shown.iops,
            queue_depth=reading.queue_depth,
            is_queueing=reading.is_queueing,
            basis=reference.basis if reference else None,
            reference_ms=reference.usual_ms if reference else None,
            fit=reference.fit if reference else Fit.LIKE,
            multiple=workload.latency_ms / baseline.await_ms if workload and baseline and has_multiple else None,
            baseline_source=baseline.source if baseline else None,
            peers=reference.peers if reference else (),
            device_class=reading.device_class.name,
            size_bytes=workload.size_bytes if workload else shown.size_bytes,
            size_changed_from_bytes=shown.size_changed_from_bytes if is_shown else None,
            flushing=workload is not None and workload.flushing,
            ceiling=ceiling_of(reading.window),
            is_archived=reference is not None and reference.is_archived,
            is_since_boot=reference is not None and reference.source == "since-boot",
            flush_share=workload.flush_share if workload else 0,
            busy_pct=busy_pct,
            waiting_pct=None if pressure_pct is None else min(pressure_pct, busy_pct),
            normal_for=normal_for,
            too_slow_for=too_slow_for,
        )


class SlowFsyncs(NamedTuple):
    """The evidence when a program's traced fsyncs are slow."""

    commit_ms: float
    reference_ms: float | None


class SlowMetadataCalls(NamedTuple):
    """The evidence when an NFS mount's metadata calls are slow."""

    await_ms: float
    reference_ms: float | None


def _evidence(latency: Latency, kind: Kind) -> Latency | SlowFsyncs | SlowMetadataCalls:
    if kind.delays_programs and latency.direction == "fsync":
        return SlowFsyncs(latency.await_ms or 0, latency.reference_ms)
    if kind.delays_programs and latency.direction == "call":
        return SlowMetadataCalls(latency.await_ms or 0, latency.reference_ms)
    return latency


def _has_queue(reading: Reading, kind: Kind) -> bool:
    return kind is not SLOW and reading.load.busy_depth >= policy.LOW_LOAD_BUSY_DEPTH


def _duty(reading: Reading, kind: Kind) -> float:
    """Return the share of the interval that counts towards the alert.

    A queue delays requests only while the device is busy. A slow device delays every request, so it counts for more.
    """
    load, workload = reading.load, reading.comparison.workload if reading.comparison else None
    if workload is None or reading.finding in (Finding.SILENTLY_BUSY, Finding.BACKLOG):
        return 1.0
    if _has_queue(reading, kind):
        return load.busy_share
    busy_share = max(load.busy_share, workload.depth if workload.operation in ("fsync", "call") else 0)
    return min(1.0, busy_share / policy.FULL_DUTY_BUSY_SHARE)


def _is_enough_alone(reading: Reading, observation: Observation) -> bool:
    """Return whether one report is enough to fire the alert.

    A log's first report may be its only report, and a report with no timestamp may cover minutes.
    """
    if reading.load.depth < policy.HIGH_IMPACT_DEPTH:
        return False
    return observation.is_first_report or (
        not observation.is_timed and reading.load.busy_share >= policy.UNTIMED_BUSY_SHARE
    )


def _may_be_rare_bursts(reading: Reading, observation: Observation) -> bool:
    """Return whether the report may be an average of rare bursts.

    A first report of unknown length may cover days. Its low util is then real, and not an old kernel's undercount.
    """
    return (
        observation.is_first_report
        and not observation.is_timed
        and 0 < (reading.util_pct or 0) < policy.RARE_BURSTS_UTIL_PCT
    )


def _cause(reading: Reading, latency: Latency, kind: Kind) -> Cause | None:
    """Return "device" if the device is slow although its workload has not changed."""
    is_discarding = reading.delta is not None and bool(reading.delta.discards)
    return "device" if kind is SLOW and latency.fit is Fit.LIKE and not is_discarding else None


def find(observation: Observation) -> Iterator[Problem]:
    for name, reading in observation.readings.items():
        if reading.finding.state.rank <= State.OK.rank:
            continue
        if kind := _KINDS.get(reading.finding):
            kind = INCONCLUSIVE if kind.delays_programs and _may_be_rare_bursts(reading, observation) else kind
            latency = Latency.of(reading, observation.system.pressure_pct)
            yield Problem(
                kind,
                _evidence(latency, kind),
                observation.period.began,
                name,
                basis=latency.basis,
                direction=reading.main_direction.name,
                cause=_cause(reading, latency, kind),
                excess_depth=reading.comparison.excess_depth if reading.comparison else None,
                duty=_duty(reading, kind),
                is_burst=_has_queue(reading, kind) and reading.load.busy_share < policy.BURST_BUSY_SHARE,
                pending_s=0 if _is_enough_alone(reading, observation) else None,
            )


RULE = Rule(find)
