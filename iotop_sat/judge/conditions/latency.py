"""Waits that are a multiple of what they should be. `judge/findings` has the rules, as every row needs them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.data.baselines import BaselineSource, Direction
from iotop_sat.judge.ceilings import Ceiling
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.debouncer import WAITING_SHARE
from iotop_sat.judge.problem import Cause, Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.baseline import Fit

SATURATED = Kind("saturated", Severity.WARNING, State.SATURATED, is_felt_above=True, has_culprits=True)
SLOW = Kind("slow", Severity.WARNING, State.SLOW, is_felt_above=True)


class Waits(NamedTuple):
    """How long the direction that was judged waits. A healthy device's reason is told from this too."""

    finding: Finding
    direction: Direction
    await_ms: float | None
    baseline_ms: float | None
    baseline_source: BaselineSource | None
    fit: Fit
    multiple: float | None
    queue: float | None
    is_queueing: bool
    size_bytes: float | None
    size_changed_from_bytes: float | None
    ceiling: Ceiling | None

    @classmethod
    def of(cls, reading: Reading) -> Waits:
        direction = reading.main_direction
        return cls(
            finding=reading.finding,
            direction=direction.name,
            await_ms=direction.await_ms,
            baseline_ms=direction.baseline.await_ms if direction.baseline else None,
            baseline_source=direction.baseline.source if direction.baseline else None,
            fit=direction.fit,
            multiple=direction.saturation,
            queue=reading.queue,
            is_queueing=reading.is_queueing,
            size_bytes=direction.size_bytes,
            size_changed_from_bytes=direction.size_changed_from_bytes,
            ceiling=reading.ceiling,
        )


def _cause_of_slowness(reading: Reading) -> Cause | None:
    """The device is to blame only if it is being asked for nothing new."""
    discarding = reading.activity is not None and bool(reading.activity.discards)
    return "device" if reading.main_direction.fit is Fit.LIKE and not discarding else None


class Latency:
    def find(self, seen: Observation) -> Iterator[Problem]:
        for reading in seen.readings.values():
            if not (reading.state.is_alarm or reading.finding.state.is_alarm):
                continue
            confirmed = reading.state.is_alarm
            state = reading.state if confirmed else reading.finding.state
            if state is State.STALLED or not (confirmed or (reading.queue or 0) >= WAITING_SHARE):
                continue
            waits = Waits.of(reading)
            yield Problem(
                SLOW if state is State.SLOW else SATURATED,
                waits,
                since=reading.onset if confirmed else seen.period.began,
                device=reading.name,
                basis="baseline",
                cause=_cause_of_slowness(reading) if state is State.SLOW else None,
                magnitude=reading.queue or 0,
                confirmed=confirmed,
                easing=not reading.finding.state.is_alarm,
            )


CONDITION = Latency
