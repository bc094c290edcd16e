"""One direction's wait, set against its references. The first that finds trouble decides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.waits.harm import excuse_for
from iotop_sat.judge.waits.load import Circumstances
from iotop_sat.judge.waits.references import BUSY_MULTIPLE, PACE_SLACK, Reference
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.work import BUSY_QUEUE, MATERIAL_QUEUE, SATURATED_QUEUE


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
        if not trouble.finding.state.is_alarm:
            return trouble
        excuse = excuse_for(trouble.finding, direction, trouble.reference, around)
        return trouble._replace(finding=excuse or trouble.finding)
    clearing = [each for each in references if _is_well(direction, each, around.state)]
    if clearing:
        unproven = not any(each.is_proof for each in clearing)
        return Comparison(_health(direction, clearing[0], around), direction, clearing[0], unproven)
    if direction.waiting < MATERIAL_QUEUE:
        return Comparison(Finding.LITTLE_WAITING, direction, references[-1])
    is_burst = around.load.is_burst(direction, around.has_slowed)
    return Comparison(Finding.BURST if is_burst else Finding.UNDECIDED, direction, references[-1])


ALARM_ENDS_AT = 0.8  # of the line that began it, so that a wait on the line does not flap
WELL_ENDS_AT = 1.2  # likewise, for the limit that cleared it


def _trouble(direction: DirectionReading, reference: Reference, around: Circumstances) -> Finding | None:
    wait_ms, load = direction.await_ms or 0.0, around.load
    if around.state.is_alarm:
        wait_ms /= ALARM_ENDS_AT
    is_queued = wait_ms >= reference.queued_ms and load.has_queue and not around.has_slowed
    if not (is_queued or wait_ms >= reference.slow_ms):
        return None
    if load.is_burst(direction, around.has_slowed):
        return Finding.BURST
    if is_queued:
        return Finding.SATURATION if load.queue >= SATURATED_QUEUE else Finding.QUEUEING
    return Finding.SLOWNESS


def _is_well(direction: DirectionReading, reference: Reference, state: State) -> bool:
    slack = WELL_ENDS_AT if state is State.OK and reference.basis == "limits" else 1.0
    return (direction.await_ms or 0) <= slack * reference.well_ms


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
    if wait_ms < near * reference.spacing_ms / PACE_SLACK:
        return Finding.HEAVIER_REQUESTS  # more of them are flushes
    return Finding.QUEUEING if around.load.queue >= BUSY_QUEUE else Finding.SMALL_RISE
