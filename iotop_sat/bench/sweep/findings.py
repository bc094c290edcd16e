"""Detects when a sweep's results reflect something other than the disk's speed, such as a cache or the CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from iotop_sat.bench.probe.findings import FASTEST_PLATTER_MS
from iotop_sat.data.bench_results import SweepStep, SweepUpdate
from iotop_sat.measure.knee import has_stalled, is_cached, is_engine_bound

SweepLimitKind = Literal["stalled", "engine-bound", "cached", "short-queue", "too-fast", "no-device"]


class SweepLimit(NamedTuple):
    """One reason to doubt a sweep's results."""

    kind: SweepLimitKind
    depths: tuple[int, ...]  # the queue depths that were affected


# The measured queue depth must reach this share of the requested depth. It is always a little lower, because replacing
# completed requests takes time.
MIN_QUEUE_SHARE = 0.7


def _has_short_queue(step: SweepStep) -> bool:
    """Return whether the measured queue depth was well below the requested depth.

    Return False if the load generator was CPU-bound: that also shortens the queue, and is reported separately.
    """
    if step.depth <= 1 or step.queue_depth is None or is_engine_bound(step):
        return False
    return step.queue_depth < MIN_QUEUE_SHARE * step.depth


def _is_too_fast_for_platter(sweep: SweepUpdate) -> bool:
    """Return whether the first step's reads were faster than a hard disk can be.

    Writes are not checked, because the disk's own cache can make them this fast.
    """
    if not (sweep.steps and sweep.rotational and sweep.operation == "read"):
        return False
    return sweep.steps[0].mean_ms < FASTEST_PLATTER_MS


def limits_of(sweep: SweepUpdate) -> list[SweepLimit]:
    """Return every reason to doubt the sweep's results."""

    def depths_where(applies: Callable[[SweepStep], bool]) -> tuple[int, ...]:
        return tuple(step.depth for step in sweep.steps if applies(step))

    found = []
    if stalled := depths_where(has_stalled):
        found.append(SweepLimit("stalled", stalled))
    if engine_bound := depths_where(is_engine_bound):
        found.append(SweepLimit("engine-bound", engine_bound))
    if cached := depths_where(is_cached):
        found.append(SweepLimit("cached", cached))
    elif short := depths_where(_has_short_queue):  # a cache would explain a short queue
        found.append(SweepLimit("short-queue", short))
    if _is_too_fast_for_platter(sweep):
        found.append(SweepLimit("too-fast", (sweep.steps[0].depth,)))
    if sweep.device is None and sweep.steps:
        found.append(SweepLimit("no-device", depths_where(lambda step: True)))
    return found
