"""Analyses the steps of a queue depth sweep: the peak, the knee, and whether the results can be trusted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from iotop_sat.data.baselines import Baseline, Capacity, Direction
from iotop_sat.data.bench_results import SweepStep, SweepUpdate
from iotop_sat.data.events import BaselinesSet

DEPTHS = (1, 4, 16, 64, 256)


def peak_of(steps: Sequence[SweepStep]) -> SweepStep | None:
    return max(steps, key=lambda step: step.iops, default=None)


NEAR_PEAK = 0.9  # from this share of its peak, throughput has levelled off


def knee_index(points: Sequence[tuple[float, float]]) -> int | None:
    """Return the index of the knee among (IOPS, mean latency) at rising queue depths, or None if it was not reached.

    The knee is the depth with the most IOPS for its latency, which Kleinrock (1979) called power. Up to it, more
    requests add throughput faster than latency, and past it the reverse. On a disk with N slots, it is N.

    >>> knee_index([(200, 5), (800, 5), (830, 19)]), knee_index([(200, 5), (800, 5)])
    (1, None)
    """
    powers = [_power(*point) for point in points]
    best = max(range(len(powers)), key=powers.__getitem__, default=None)
    return None if best == len(powers) - 1 else best


def _power(iops: float, mean_ms: float) -> float:
    return iops / mean_ms if mean_ms else 0


# If other programs keep a queue on the disk, the knee moves towards their queue depth, and can land on a step of twice
# that depth. So their depth must stay below this share of the step's, plus one request, which does no harm.
MAX_OTHER_DEPTH_SHARE = 0.35
POWER_NOISE_MULTIPLE = 1.3  # a smaller difference between two steps is ordinary variation
MAX_DRIFT_MULTIPLE = 2  # a smaller change of speed cannot move the knee by more than a step

Noise = Literal["stalled", "other-programs", "uneven"]


def _drift_multiple(first: SweepStep) -> float:
    low_ms, high_ms = sorted((first.mean_ms, first.repeat_mean_ms or first.mean_ms))
    return high_ms / low_ms if low_ms else 1


def noise_in(steps: Sequence[SweepStep]) -> Noise | None:
    """Return why the steps cannot show the knee, or None if they can."""
    if any(map(has_stalled, steps)):
        return "stalled"
    powers = [_power(step.iops, step.mean_ms) for step in steps]
    best = powers.index(max(powers)) if powers else 0
    deciding = (step for step in steps[best : best + 2] if step.depth > 1)
    if any((step.other_depth or 0) > 1 + MAX_OTHER_DEPTH_SHARE * step.depth for step in deciding):
        return "other-programs"
    if steps and _drift_multiple(steps[0]) > MAX_DRIFT_MULTIPLE:
        return "uneven"
    # A disk of constant speed has a single peak of power. A valley shows that its speed changed between the steps.
    for at in range(1, len(powers) - 1):
        if POWER_NOISE_MULTIPLE * powers[at] < min(max(powers[:at]), max(powers[at + 1 :])):
            return "uneven"
    return None


def knee_of(steps: Sequence[SweepStep]) -> SweepStep | None:
    """Return the step at the knee, or None if it was not reached or the sweep was too noisy."""
    index = knee_index([(step.iops, step.mean_ms) for step in steps])
    return None if index is None or noise_in(steps) else steps[index]


MAX_SAFE_MULTIPLE = 2  # of the lowest latency; leaves a margin below the multiple at which a disk is saturated


def safe_step_of(steps: Sequence[SweepStep]) -> SweepStep | None:
    """Return the deepest step that is not past the knee, and whose latency has not doubled."""
    if not steps or noise_in(steps):
        return None
    deepest, lowest_ms = (knee_of(steps) or steps[-1]).depth, min(step.mean_ms for step in steps)
    safe = [step for step in steps if step.depth <= deepest and step.mean_ms < MAX_SAFE_MULTIPLE * lowest_ms]
    # If the knee is at the first depth that was tried, it may be lower still.
    return safe[-1] if safe and (deepest == 1 or deepest > steps[0].depth) else None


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


MAX_IDLE_DEPTH = 0.25  # mean queue depth; one busy reader produces about 1, and logs and journals far less
WORSE_MULTIPLE = 1.25  # two undisturbed measurements of a disk differ by less than this


def is_first_step_disturbed(steps: Sequence[SweepStep]) -> bool:
    """Return whether the first step shared the disk, was slower than a deeper one, or differs from its repeat."""
    first = steps[0]
    is_shared = (first.other_depth or 0) > MAX_IDLE_DEPTH
    is_slow = first.mean_ms > WORSE_MULTIPLE * min(step.mean_ms for step in steps)
    return is_shared or is_slow or _drift_multiple(first) > WORSE_MULTIPLE


def results_to_save(sweep: SweepUpdate, wall_s: float | None) -> BaselinesSet | None:
    """Return the results to save from a sweep: the depth-1 step as a baseline, and the peak as a capacity.

    Results that the disk did not determine are left out: all of them after an error, noise or cache hits, the baseline
    if its step was disturbed, and the capacity if the load generator's CPU was the limit.
    """
    if sweep.device is None or sweep.error or any(map(is_cached, sweep.steps)) or noise_in(sweep.steps):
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
        if step.depth == 1 and step.await_ms and not is_first_step_disturbed(sweep.steps)
    )
    knee, peak = knee_of(sweep.steps), peak_of(sweep.steps)
    capacity = None
    if knee and peak and not is_engine_bound(peak):
        capacity = Capacity(direction, size_bytes=sweep.size_bytes, depth=knee.depth, iops=peak.iops)
    return BaselinesSet(sweep.device, baselines, capacity) if baselines or capacity else None
