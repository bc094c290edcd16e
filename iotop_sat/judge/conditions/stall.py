"""Requests that are outstanding and do not complete. `judge/stalls` watches for them, before any await is weighed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.states import Finding, State

STALLED = Kind("stalled", Severity.CRITICAL, State.STALLED, is_felt_above=True, recurs=True, is_waited_for=True)


class Stall(NamedTuple):
    in_flight: int | None  # None in a log, where the stall is inferred
    queue: float | None
    iops: float  # of the requests that still complete, when only some hang
    in_fits: bool  # something did complete in this interval, between two stalls


class Stalls:
    def find(self, seen: Observation) -> Iterator[Problem]:
        for reading in seen.readings.values():
            if reading.state is State.STALLED:
                yield Problem(
                    STALLED,
                    Stall(
                        in_flight=reading.in_flight,
                        queue=reading.queue,
                        iops=reading.activity.requests / seen.period.elapsed_s if reading.activity else 0,
                        in_fits=reading.finding is Finding.STALL_ENDED,
                    ),
                    since=reading.onset,
                    device=reading.name,
                    cause="device",
                    magnitude=reading.in_flight or 0,
                )


CONDITION = Stalls
