"""Detects a rate that stays flat while requests queue, as happens when a cloud volume reaches its quota."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.samples import Delta
from iotop_sat.measure.instants import Period
from iotop_sat.measure.window import Window
from iotop_sat.measure.workload import queue_depth_of


class FlatRate(NamedTuple):
    """A rate that stayed constant, and the intervals in which it did."""

    rate: float
    error_share: float  # the relative change in the rate that one request more or less would cause
    samples: Window[Delta]


def flat_rate(window: Window[Delta], field: str) -> FlatRate | None:
    """Return the rate of `field` ("requests" or "total_bytes") if it has been flat for about 3 s or more."""
    period, latest = window.samples[-1]
    if not (latest.requests and getattr(latest, field)):
        return None
    rate, tolerance = getattr(latest, field) / period.elapsed_s, 2 * (policy.FLAT_SHARE + 1 / latest.requests)

    def is_near(period: Period, delta: Delta) -> bool:
        return bool(abs((getattr(delta, field) or 0) / period.elapsed_s - rate) <= tolerance * rate)

    run = window.latest_run(is_near)
    if len(run.samples) < 2 or not run.covers(policy.CONFIRM_S):
        return None
    total = sum(getattr(each, field) or 0 for each in run.values)
    return FlatRate(total / run.seconds, 1 / sum(each.requests for each in run.values), run)


class Ceiling(NamedTuple):
    """The rates that stayed flat while the queue depth grew."""

    iops: float | None
    bytes_per_s: float | None
    from_queue_depth: float


def ceiling_of(window: Window[Delta]) -> Ceiling | None:
    """Return the IOPS or throughput that stayed flat while the queue depth grew, or None if neither did."""

    def is_queueing(period: Period, delta: Delta) -> bool:
        return queue_depth_of(delta, period.elapsed_s) >= policy.QUEUEING_DEPTH

    queued = window.latest_run(is_queueing)
    if len(queued.samples) < policy.WINDOW_SAMPLES:
        return None
    rates, from_depth = {}, 0.0
    for field in ("total_bytes", "requests"):
        if flat := flat_rate(queued, field):
            depths = [queue_depth_of(delta, period.elapsed_s) for period, delta in flat.samples.samples]
            if depths[-1] >= policy.SAME_LEVEL_MULTIPLE * min(depths):
                rates[field], from_depth = flat.rate, min(depths)
    return Ceiling(rates.get("requests"), rates.get("total_bytes"), from_depth) if rates else None
