"""No alarm without harm: the reasons for which too long a wait is still none."""

from __future__ import annotations

from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.waits.load import Circumstances, Load
from iotop_sat.judge.waits.references import Reference
from iotop_sat.measure.device_class import SPINNING, DeviceClass
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.work import HELD_UP_QUEUE, MATERIAL_QUEUE

# A mean queue under 1 is also about the share of the time for which something waits.
STILL_HELD_UP_QUEUE = 0.25  # once suspected; of a few long requests, more end in one interval than in the next
LEAST_IOPS = 5  # with less waiting, fewer requests than this are housekeeping
COMBINED_MATERIAL_QUEUE = 0.25  # a combined await also rises when a few reads follow cached writes


def _holds_little_up(direction: DirectionReading, load: Load, state: State) -> bool:
    if (direction.iops or 0) >= LEAST_IOPS:
        return direction.waiting < (COMBINED_MATERIAL_QUEUE if direction.name == "mixed" else MATERIAL_QUEUE)
    least_queue = STILL_HELD_UP_QUEUE if state is State.BUSY or state.is_alarm else HELD_UP_QUEUE
    return load.with_unbooked(direction.waiting) < least_queue


SLOW_EXCESS_MS = 1.0  # pacing or a power state can triple a fast device's wait by less than this,
FAR_MULTIPLE = 8  # but not multiply it by this,
FAR_BUSY_MULTIPLE = 5  # nor by this while it is kept busy
FLUSH_EXCESS_MS = 5.0  # a flush takes as long as its cache needs, which varies more


def _is_slight(alarm: Finding, direction: DirectionReading, usual_ms: float) -> bool:
    wait_ms = direction.await_ms or 0.0
    if direction.name == "flush":
        return wait_ms - usual_ms < FLUSH_EXCESS_MS
    far = FAR_BUSY_MULTIPLE if direction.waiting >= HELD_UP_QUEUE else FAR_MULTIPLE
    return alarm is Finding.SLOWNESS and wait_ms - usual_ms < SLOW_EXCESS_MS and wait_ms < far * usual_ms


def _may_be_seeking(direction: DirectionReading, reference: Reference, device_class: DeviceClass) -> bool:
    """A spinning disk is many times faster from its cache or in sequence, which is all that this run may have seen."""
    is_found = reference.basis == "earlier" or (
        reference.basis == "baseline" and direction.baseline is not None and not direction.baseline.is_saved
    )
    is_of_old_log = direction.name == "mixed" and not reference.is_archived  # only they have a combined await
    may_spin = device_class is SPINNING or is_of_old_log
    return is_found and may_spin and (direction.await_ms or 0) <= SPINNING.well_ms


def excuse_for(
    alarm: Finding, direction: DirectionReading, reference: Reference, around: Circumstances
) -> Finding | None:
    if _holds_little_up(direction, around.load, around.state):
        return Finding.HARMLESS
    if _is_slight(alarm, direction, reference.usual_ms or 0.0):
        return Finding.SLIGHT
    if alarm is Finding.SLOWNESS and _may_be_seeking(direction, reference, around.device_class):
        return Finding.SEEKING
    return None
