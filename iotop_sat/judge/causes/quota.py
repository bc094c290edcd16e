"""A rate that is held flat at a figure that somebody chose. Hardware's own limit is neither so flat nor so round."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from iotop_sat.base.units import KIB, MIB
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.conditions.latency import SATURATED
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.measure import stack
from iotop_sat.measure.cloud_quotas import MB, allowances_of
from iotop_sat.measure.device_class import CLOUD, UNKNOWN

FLAT_FOR_S = 2.9
KEPT_INTERVALS = 20
# Each interval is this near their mean, and the mean this near the figure, give or take a request or two.
FLAT_WITHIN, ROUND_WITHIN, KNOWN_WITHIN = 0.02, 0.005, 0.03
EDGE_REQUESTS = 2
ROUND_FIGURES = (1, 1.2, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 8, 10)
FALL = 1.3  # from this many times the ceiling, as when burst credits end
LARGE_REQUEST_BYTES = 128 * KIB  # a quota of throughput is met first by requests of this size or more


class Quota(NamedTuple):
    iops: float | None  # one of these two is what is flat
    bytes_s: float | None
    like: str | None  # the kind of cloud volume that has this quota
    fell_from_iops: float | None


class _Part(NamedTuple):
    elapsed_s: float
    requests: float
    moved_bytes: float


class _Level(NamedTuple):
    rate: float
    slack: float  # the share of it that the edges account for


def _level(amounts: list[float], parts: list[_Part]) -> _Level | None:
    """Of the longest flat stretch that reaches up to now."""
    found = None
    for count in range(2, len(parts) + 1):
        seconds, requests = (sum(column) for column in list(zip(*parts[-count:]))[:2])
        rate = sum(amounts[-count:]) / seconds
        for amount, part in zip(amounts[-count:], parts[-count:]):
            if abs(amount / part.elapsed_s - rate) > rate * (FLAT_WITHIN + EDGE_REQUESTS / part.requests):
                return found
        if seconds >= FLAT_FOR_S and rate:
            found = _Level(rate, EDGE_REQUESTS / requests)
    return found


def _is_at(level: _Level | None, figure: float | None, within: float) -> bool:
    return level is not None and bool(figure) and abs(level.rate / (figure or 1) - 1) <= within + level.slack


def _is_round(level: _Level | None, unit: float) -> bool:
    if level is None or level.slack > FLAT_WITHIN + ROUND_WITHIN:  # with so few requests, any figure is near one
        return False
    scale = unit * 10 ** math.floor(math.log10(level.rate / unit))
    return any(_is_at(level, figure * scale, ROUND_WITHIN) for figure in ROUND_FIGURES)


def _fall(reading: Reading, iops: float) -> float | None:
    recent = reading.main_direction.recent
    rates = [later.requests / (later.end_s - earlier.end_s) for earlier, later in zip(recent, recent[1:])]
    return max(rates) if rates and max(rates) >= FALL * iops else None


class Plateaus:
    """Owns the last rates of each virtual disk whose waits are too long."""

    def __init__(self) -> None:
        self._parts: dict[str, deque[_Part]] = {}
        self._fell_from: dict[str, float | None] = {}

    def follow(self, seen: Observation) -> None:
        before, self._parts = self._parts, {}
        for name, reading in seen.readings.items():
            may_have_one = reading.facts.kind in ("disk", "path") and reading.device_class in (CLOUD, UNKNOWN)
            is_troubled = reading.state.is_alarm or reading.has_alarm_pending
            if may_have_one and is_troubled and (activity := reading.activity) and activity.requests:
                self._parts[name] = parts = before.get(name) or deque(maxlen=KEPT_INTERVALS)
                parts.append(_Part(seen.period.elapsed_s, activity.requests, activity.total_bytes or 0))
        self._fell_from = {name: iops for name, iops in self._fell_from.items() if name in self._parts}

    def quota_of(self, problem: Problem, seen: Observation) -> Quota | None:
        disks = (name for name in stack.disks_of(problem.device or "", seen.facts) if name in self._parts)
        quotas = filter(None, (self._quota(seen.readings[name]) for name in disks))
        # With no queue, the round figure may be the program's own pace, or one over a round latency.
        return next((each for each in quotas if each.like or problem.kind is SATURATED), None)

    def _quota(self, reading: Reading) -> Quota | None:
        parts = list(self._parts[reading.name])
        iops, moved = (_level([getattr(each, field) for each in parts], parts) for field in ("requests", "moved_bytes"))
        if iops is None and moved is None:
            return None
        now_iops = parts[-1].requests / parts[-1].elapsed_s
        fell_from = self._fell_from.setdefault(reading.name, _fall(reading, now_iops))
        for allowance in allowances_of(reading.facts):
            if iops and _is_at(iops, allowance.iops, KNOWN_WITHIN):
                return Quota(iops.rate, None, allowance.name, fell_from)
            if moved and _is_at(moved, allowance.bytes_s, KNOWN_WITHIN):
                return Quota(None, moved.rate, allowance.name, fell_from)
        is_round_throughput = _is_round(moved, MB) or _is_round(moved, MIB)
        are_large = parts[-1].moved_bytes >= LARGE_REQUEST_BYTES * parts[-1].requests
        if moved and is_round_throughput and (are_large or iops is None):
            return Quota(None, moved.rate, None, fell_from)
        return Quota(iops.rate, None, None, fell_from) if iops and _is_round(iops, 1) else None
