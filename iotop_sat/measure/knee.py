"""What a sweep's steps say about a disk."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.bench_results import SweepStep, SweepUpdate
from iotop_sat.data.events import BaselinesSet

DEPTHS = (1, 4, 16, 64, 256)


def peak_of(steps: Sequence[SweepStep]) -> SweepStep | None:
    return max(steps, key=lambda step: step.iops, default=None)


NEAR_PEAK = 0.9  # of the peak's throughput; the rest is bought with far more waiting


def knee_of(steps: Sequence[SweepStep]) -> SweepStep | None:
    """The smallest depth that comes near peak throughput, unless throughput was still rising there."""
    peak = peak_of(steps)
    if peak is None:
        return None
    *shallower, _deepest = sorted(steps, key=lambda step: step.depth)
    return next((step for step in shallower if step.iops >= NEAR_PEAK * peak.iops), None)


def multiple_of(step: SweepStep, steps: Sequence[SweepStep]) -> float | None:
    """A step's mean wait over that at depth 1."""
    return next((step.mean_ms / alone.mean_ms for alone in steps if alone.depth == 1 and alone.mean_ms), None)


ENGINE_BOUND_CPU_PCT = 85  # the engine is one thread, so it cannot go much beyond this


def is_engine_bound(step: SweepStep) -> bool:
    return (step.engine_cpu_pct or 0) >= ENGINE_BOUND_CPU_PCT


MIN_REACHED_SHARE = 0.7  # of the engine's IOPS, that the device must count; the two are not timed together


def is_cached(step: SweepStep) -> bool:
    return step.device_iops is not None and step.device_iops < MIN_REACHED_SHARE * step.iops


STALL_MS = 1000
STALL_MEDIANS = 10  # behind a deep queue every request may take seconds


def is_stall(max_ms: float, mean_ms: float, p50_ms: float | None) -> bool:
    """Of the longest wait in a load."""
    return max_ms >= STALL_MS and max_ms >= STALL_MEDIANS * min(mean_ms, p50_ms or mean_ms)


def has_stalled(step: SweepStep) -> bool:
    return is_stall(step.max_ms or 0, step.mean_ms, step.p50_ms)


MAX_MEAN_OVER_AWAIT = 1.5  # beyond this, a program's timings say too much about the program


def shape_of(p95_ms: float, mean_ms: float, await_ms: float) -> float | None:
    """p95 over mean as a program timed them, if the device and not the program took most of the time."""
    return p95_ms / mean_ms if 0 < mean_ms < MAX_MEAN_OVER_AWAIT * await_ms else None


def worth_keeping(sweep: SweepUpdate, wall_s: float | None) -> BaselinesSet | None:
    """The depth-1 step as a baseline and the knee as a capacity, where the disk itself set them."""
    if sweep.device is None or sweep.error or any(is_cached(step) or has_stalled(step) for step in sweep.steps):
        return None
    direction: Direction = "read" if sweep.operation == "read" else "write"
    baselines = tuple(
        Baseline(
            direction=direction,
            await_ms=step.await_ms,
            size_bytes=sweep.size_bytes,
            source="probed",
            requests=round(step.iops * sweep.seconds),
            queue_depth=step.queue_depth,
            taken_s=wall_s,
            p95_ratio=shape_of(step.p95_ms, step.mean_ms, step.await_ms),
        )
        for step in sweep.steps
        if step.depth == 1 and step.await_ms
    )
    knee, peak = knee_of(sweep.steps), peak_of(sweep.steps)
    capacity = None
    if knee and peak and not is_engine_bound(peak):
        capacity = Capacity(direction, size_bytes=sweep.size_bytes, depth=knee.depth, iops=peak.iops)
    return BaselinesSet(sweep.device, baselines, capacity) if baselines or capacity else None
