"""Detects discards that take the device's time away from reads and writes."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.rule import Observation


class Discarding(NamedTuple):
    iops: float
    await_ms: float


def discarding(problem: Problem, observation: Observation) -> Discarding | None:
    """Return the discard figures if discards explain the problem.

    fstrim sends one discard at a time, so it can keep the device busy with only a small share of the queue depth.
    """
    elapsed_s = observation.period.elapsed_s
    for name in problem.devices:
        delta = observation.readings[name].delta if name in observation.readings else None
        if delta is None or not (delta.discards and delta.discard_ms and delta.total_latency_ms):
            continue
        others = delta.requests - delta.discards
        others_ms = (delta.total_latency_ms - delta.discard_ms) / others if others else 0.0
        await_ms = delta.discard_ms / delta.discards
        is_main = (
            delta.discard_ms >= policy.MAIN_SHARE * delta.total_latency_ms
            or await_ms >= policy.SIMILAR_MULTIPLE * others_ms
        )
        if delta.discard_ms >= policy.HIGH_IMPACT_DEPTH * 1000 * elapsed_s and is_main:
            return Discarding(delta.discards / elapsed_s, await_ms)
    return None
