"""Detects a quota: a rate that stays flat at a round or published figure, which is rare for a hardware limit."""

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
from iotop_sat.measure.ceilings import FlatRate, ceiling_of, flat_rate
from iotop_sat.measure.cloud_quotas import MB, quotas_of

# The figures that count as round when multiplied by a power of 10, such as 125 MB/s or 3000 IOPS.
ROUND_FIGURES = (1, 1.2, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 8, 10)


class Quota(NamedTuple):
    iops: float | None  # either `iops` or `bytes_per_s` is set, whichever is flat
    bytes_per_s: float | None
    like: str | None = None  # the kind of cloud volume that has this quota
    fell_from_iops: float | None = None
    disk: str | None = None  # the disk with the quota, if that is below the problem's device


def quota_of(signal: Problem, observation: Observation) -> Quota | None:
    firing = observation.firing.get(signal.key)
    before = firing.cause_evidence if firing and isinstance(firing.cause_evidence, Quota) else None
    for name in stack.below(signal.device or "", observation.metadata):
        reading = observation.readings.get(name)
        is_virtual = reading and reading.metadata.kind == "disk" and reading.device_class.name in ("cloud", "unknown")
        if reading and is_virtual and (quota := _quota(reading, (firing or signal).since.clock_s, before)):
            return quota if name == signal.device else quota._replace(disk=name)
    return None


def _quota(reading: Reading, since_s: float, before: Quota | None) -> Quota | None:
    iops, throughput = flat_rate(reading.window, "requests"), flat_rate(reading.window, "total_bytes")
    flat = iops or throughput
    if flat is None:
        return None
    # A rate that was already flat before the problem began is set by the program, and not by a quota.
    is_self_paced = flat.samples.samples[0][0].ended.clock_s <= since_s - policy.CONFIRM_S and not ceiling_of(
        reading.window
    )
    quota = _published_quota(iops, throughput, reading) or (
        _round_quota(iops, throughput) if reading.is_queueing and not is_self_paced else None
    )
    if quota is None:
        return None
    highest = max(delta.requests / period.elapsed_s for period, delta in reading.window.samples)
    has_fallen = not are_similar(highest, reading.iops or 0, policy.SAME_LOAD_MULTIPLE)  # e.g. burst credits ran out
    return quota._replace(fell_from_iops=(before and before.fell_from_iops) or (highest if has_fallen else None))


def _is_at(flat: FlatRate, figure: float | None, tolerance_share: float) -> bool:
    return figure is not None and abs(flat.rate - figure) <= (tolerance_share + flat.error_share) * figure


def _is_round(flat: FlatRate, unit: float) -> bool:
    """Return whether the rate is a round figure. Reject very low rates, which are always near a round figure."""
    scale = unit * 10 ** math.floor(math.log10(flat.rate / unit))
    is_precise = flat.error_share <= policy.FLAT_SHARE
    return is_precise and any(_is_at(flat, figure * scale, policy.ROUND_SHARE) for figure in ROUND_FIGURES)


def _published_quota(iops: FlatRate | None, throughput: FlatRate | None, reading: Reading) -> Quota | None:
    for allowance in quotas_of(reading.metadata):
        if iops and _is_at(iops, allowance.iops, policy.KNOWN_QUOTA_SHARE):
            return Quota(iops.rate, None, allowance.name)
        if throughput and _is_at(throughput, allowance.bytes_per_s, policy.KNOWN_QUOTA_SHARE):
            return Quota(None, throughput.rate, allowance.name)
    return None


def _round_quota(iops: FlatRate | None, throughput: FlatRate | None) -> Quota | None:
    """Return a quota at a round figure, if any. Large requests hit a throughput quota first, and small ones IOPS."""
    are_large = throughput is not None and (iops is None or throughput.rate >= policy.LARGE_BYTES * iops.rate)
    if throughput and are_large and (_is_round(throughput, MB) or _is_round(throughput, MIB)):
        return Quota(None, throughput.rate)
    return Quota(iops.rate, None) if iops and _is_round(iops, 1) else None
