"""What a wait can be compared with. Each kind of reference draws the same three lines."""

from __future__ import annotations

import math
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline
from iotop_sat.judge.problem import Basis
from iotop_sat.measure.baseline import Fit, size_ratio
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.learning import FLUSH_ALLOWANCE_MS, SLOWEST_HEALTHY_BYTES_MS, allowance
from iotop_sat.measure.spells import Spell
from iotop_sat.measure.work import DEEP_QUEUE, SATURATED_QUEUE

ALARM_MULTIPLE = 3.0  # past the knee of published curves, and beyond the noise of a mean
NEVER = math.inf


class Reference(NamedTuple):
    basis: Basis
    usual_ms: float | None  # the wait that it found; limits have none
    well_ms: float  # up to here the wait is no trouble
    queued_ms: float  # from here it is saturation, if a queue explains it
    slow_ms: float  # from here it is trouble, whatever the queue
    alone_ms: float  # the most that one such request takes by itself on the healthy device
    fit: Fit = Fit.LIKE  # how the present requests compare with those that it was taken from
    is_proof: bool = False  # it is known to show the device healthy, and not merely as it was found
    peers: tuple[str, ...] = ()


def _transfer_ms(direction: DirectionReading, bytes_ms: float) -> float:
    return (direction.size_bytes or 0) / bytes_ms


def _flush_ms(direction: DirectionReading, each_ms: float) -> float:
    return each_ms if direction.flushing or direction.name == "flush" else 0.0


def from_limits(direction: DirectionReading, device_class: DeviceClass, queue: float) -> Reference:
    transfer_ms = _transfer_ms(direction, device_class.stream_bytes_ms)
    slowest_extra_ms = _transfer_ms(direction, SLOWEST_HEALTHY_BYTES_MS) + _flush_ms(direction, FLUSH_ALLOWANCE_MS)
    flush_ms = _flush_ms(direction, device_class.flush_ms)
    slow_ms = device_class.sick_ms + slowest_extra_ms
    queued_ms = device_class.queued_ms + ALARM_MULTIPLE * transfer_ms + flush_ms
    return Reference(
        basis="limits",
        usual_ms=None,
        well_ms=device_class.well_ms + transfer_ms + flush_ms,
        queued_ms=min(queued_ms, slow_ms) if queue >= DEEP_QUEUE else slow_ms,
        slow_ms=slow_ms,
        alone_ms=device_class.believable_ms + slowest_extra_ms,
        is_proof=True,
    )


FLUSH_ALARM_MULTIPLE = 2  # the allowance for a flush is the slowest healthy disk's already
TRANSFER_SLACK = 1.5  # a mean size hides larger requests among the rest


def _scaled_up(basis: Basis, known: Baseline, direction: DirectionReading, device_class: DeviceClass) -> Reference:
    """For requests that are larger than the known ones, or have flushes among them, and may fairly take longer."""
    slowest = allowance(known, direction.size_bytes, direction.flushing)
    in_proportion_ms = known.await_ms * max(1.0, size_ratio(direction.size_bytes, known.size_bytes))
    ordinary_ms = min(in_proportion_ms, known.await_ms + _transfer_ms(direction, device_class.stream_bytes_ms))
    flush_ms = device_class.flush_ms if slowest.flush_ms else 0.0
    return Reference(
        basis=basis,
        usual_ms=known.await_ms,
        well_ms=TRANSFER_SLACK * slowest.transfer_ms + flush_ms,
        queued_ms=ALARM_MULTIPLE * (ordinary_ms + flush_ms),
        slow_ms=ALARM_MULTIPLE * slowest.transfer_ms + FLUSH_ALARM_MULTIPLE * slowest.flush_ms,
        alone_ms=slowest.transfer_ms + slowest.flush_ms,
        fit=Fit.HEAVIER,
    )


def from_baseline(direction: DirectionReading, device_class: DeviceClass, queue: float) -> Reference | None:
    baseline = direction.baseline
    if baseline is None or not direction.is_baseline_usable:
        return None
    is_believable = baseline.is_saved or baseline.await_ms <= from_limits(direction, device_class, 0).alone_ms
    is_proof = is_believable and (baseline.source != "learned" or baseline.corroborated)
    if direction.fit is Fit.HEAVIER:
        reference = _scaled_up("baseline", baseline, direction, device_class)
        # The allowance is the slowest disk's, so under it there is room for a queue's worth of trouble.
        clears = is_believable and queue < SATURATED_QUEUE
        return reference._replace(well_ms=reference.well_ms if clears else 0.0, is_proof=is_proof)

    expected_ms = max(baseline.await_ms, direction.usual_flush_ms)
    alarm_ms = well_ms = ALARM_MULTIPLE * expected_ms
    # A baseline that may be too high can prove trouble, but cannot rule it out.
    if not is_believable or (direction.fit is Fit.LIGHTER and queue >= DEEP_QUEUE):
        well_ms = 0.0
    elif baseline.source == "since-boot" and queue >= SATURATED_QUEUE:
        well_ms /= max(1.0, baseline.queue or 1)
    return Reference(
        basis="baseline",
        usual_ms=baseline.await_ms,
        well_ms=well_ms,
        queued_ms=alarm_ms,
        slow_ms=alarm_ms,
        alone_ms=expected_ms,
        fit=direction.fit,
        is_proof=is_proof and direction.fit is Fit.LIKE,
    )


MAX_EXCUSED_GROWTH = 3  # more throughput excuses as much more waiting, but never ten times the wait


def from_spell(spell: Spell, fit: Fit, direction: DirectionReading, device_class: DeviceClass) -> Reference:
    """It clears nothing: the spell may itself have been trouble."""
    if fit is Fit.HEAVIER:
        return _scaled_up("earlier", spell.waits, direction, device_class)._replace(well_ms=0.0)
    growth = min(MAX_EXCUSED_GROWTH, max(1.0, (direction.iops or 0) / spell.iops))
    expected_ms = max(spell.waits.await_ms, direction.usual_flush_ms)
    alarm_ms = ALARM_MULTIPLE * growth * expected_ms
    return Reference(
        "earlier",
        spell.waits.await_ms,
        well_ms=0.0,
        queued_ms=alarm_ms,
        slow_ms=alarm_ms,
        alone_ms=expected_ms,
        fit=fit,
    )


PEER_MULTIPLE = 4.0  # more than for a baseline, as like work is never quite the same work


def from_peers(names: tuple[str, ...], their_await_ms: float, limits: Reference) -> Reference:
    """They clear nothing, as all may be in trouble together. A queue that they do not have is no excuse."""
    slow_ms = max(PEER_MULTIPLE * their_await_ms, limits.well_ms)
    return Reference(
        "peers", their_await_ms, well_ms=0.0, queued_ms=NEVER, slow_ms=slow_ms, alone_ms=limits.alone_ms, peers=names
    )
