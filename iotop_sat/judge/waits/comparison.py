"""One direction's wait, set against its references. The first that finds trouble decides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.waits.load import Load
from iotop_sat.judge.waits.references import Reference
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.work import BUSY_QUEUE, MATERIAL_QUEUE, SATURATED_QUEUE


class Circumstances(NamedTuple):
    """What is true of the whole device."""

    load: Load
    has_slowed: bool  # it does too little for its queue to be the reason for anything
    state: State  # its present one


class Comparison(NamedTuple):
    finding: Finding
    direction: DirectionReading
    reference: Reference
    unproven: bool = False  # it is as it was found, and nothing shows that it was well then


def compare(direction: DirectionReading, references: Sequence[Reference], around: Circumstances) -> Comparison:
    """`references` are best first, and end with the class's limits or with one that is final."""
    findings = [(_trouble(direction, each, around), each) for each in references]
    troubles = [Comparison(finding, direction, each) for finding, each in findings if finding]
    if troubles:
        # Peers that keep up with the same work show that it is this device, whatever its queue.
        trouble = next((each for each in troubles if each.reference.basis == "peers"), troubles[0])
        is_harmless = trouble.finding.state.is_alarm and not _is_harmful(trouble, around.state)
        return trouble._replace(finding=Finding.HARMLESS) if is_harmless else trouble
    clearing = [each for each in references if _is_well(direction, each, around.state)]
    if clearing:
        unproven = not any(each.is_proof for each in clearing)
        return Comparison(_health(direction, clearing[0], around), direction, clearing[0], unproven)
    if direction.waiting < MATERIAL_QUEUE:
        return Comparison(Finding.LITTLE_WAITING, direction, references[-1])
    return Comparison(Finding.BURST if around.load.is_brief else Finding.UNDECIDED, direction, references[-1])


ALARM_ENDS_AT = 0.8  # of the line that began it, so that a wait on the line does not flap
WELL_ENDS_AT = 1.2  # likewise, for the limit that cleared it


def _trouble(direction: DirectionReading, reference: Reference, around: Circumstances) -> Finding | None:
    wait_ms, load = direction.await_ms or 0.0, around.load
    if around.state.is_alarm:
        wait_ms /= ALARM_ENDS_AT
    if wait_ms >= reference.queued_ms and load.has_queue and not around.has_slowed:
        return Finding.BURST if load.is_brief or load.queue < SATURATED_QUEUE else Finding.SATURATION
    if wait_ms >= reference.slow_ms:
        return Finding.BURST if load.is_brief else Finding.SLOWNESS
    return None


def _is_well(direction: DirectionReading, reference: Reference, state: State) -> bool:
    slack = WELL_ENDS_AT if state is State.OK and reference.basis == "limits" else 1.0
    return (direction.await_ms or 0) <= slack * reference.well_ms


BUSY_MULTIPLE = 1.4  # where published curves begin to bend
BUSY_ENDS_MULTIPLE = 1.25


def _health(direction: DirectionReading, reference: Reference, around: Circumstances) -> Finding:
    if reference.basis == "limits":
        return Finding.WITHIN_LIMITS
    if reference.fit is Fit.HEAVIER:
        return Finding.HEAVIER_REQUESTS
    wait_ms = direction.await_ms or 0.0
    near = BUSY_ENDS_MULTIPLE if around.state is State.BUSY or around.state.is_alarm else BUSY_MULTIPLE
    if wait_ms < near * (reference.usual_ms or 0):
        return Finding.NEAR_BASELINE
    if wait_ms < near * reference.alone_ms:
        return Finding.HEAVIER_REQUESTS  # more of them are flushes
    return Finding.QUEUEING if around.load.queue >= BUSY_QUEUE else Finding.SMALL_RISE


HELD_UP_SHARE = 0.5  # of the time: something that waits this much is harmed, however few its requests
STILL_HELD_UP_SHARE = 0.25  # once suspected; of a few long requests, more end in one interval than in the next
LEAST_IOPS = 5  # with less waiting, fewer requests than this are housekeeping
COMBINED_MATERIAL_QUEUE = 0.25  # a combined await also rises when a few reads follow cached writes

SLOW_EXCESS_MS = 1.0  # pacing or a power state can triple a fast device's wait by less than this,
FAR_MULTIPLE = 8  # but not multiply it by this
FLUSH_EXCESS_MS = 5.0  # a flush takes as long as its cache needs, which varies more


def _is_harmful(comparison: Comparison, state: State) -> bool:
    direction, usual_ms = comparison.direction, comparison.reference.usual_ms or 0.0
    wait_ms = direction.await_ms or 0.0
    if direction.name == "flush" and wait_ms - usual_ms < FLUSH_EXCESS_MS:
        return False
    is_slight = wait_ms - usual_ms < SLOW_EXCESS_MS and wait_ms < FAR_MULTIPLE * usual_ms
    if comparison.finding is Finding.SLOWNESS and is_slight:
        return False
    if (direction.iops or 0) >= LEAST_IOPS:
        return direction.waiting >= (COMBINED_MATERIAL_QUEUE if direction.name == "mixed" else MATERIAL_QUEUE)
    return direction.waiting >= (STILL_HELD_UP_SHARE if state is State.BUSY or state.is_alarm else HELD_UP_SHARE)
