"""Analyses the steps of a queue depth sweep: the peak, the knee, and whether the results can be trusted."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.bench_results import SweepStep, SweepUpdate
from iotop_sat.data.events import BaselinesSet

DEPTHS = (1, 4, 16, 64, 256)


def peak_of(steps: Sequence[SweepStep]) -> SweepStep | None:
    return max(steps, key=lambda step: step.iops, default=None)


NEAR_PEAK = 0.9  # share of peak IOPS that marks the knee; the last 10% costs far more latency


def knee_of(steps: Sequence[SweepStep]) -> SweepStep | None:
    """Return the step with the lowest queue depth that comes near peak IOPS.

    Return None if only the deepest step does, because throughput was then still rising.
    """
    peak = peak_of(steps)
    if peak is None:
        return None
    *shallower, _deepest = sorted(steps, key=lambda step: step.depth)
    return next((step for step in shallower if step.iops >= NEAR_PEAK * peak.iops), None)


def multiple_of(step: SweepStep, steps: Sequence[SweepStep]) -> float | None:
    """Return a step's mean latency divided by the mean latency at queue depth 1."""
    return next((step.mean_ms / first.mean_ms for first in steps if first.depth == 1 and first.mean_ms), None)


ENGINE_BOUND_CPU_PCT = 85  # the load generator is a single thread, so it cannot use much more CPU than this


def is_engine_bound(step: SweepStep) -> bool:
    """Return True if the load generator's CPU, and not the disk, limited this step."""
    return (step.engine_cpu_pct or 0) >= ENGINE_BOUND_CPU_PCT


# The device must count at least this share of the load generator's IOPS, or a cache served the requests. It is well
# below 1 because the two rates are not measured over exactly the same time.
MIN_REACHED_SHARE = 0.7


def is_cached(step: SweepStep) -> bool:
    """Return True if many of the step's requests never reached the device."""
    return step.device_iops is not None and step.device_iops < MIN_REACHED_SHARE * step.iops


STALL_MS = 1000
STALL_MEDIAN_MULTIPLE = 10  # a stall must also be 10x the median, as a deep queue can make every request take seconds


def is_stall(max_ms: float, mean_ms: float, p50_ms: float | None) -> bool:
    """Return True if the slowest request of a benchmark run took long enough to count as a stall."""
    return max_ms >= STALL_MS and max_ms >= STALL_MEDIAN_MULTIPLE * min(mean_ms, p50_ms or mean_ms)


def has_stalled(step: SweepStep) -> bool:
    return is_stall(step.max_ms or 0, step.mean_ms, step.p50_ms)


# If a program's mean latency is more than this multiple of the device's await, its timings mostly reflect its own
# overhead.
MAX_MEAN_OVER_AWAIT = 1.5


def p95_ratio_of(p95_ms: float, mean_ms: float, await_ms: float) -> float | None:
    """Return p95 divided by the mean as a program timed them, or None if the program's overhead distorts them."""
    return p95_ms / mean_ms if 0 < mean_ms < MAX_MEAN_OVER_AWAIT * await_ms else None


def results_to_save(sweep: SweepUpdate, wall_s: float | None) -> BaselinesSet | None:
    """Return the results to save from a sweep: the depth-1 step as a baseline, and the knee as a capacity.

    Results that the disk did not determine are left out: all of them after an error, a stall or cache hits, and the
    capacity if the load generator's CPU was the limit.
    """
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
            p95_ratio=p95_ratio_of(step.p95_ms, step.mean_ms, step.await_ms),
        )
        for step in sweep.steps
        if step.depth == 1 and step.await_ms
    )
    knee, peak = knee_of(sweep.steps), peak_of(sweep.steps)
    capacity = None
    if knee and peak and not is_engine_bound(peak):
        capacity = Capacity(direction, size_bytes=sweep.size_bytes, depth=knee.depth, iops=peak.iops)
    return BaselinesSet(sweep.device, baselines, capacity) if baselines or capacity else None
