"""Signals from each device's latency. `judge/compare` has made the finding, as every row needs one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.baselines import BaselineSource
from iotop_sat.judge.problem import Cause, Culprits, Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.references import Basis, classes_for
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.states import UNMEASURED, Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.ceilings import Ceiling, ceiling_of
from iotop_sat.measure.work import Operation
from iotop_sat.policy import ClassName

SATURATED = Kind(
    "saturated",
    Severity.WARNING,
    State.SATURATED,
    pending_s=policy.CONFIRM_S,
    resolve_s=policy.CONFIRM_S,
    family="latency",
    is_felt_above=True,
    culprits=Culprits.HEAVIEST,
    is_waited_for=True,
    explains=("outlier",),
)
SLOW = SATURATED._replace(name="slow", state=State.SLOW, culprits=Culprits.BULK)
# These two are never listed as problems. They have alerts so that a row's state does not flicker.
DOUBT = Kind("doubt", Severity.NOTICE, State.UNKNOWN, policy.CONFIRM_S, policy.CONFIRM_S, family="doubt")
BOTTLENECK = DOUBT._replace(name="bottleneck", state=State.BUSY)
QUEUEING = Kind("queueing", Severity.NOTICE, State.BUSY, policy.CONFIRM_S, policy.CONFIRM_S)

_KINDS = {
    Finding.SATURATION: SATURATED,
    Finding.SLOWNESS: SLOW,
    Finding.QUEUEING: QUEUEING,
    Finding.BOTTLENECK: BOTTLENECK,
    **{each: DOUBT for each in Finding if each.state is State.UNKNOWN and each not in UNMEASURED},
}


class Latency(NamedTuple):
    """The operation that was judged. A healthy device's reason is told from this too. Its fields are JSON keys."""

    finding: Finding
    direction: Operation
    await_ms: float | None
    iops: float | None
    queue_depth: float | None
    is_queueing: bool
    basis: Basis | None
    reference_ms: float | None  # the latency that it was compared with; a class's limits have none
    fit: Fit  # of the present requests to the reference's
    multiple: float | None  # of the baseline, whatever the basis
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
    waiting_pct: float | None  # of the time, at most, that programs waited for this device, by I/O pressure
    normal_for: tuple[ClassName, ...] = ()  # if it is undecided: the classes of disk for which it would be healthy
    too_slow_for: tuple[ClassName, ...] = ()

    @classmethod
    def of(cls, reading: Reading, pressure_pct: float | None = None) -> Latency:
        shown, comparison = reading.main_direction, reading.comparison
        work, reference = (comparison.work, comparison.reference) if comparison else (None, None)
        own = comparison.own if comparison else None
        baseline = own.baseline if own else None
        is_shown = work is None or work.operation == shown.name
        has_multiple = shown.saturation is not None if is_shown else baseline is not None
        busy_pct, is_undecided = (
            100 * reading.load.busy_share,
            reading.finding in (Finding.UNDECIDED, Finding.BOTTLENECK),
        )
        normal_for, too_slow_for = classes_for(work, reading.device_class) if work and is_undecided else ((), ())
        return cls(
            finding=reading.finding,
            direction=work.operation if work else shown.name,
            await_ms=work.latency_ms if work else shown.await_ms,
            iops=work.iops if work else shown.iops,
            queue_depth=reading.queue_depth,
            is_queueing=reading.is_queueing,
            basis=reference.basis if reference else None,
            reference_ms=reference.usual_ms if reference else None,
            fit=reference.fit if reference else Fit.LIKE,
            multiple=work.latency_ms / baseline.await_ms if work and baseline and has_multiple else None,
            baseline_source=baseline.source if baseline else None,
            peers=reference.peers if reference else (),
            device_class=reading.device_class.name,
            size_bytes=work.size_bytes if work else shown.size_bytes,
            size_changed_from_bytes=shown.size_changed_from_bytes if is_shown else None,
            flushing=work is not None and work.flushing,
            ceiling=ceiling_of(reading.window),
            is_archived=reference is not None and reference.is_archived,
            is_since_boot=reference is not None and reference.source == "since-boot",
            flush_share=work.flush_share if work else 0,
            busy_pct=busy_pct,
            waiting_pct=None if pressure_pct is None else min(pressure_pct, busy_pct),
            normal_for=normal_for,
            too_slow_for=too_slow_for,
        )


class Commits(NamedTuple):
    """The evidence when it is a program's traced fsyncs that have slowed."""

    commit_ms: float
    reference_ms: float | None


class NameCalls(NamedTuple):
    """The evidence when it is an NFS mount's calls about names and attributes that have slowed."""

    await_ms: float
    reference_ms: float | None


def _evidence(latency: Latency, kind: Kind) -> Latency | Commits | NameCalls:
    if kind.is_waited_for and latency.direction == "fsync":
        return Commits(latency.await_ms or 0, latency.reference_ms)
    if kind.is_waited_for and latency.direction == "call":
        return NameCalls(latency.await_ms or 0, latency.reference_ms)
    return latency


def _has_queue(reading: Reading, kind: Kind) -> bool:
    return kind is not SLOW and reading.load.busy_depth >= policy.LOW_LOAD_BUSY_DEPTH


def _duty(reading: Reading, kind: Kind) -> float:
    """A queue delays requests only while the device is busy. A slow device is slow whenever it is asked."""
    load, work = reading.load, reading.comparison.work if reading.comparison else None
    if work is None or reading.finding in (Finding.SILENTLY_BUSY, Finding.BACKLOG):
        return 1.0
    if _has_queue(reading, kind):
        return load.busy_share
    busy_share = max(load.busy_share, work.depth if work.operation in ("fsync", "call") else 0)
    return min(1.0, busy_share / policy.FULL_DUTY_BUSY_SHARE)


def _is_enough_alone(reading: Reading, seen: Observation) -> bool:
    """A log's first report may be all that there is, and one with no timestamp may stand for minutes."""
    if reading.load.depth < policy.HELD_UP_DEPTH:
        return False
    return seen.is_first_report or (not seen.is_timed and reading.load.busy_share >= policy.HELD_UP_DEPTH)


def _may_be_rare_bursts(reading: Reading, seen: Observation) -> bool:
    """A report of unknown length may cover days. Its low util is then true, and not an old kernel's undercount."""
    return seen.is_first_report and not seen.is_timed and 0 < (reading.util_pct or 0) < 100 * policy.MIN_DEPTH


def _cause(reading: Reading, latency: Latency, kind: Kind) -> Cause | None:
    """The device is to blame only if it is being asked for nothing new."""
    is_discarding = reading.delta is not None and bool(reading.delta.discards)
    return "device" if kind is SLOW and latency.fit is Fit.LIKE and not is_discarding else None


def find(seen: Observation) -> Iterator[Problem]:
    for name, reading in seen.readings.items():
        if reading.finding.state.rank <= State.OK.rank:
            continue
        if kind := _KINDS.get(reading.finding):
            kind = DOUBT if kind.is_waited_for and _may_be_rare_bursts(reading, seen) else kind
            latency = Latency.of(reading, seen.system.pressure_pct)
            yield Problem(
                kind,
                _evidence(latency, kind),
                seen.period.began,
                name,
                basis=latency.basis,
                direction=reading.main_direction.name,
                cause=_cause(reading, latency, kind),
                excess_depth=reading.comparison.excess_depth if reading.comparison else None,
                duty=_duty(reading, kind),
                is_burst=_has_queue(reading, kind) and reading.load.busy_share < policy.BURST_BUSY_SHARE,
                pending_s=0 if _is_enough_alone(reading, seen) else None,
            )


RULE = Rule(find)
