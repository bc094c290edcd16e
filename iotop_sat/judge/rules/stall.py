"""Signals requests that are outstanding and do not complete. `judge/stall_detection` makes the finding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.stall_detection import is_stuck, outstanding_depth
from iotop_sat.judge.states import Finding, State

STALLED = Kind(
    "stalled", Severity.CRITICAL, State.STALLED, resolve_s=policy.CONFIRM_S, propagates_up=True, delays_programs=True
)


class Stall(NamedTuple):
    in_flight: int | None  # None in a log, where the stall is inferred
    queue_depth: float | None
    iops: float  # the requests that still complete, when only some hang
    in_fits: bool  # a few requests completed a moment ago, between two stalls


def find(observation: Observation) -> Iterator[Problem]:
    for name, reading in observation.readings.items():
        if reading.finding.state is not State.STALLED or reading.delta is None:
            continue
        run, samples = reading.window.latest_run(is_stuck), reading.window.samples
        earlier = samples[: len(samples) - len(run.samples)]
        # A burst that begins late in an interval is accounted in the next. Until then it looks like a partial stall.
        may_be_a_burst = reading.finding is Finding.PARTIAL_STALL and not observation.is_first_report
        pending_s = 2 * policy.STALLED_S - policy.JITTER_S if may_be_a_burst else 0
        stall = Stall(
            in_flight=reading.in_flight,
            queue_depth=reading.queue_depth,
            iops=reading.delta.requests / observation.period.elapsed_s,
            in_fits=len(run.samples) == 1 and len(earlier) > 1 and is_stuck(*earlier[-2]),
        )
        since = run.samples[0][0].began if run.samples else observation.period.began
        depth = max(1.0, outstanding_depth(observation.period, reading.delta))
        yield Problem(STALLED, stall, since, name, cause="device", excess_depth=depth, pending_s=pending_s)


RULE = Rule(find)
