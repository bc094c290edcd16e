"""Waits that are far longer than they should be. `judge/waits/` has the rules, as every row needs them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat.data.baselines import BaselineSource, Direction
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Basis, Cause, Culprits, Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import Finding, State
from iotop_sat.judge.waits.ceilings import Ceiling
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.device_class import ClassName
from iotop_sat.measure.work import HELD_UP_QUEUE

SATURATED = Kind(
    "saturated",
    Severity.WARNING,
    State.SATURATED,
    is_felt_above=True,
    recurs=True,
    culprits=Culprits.HEAVIEST,
    is_waited_for=True,
)
SLOW = Kind(
    "slow", Severity.WARNING, State.SLOW, is_felt_above=True, recurs=True, culprits=Culprits.BULK, is_waited_for=True
)


class Waits(NamedTuple):
    """How long the direction that was judged waits. A healthy device's reason is told from this too."""

    finding: Finding
    direction: Direction
    await_ms: float | None
    iops: float | None
    queue: float | None
    is_queueing: bool
    basis: Basis | None
    reference_ms: float | None  # the wait that it was compared with; limits have none
    fit: Fit  # of the present requests to the reference's
    multiple: float | None  # over the baseline, whatever the basis
    baseline_source: BaselineSource | None
    peers: tuple[str, ...]
    device_class: ClassName
    size_bytes: float | None
    size_changed_from_bytes: float | None
    flushing: bool
    ceiling: Ceiling | None
    is_archived: bool = False  # the reference is from sysstat's archive

    @classmethod
    def of(cls, reading: Reading) -> Waits:
        direction = reading.comparison.direction if reading.comparison else reading.main_direction
        reference = reading.comparison.reference if reading.comparison else None
        return cls(
            finding=reading.finding,
            direction=direction.name,
            await_ms=direction.await_ms,
            iops=direction.iops,
            queue=reading.queue,
            is_queueing=reading.is_queueing,
            basis=reference.basis if reference else None,
            reference_ms=reference.usual_ms if reference else None,
            fit=reference.fit if reference else Fit.LIKE,
            multiple=direction.saturation,
            baseline_source=direction.baseline.source if direction.baseline else None,
            peers=reference.peers if reference else (),
            device_class=reading.device_class.name,
            size_bytes=direction.size_bytes,
            size_changed_from_bytes=direction.size_changed_from_bytes,
            flushing=direction.flushing,
            ceiling=reading.ceiling,
            is_archived=reference is not None and reference.is_archived,
        )


def _cause_of_slowness(reading: Reading, waits: Waits) -> Cause | None:
    """The device is to blame only if it is being asked for nothing new."""
    discarding = reading.activity is not None and bool(reading.activity.discards)
    return "device" if waits.fit is Fit.LIKE and not discarding else None


def _problem(reading: Reading, state: State, seen: Observation) -> Problem:
    waits, confirmed = Waits.of(reading), reading.state.is_alarm
    return Problem(
        SLOW if state is State.SLOW else SATURATED,
        waits,
        since=reading.onset if confirmed else seen.period.began,
        device=reading.name,
        basis=waits.basis,
        direction=reading.main_direction.name,
        cause=_cause_of_slowness(reading, waits) if state is State.SLOW else None,
        magnitude=reading.queue or 0,
        confirmed=confirmed,
    )


class Latency:
    def __init__(self) -> None:
        self._last: dict[str, Problem] = {}

    def find(self, seen: Observation) -> Iterable[Problem]:
        before, self._last = self._last, {}
        for name, reading in seen.readings.items():
            state, found = reading.state, reading.finding.state
            if state is State.STALLED or not (state.is_alarm or found.is_alarm):
                continue
            if not state.is_alarm:
                if (reading.queue or 0) >= HELD_UP_QUEUE:
                    self._last[name] = _problem(reading, found, seen)
            elif found is state or name not in before or not before[name].confirmed:
                self._last[name] = _problem(reading, state, seen)._replace(easing=not found.is_alarm)
            else:  # until the state changes, the evidence that bore it out is what stands
                self._last[name] = before[name]._replace(easing=True)
        return self._last.values()


CONDITION = Latency
