"""A rate that is held flat at a figure that somebody chose. Hardware's own limit is neither so flat nor so round."""

from __future__ import annotations

import math
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.base.units import MIB
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rule import Observation
from iotop_sat.measure import stack
from iotop_sat.measure.baseline import are_similar
from iotop_sat.measure.ceilings import Flat, ceiling_of, flat_rate
from iotop_sat.measure.cloud_quotas import MB, allowances_of

ROUND_FIGURES = (1, 1.2, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 8, 10)


class Quota(NamedTuple):
    iops: float | None  # one of these two is what is flat
    bytes_per_s: float | None
    like: str | None = None  # the kind of cloud volume that has this quota
    fell_from_iops: float | None = None
    disk: str | None = None  # if it is below the problem's device


def quota_of(signal: Problem, seen: Observation) -> Quota | None:
    firing = seen.firing.get(signal.key)
    before = firing.because if firing and isinstance(firing.because, Quota) else None
    for name in stack.below(signal.device or "", seen.metadata):
        reading = seen.readings.get(name)
        is_virtual = reading and reading.metadata.kind == "disk" and reading.device_class.name in ("cloud", "unknown")
        if reading and is_virtual and (quota := _quota(reading, (firing or signal).since.clock_s, before)):
            return quota if name == signal.device else quota._replace(disk=name)
    return None


def _quota(reading: Reading, since_s: float, before: Quota | None) -> Quota | None:
    iops, moved = flat_rate(reading.window, "requests"), flat_rate(reading.window, "total_bytes")
    flat = iops or moved
    if flat is None:
        return None
    # A program that keeps the pace that it had on the healthy disk has chosen that pace itself.
    is_own_pace = flat.samples.samples[0][0].ended.clock_s <= since_s - policy.CONFIRM_S and not ceiling_of(
        reading.window
    )
    quota = _known(iops, moved, reading) or (_round(iops, moved) if reading.is_queueing and not is_own_pace else None)
    if quota is None:
        return None
    highest = max(delta.requests / period.elapsed_s for period, delta in reading.window.samples)
    has_fallen = not are_similar(highest, reading.iops or 0, policy.TWIN_MULTIPLE)  # as when burst credits end
    return quota._replace(fell_from_iops=(before and before.fell_from_iops) or (highest if has_fallen else None))


def _is_at(flat: Flat, figure: float | None, tolerance_share: float) -> bool:
    return figure is not None and abs(flat.rate - figure) <= (tolerance_share + flat.error_share) * figure


def _is_round(flat: Flat, unit: float) -> bool:
    """With very few requests, any rate is within one request of a round figure."""
    scale = unit * 10 ** math.floor(math.log10(flat.rate / unit))
    is_precise = flat.error_share <= policy.FLAT_SHARE
    return is_precise and any(_is_at(flat, figure * scale, policy.ROUND_SHARE) for figure in ROUND_FIGURES)


def _known(iops: Flat | None, moved: Flat | None, reading: Reading) -> Quota | None:
    for allowance in allowances_of(reading.metadata):
        if iops and _is_at(iops, allowance.iops, policy.KNOWN_QUOTA_SHARE):
            return Quota(iops.rate, None, allowance.name)
        if moved and _is_at(moved, allowance.bytes_per_s, policy.KNOWN_QUOTA_SHARE):
            return Quota(None, moved.rate, allowance.name)
    return None


def _round(iops: Flat | None, moved: Flat | None) -> Quota | None:
    """Large requests meet a quota of throughput first, and small ones a quota of IOPS."""
    are_large = moved is not None and (iops is None or moved.rate >= policy.LARGE_BYTES * iops.rate)
    if moved and are_large and (_is_round(moved, MB) or _is_round(moved, MIB)):
        return Quota(None, moved.rate)
    return Quota(iops.rate, None) if iops and _is_round(iops, 1) else None
