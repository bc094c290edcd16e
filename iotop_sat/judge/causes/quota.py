"""A rate that is held flat at a figure that somebody chose. Hardware's own limit is neither so flat nor so round."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from iotop_sat.base.units import KIB, MIB
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.measure import stack
from iotop_sat.measure.cloud_quotas import MB, allowances_of
from iotop_sat.measure.device_class import CLOUD, UNKNOWN

FLAT_FOR_S = 2.9
KEPT_INTERVALS = 20
# Each interval is this near their mean, and the mean this near the figure, give or take a request at the edges.
FLAT_WITHIN, ROUND_WITHIN, KNOWN_WITHIN = 0.02, 0.003, 0.03
MOST_SLACK = 0.01  # with so few requests that the edges count for more, any rate is near a round one
ROUND_FIGURES = (1, 1.2, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 8, 10)
STANDING_QUEUE = 2  # with less, a round rate may be only one over a round latency
FALL = 1.3  # from this many times the ceiling, as when burst credits end
SAME_PACE = 0.1
PAUSES = 0.25  # of a request: the wait leaves out the moments between the end of one and the start of the next
LARGE_REQUEST_BYTES = 128 * KIB  # a quota of throughput is met first by requests of this size or more


class Quota(NamedTuple):
    iops: float | None  # one of these two is what is flat
    bytes_s: float | None
    like: str | None = None  # the kind of cloud volume that has this quota
    fell_from_iops: float | None = None
    disk: str | None = None  # if it is below the problem's device


class _Part(NamedTuple):
    elapsed_s: float
    requests: float
    moved_bytes: float
    edge: float  # the requests by which those may be out
    in_flight: int | None


def _part_of(reading: Reading, elapsed_s: float, last: _Part | None) -> _Part | None:
    """A few large requests are too coarse to count. If their number in flight stands still, their wait tells more."""
    activity, depth = reading.activity, reading.in_flight
    if activity is None or not activity.requests:
        return None
    part = _Part(elapsed_s, activity.requests, activity.total_bytes or 0, edge=1, in_flight=depth)
    if depth and last and last.in_flight == depth and activity.waited_ms:
        scale = 1000 * depth * elapsed_s / activity.waited_ms
        if abs(scale - 1) * part.requests <= part.edge:
            return part._replace(requests=scale * part.requests, moved_bytes=scale * part.moved_bytes, edge=PAUSES)
    return part


class _Level(NamedTuple):
    rate: float
    slack: float  # the share of it that the edges account for


def _level(amounts: list[float], parts: list[_Part]) -> _Level | None:
    """Of the longest flat stretch that reaches up to now."""
    found = None
    for count in range(2, len(parts) + 1):
        stretch = parts[-count:]
        seconds = sum(part.elapsed_s for part in stretch)
        rate = sum(amounts[-count:]) / seconds
        for amount, part in zip(amounts[-count:], stretch):
            if abs(amount / part.elapsed_s - rate) > rate * (FLAT_WITHIN + 2 * part.edge / part.requests):
                return found
        slack = max(part.edge for part in stretch) / sum(part.requests for part in stretch)
        if seconds >= FLAT_FOR_S and rate and (found is None or slack <= found.slack):
            found = _Level(rate, slack)
    return found


def _is_at(level: _Level, figure: float | None, within: float) -> bool:
    return figure is not None and abs(level.rate - figure) <= (within + level.slack) * figure


def _is_round(level: _Level, unit: float) -> bool:
    scale = unit * 10 ** math.floor(math.log10(level.rate / unit))
    return level.slack <= MOST_SLACK and any(_is_at(level, each * scale, ROUND_WITHIN) for each in ROUND_FIGURES)


class _Plateau:
    """Owns one disk's rates since its trouble began, and those from just before."""

    def __init__(self, reading: Reading) -> None:
        self.parts: deque[_Part] = deque(maxlen=KEPT_INTERVALS)
        recent = list(reading.main_direction.recent)[:-1]
        self._before = [each.requests / (each.end_s - last.end_s) for last, each in zip(recent, recent[1:])]

    def quota(self, reading: Reading) -> Quota | None:
        parts = list(self.parts)
        iops = _level([part.requests for part in parts], parts)
        moved = _level([part.moved_bytes for part in parts], parts)
        quota = _known(iops, moved, reading) or (_round(iops, moved, parts[-1]) if self._is_held(reading) else None)
        highest = max(self._before, default=0)
        return quota._replace(fell_from_iops=highest) if quota and highest >= FALL * self._iops else quota

    @property
    def _iops(self) -> float:
        return self.parts[-1].requests / self.parts[-1].elapsed_s

    def _is_held(self, reading: Reading) -> bool:
        """A program that keeps the pace that it had on the healthy disk has chosen that itself."""
        is_same_pace = bool(self._before) and all(abs(each / self._iops - 1) <= SAME_PACE for each in self._before)
        return (reading.queue or 0) >= STANDING_QUEUE and (reading.ceiling is not None or not is_same_pace)


def _known(iops: _Level | None, moved: _Level | None, reading: Reading) -> Quota | None:
    for allowance in allowances_of(reading.facts):
        if iops and _is_at(iops, allowance.iops, KNOWN_WITHIN):
            return Quota(iops.rate, None, allowance.name)
        if moved and _is_at(moved, allowance.bytes_s, KNOWN_WITHIN):
            return Quota(None, moved.rate, allowance.name)
    return None


def _round(iops: _Level | None, moved: _Level | None, now: _Part) -> Quota | None:
    are_large = now.moved_bytes >= LARGE_REQUEST_BYTES * now.requests
    if moved and (are_large or iops is None) and (_is_round(moved, MB) or _is_round(moved, MIB)):
        return Quota(None, moved.rate)
    return Quota(iops.rate, None) if iops and _is_round(iops, 1) else None


class Plateaus:
    """Owns a plateau for each virtual disk whose waits are too long."""

    def __init__(self) -> None:
        self._plateaus: dict[str, _Plateau] = {}

    def follow(self, seen: Observation) -> None:
        before, self._plateaus = self._plateaus, {}
        for name, reading in seen.readings.items():
            may_have_one = reading.facts.kind == "disk" and reading.device_class in (CLOUD, UNKNOWN)
            if may_have_one and (reading.state.is_alarm or reading.has_alarm_pending):
                plateau = before.get(name) or _Plateau(reading)
                if part := _part_of(reading, seen.period.elapsed_s, plateau.parts[-1] if plateau.parts else None):
                    plateau.parts.append(part)
                    self._plateaus[name] = plateau

    def quota_of(self, problem: Problem, seen: Observation) -> Quota | None:
        for name in stack.below(problem.device or "", seen.facts):
            if name in self._plateaus and (quota := self._plateaus[name].quota(seen.readings[name])):
                return quota if name == problem.device else quota._replace(disk=name)
        return None
