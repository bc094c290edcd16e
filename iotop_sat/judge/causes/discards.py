"""Discards that take the device's time from reads and writes."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.rule import Observation


class Discarding(NamedTuple):
    iops: float
    await_ms: float


def discarding(problem: Problem, seen: Observation) -> Discarding | None:
    """fstrim sends one discard at a time, so its share of the waiting can be small while it keeps the device busy."""
    elapsed_s = seen.period.elapsed_s
    for name in problem.devices:
        activity = seen.readings[name].activity if name in seen.readings else None
        if activity is None or not (activity.discards and activity.discard_ms and activity.waited_ms):
            continue
        others = activity.requests - activity.discards
        others_ms = (activity.waited_ms - activity.discard_ms) / others if others else 0.0
        await_ms = activity.discard_ms / activity.discards
        is_main = (
            activity.discard_ms >= policy.MAIN_SHARE * activity.waited_ms
            or await_ms >= policy.SIMILAR_MULTIPLE * others_ms
        )
        if activity.discard_ms >= policy.HELD_UP_DEPTH * 1000 * elapsed_s and is_main:
            return Discarding(activity.discards / elapsed_s, await_ms)
    return None
