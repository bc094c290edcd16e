"""Discards that take the device's time from reads and writes."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Problem

# fstrim sends one at a time, so its share of a crowd's waiting can be small while it keeps the device busy.
BUSY_SHARE = 0.5  # of the interval
WAITING_SHARE = 0.25
SLOWER_MULTIPLE = 2  # than the other requests; with neither of these, they only queue like the rest


class Discarding(NamedTuple):
    iops: float
    await_ms: float


def discarding(problem: Problem, seen: Observation) -> Discarding | None:
    elapsed_s = seen.period.elapsed_s
    for name in problem.devices:
        activity = seen.readings[name].activity if name in seen.readings else None
        if activity is None or not (activity.discards and activity.discard_ms and activity.waited_ms):
            continue
        others = activity.requests - activity.discards
        others_ms = (activity.waited_ms - activity.discard_ms) / others if others else 0.0
        await_ms = activity.discard_ms / activity.discards
        is_main = activity.discard_ms >= WAITING_SHARE * activity.waited_ms or await_ms >= SLOWER_MULTIPLE * others_ms
        if activity.discard_ms >= BUSY_SHARE * 1000 * elapsed_s and is_main:
            return Discarding(activity.discards / elapsed_s, await_ms)
    return None
