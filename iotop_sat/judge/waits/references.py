"""What a wait can be compared with. Each kind of reference draws the same three lines."""

from __future__ import annotations

import math
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline
from iotop_sat.judge.problem import Basis
from iotop_sat.judge.waits.peers import PeerWaits
from iotop_sat.measure.baseline import Fit, size_ratio
from iotop_sat.measure.device_class import SPINNING, DeviceClass
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.learning import FLUSH_ALLOWANCE_MS, SLOWEST_HEALTHY_BYTES_MS, allowance, is_believable
from iotop_sat.measure.spells import Spell
from iotop_sat.measure.work import BUSY_QUEUE, DEEP_QUEUE, SATURATED_QUEUE

ALARM_MULTIPLE = 3.0  # past the knee of published curves, and beyond the noise of a mean
BUSY_MULTIPLE = 1.4  # where those curves begin to bend
# Under a queue, a healthy device does at least as much as it would one request at a time. This leaves room for error.
PACE_SLACK = 2.0

NEVER = math.inf
CLEARS_NOTHING = 0.0


class Reference(NamedTuple):
    basis: Basis
    usual_ms: float | None  # the wait that it found; limits have none
    well_ms: float  # up to here the wait is no trouble
    queued_ms: float  # from here it is saturation, if a queue explains it
    slow_ms: float  # from here it is trouble, whatever the queue
    spacing_ms: float  # under a queue, the healthy device completes such requests at least this often
    fit: Fit = Fit.LIKE  # how the present requests compare with those that it was taken from
    is_proof: bool = False  # it is known to show the device healthy, and not merely as it was found
    peers: tuple[str, ...] = ()
    is_archived: bool = False  # "earlier" is sysstat's archive, and not this run


def _transfer_ms(direction: DirectionReading, bytes_ms: float) -> float:
    return (direction.size_bytes or 0) / bytes_ms


FLUSHES_WAITED_FOR = 2  # a write that asks for a flush may first wait for the one under way


def _flush_ms(direction: DirectionReading, most_ms: float) -> float:
    """What flushes may add to the wait. Those that are measured to be fast excuse no more than they take."""
    if direction.flushing and direction.flush_await_ms:
        return min(most_ms, FLUSHES_WAITED_FOR * direction.flush_await_ms)
    return most_ms if direction.flushing or direction.name == "flush" else 0.0


# The deeper the queue, the surer it is that a wait is queueing: (least queue, factor for the class's `queued_ms`).
QUEUED_FACTORS = ((32, 0.8), (DEEP_QUEUE, 1), (4, 5 / 3))


def from_limits(direction: DirectionReading, device_class: DeviceClass, queue: float) -> Reference:
    transfer_ms = _transfer_ms(direction, device_class.stream_bytes_ms)
    slowest_transfer_ms = _transfer_ms(direction, SLOWEST_HEALTHY_BYTES_MS)
    flush_ms = _flush_ms(direction, device_class.flush_ms)
    slow_ms = device_class.sick_ms + slowest_transfer_ms + _flush_ms(direction, FLUSH_ALLOWANCE_MS)
    factor = next((factor for least, factor in QUEUED_FACTORS if queue >= least), NEVER)
    return Reference(
        basis="limits",
        usual_ms=None,
        well_ms=device_class.well_ms + transfer_ms + flush_ms,
        queued_ms=min(slow_ms, factor * device_class.queued_ms + ALARM_MULTIPLE * transfer_ms + flush_ms),
        slow_ms=slow_ms,
        spacing_ms=device_class.usual_ms[1] + slowest_transfer_ms + flush_ms,
        is_proof=True,
    )


FLUSH_ALARM_MULTIPLE = 2  # the allowance for a flush is the slowest healthy disk's already
SCALED_ALARM_MULTIPLE = 2.5  # less than for like requests, as what is added for their size is a slow disk's already
TRANSFER_SLACK = 1.5  # a mean size hides larger requests among the rest


def _scaled_up(basis: Basis, known: Baseline, direction: DirectionReading, device_class: DeviceClass) -> Reference:
    """For requests that are larger than the known ones, or have flushes among them, and may fairly take longer."""
    slowest = allowance(known, direction.size_bytes, direction.flushing)
    in_proportion_ms = known.await_ms * max(1.0, size_ratio(direction.size_bytes, known.size_bytes))
    ordinary_ms = min(in_proportion_ms, known.await_ms + _transfer_ms(direction, device_class.stream_bytes_ms))
    slowest_flush_ms = _flush_ms(direction, slowest.flush_ms)
    flush_ms = min(slowest_flush_ms, device_class.flush_ms)
    return Reference(
        basis=basis,
        usual_ms=known.await_ms,
        well_ms=TRANSFER_SLACK * slowest.transfer_ms + flush_ms,
        queued_ms=SCALED_ALARM_MULTIPLE * (ordinary_ms + flush_ms),
        slow_ms=ALARM_MULTIPLE * slowest.transfer_ms + FLUSH_ALARM_MULTIPLE * slowest_flush_ms,
        spacing_ms=PACE_SLACK * (slowest.transfer_ms + slowest_flush_ms),
        fit=Fit.HEAVIER,
    )


def _multiples_of(basis: Basis, known: Baseline, direction: DirectionReading, fit: Fit, growth: float = 1) -> Reference:
    """For requests that are no heavier than the known ones."""
    expected_ms = max(known.await_ms, direction.usual_flush_ms)
    alarm_ms = ALARM_MULTIPLE * growth * expected_ms
    return Reference(
        basis=basis,
        usual_ms=known.await_ms,
        well_ms=alarm_ms,
        queued_ms=alarm_ms,
        slow_ms=alarm_ms,
        spacing_ms=PACE_SLACK * expected_ms,
        fit=fit,
    )


def from_baseline(direction: DirectionReading, device_class: DeviceClass, queue: float) -> Reference | None:
    baseline = direction.baseline
    if baseline is None or not direction.is_baseline_usable:
        return None
    if direction.fit is Fit.HEAVIER:
        reference = _scaled_up("baseline", baseline, direction, device_class)
    else:
        reference = _multiples_of("baseline", baseline, direction, direction.fit)
    limits = from_limits(direction, device_class, queue)
    ordinary_ms = max(limits.well_ms, limits.spacing_ms)  # the slowest healthy device of the class takes no longer
    is_borne_out = (baseline.source != "learned" or baseline.corroborated) and baseline.await_ms <= ordinary_ms
    is_proof = (baseline.is_saved or is_borne_out) and direction.fit is not Fit.LIGHTER

    # A baseline that may be too high can prove trouble, but cannot rule it out.
    well_ms = reference.well_ms
    if not (baseline.is_saved or is_believable(baseline, device_class)):
        well_ms = CLEARS_NOTHING
    elif direction.fit is not Fit.LIKE and queue >= (SATURATED_QUEUE if direction.fit is Fit.HEAVIER else DEEP_QUEUE):
        well_ms = CLEARS_NOTHING  # under its allowance there is room for a queue's worth of trouble
    elif baseline.source == "since-boot" and queue >= SATURATED_QUEUE:
        well_ms /= max(1.0, baseline.queue or 1)
    elif not baseline.is_saved and queue < BUSY_QUEUE:
        well_ms = min(well_ms, max(ordinary_ms, BUSY_MULTIPLE * baseline.await_ms))
    return reference._replace(well_ms=well_ms, is_proof=is_proof)


MAX_EXCUSED_GROWTH = 3  # more throughput excuses as much more waiting, but never ten times the wait


def from_spell(spell: Spell, fit: Fit, direction: DirectionReading, device_class: DeviceClass) -> Reference:
    """It clears nothing: the spell may itself have been trouble."""
    if fit is Fit.HEAVIER:
        reference = _scaled_up("earlier", spell.waits, direction, device_class)
    else:
        growth = min(MAX_EXCUSED_GROWTH, max(1.0, (direction.iops or 0) / spell.iops))
        reference = _multiples_of("earlier", spell.waits, direction, fit, growth)
    return reference._replace(well_ms=CLEARS_NOTHING)


PEER_MULTIPLE = 4.0  # more than for a baseline, as like work is never quite the same work


def from_peers(peers: PeerWaits, limits: Reference) -> Reference:
    """They clear nothing, as all may be in trouble together. A queue that they do not have is no excuse."""
    least_ms = limits.well_ms if peers.are_like_hardware else max(limits.well_ms, SPINNING.well_ms)
    return Reference(
        basis="peers",
        usual_ms=peers.await_ms,
        well_ms=CLEARS_NOTHING,
        queued_ms=NEVER,
        slow_ms=max(PEER_MULTIPLE * peers.await_ms, least_ms),
        spacing_ms=limits.spacing_ms,
        peers=peers.names,
    )
