"""What a sweep's steps say about a disk."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.events import BaselinesSet
from iotop_sat.data.loads import SweepStep, SweepUpdate

DEPTHS = (1, 4, 16, 64, 256)
NEAR_PEAK = 0.9
ENGINE_BOUND_CPU_PCT = 85
REACHED_SHARE = 0.7  # of the depth or the IOPS asked for, that the device must have seen


def knee_of(steps: Sequence[SweepStep]) -> SweepStep | None:
    """The smallest depth within 10% of peak throughput, unless throughput was still rising there."""
    ordered = sorted(steps, key=lambda step: step.depth)
    peak = max((step.iops for step in ordered), default=0)
    return next((step for step in ordered[:-1] if step.iops >= NEAR_PEAK * peak), None)


def multiple_of(step: SweepStep, steps: Sequence[SweepStep]) -> float | None:
    return next((step.mean_ms / alone.mean_ms for alone in steps if alone.depth == 1 and alone.mean_ms), None)


def is_engine_bound(step: SweepStep) -> bool:
    return (step.engine_cpu_pct or 0) >= ENGINE_BOUND_CPU_PCT


def is_cached(step: SweepStep) -> bool:
    return step.device_iops is not None and step.device_iops < REACHED_SHARE * step.iops


def fell_short(step: SweepStep) -> bool:
    return step.depth > 1 and step.queue is not None and step.queue < REACHED_SHARE * step.depth


def worth_keeping(sweep: SweepUpdate, wall_s: float | None) -> BaselinesSet | None:
    """The depth-1 step as a baseline and the knee as a capacity, where the disk itself set them."""
    if sweep.device is None or any(map(is_cached, sweep.steps)):
        return None
    direction: Direction = "read" if sweep.operation == "read" else "write"
    baselines = tuple(
        Baseline(
            direction, step.await_ms, sweep.size_bytes, "probed", round(step.iops * sweep.seconds), step.queue
        )._replace(taken_s=wall_s, p95_ratio=shape_of(step.p95_ms, step.mean_ms, step.await_ms))
        for step in sweep.steps
        if step.depth == 1 and step.await_ms
    )
    knee, capacity = knee_of(sweep.steps), None
    peak = max(sweep.steps, key=lambda step: step.iops, default=None)
    if knee and peak and not is_engine_bound(peak):
        capacity = Capacity(direction, sweep.size_bytes, knee.depth, peak.iops)
    return BaselinesSet(sweep.device, baselines, capacity) if baselines or capacity else None


def shape_of(p95_ms: float, mean_ms: float, await_ms: float) -> float | None:
    """p95 over mean as a program timed them, if the device and not the program took most of the time."""
    return p95_ms / mean_ms if 0 < mean_ms < 1.5 * await_ms else None
