"""What one interval says about one direction of a device. Util plays no part in it."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Baseline
from iotop_sat.judge.states import Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.learning import allowance
from iotop_sat.measure.work import BUSY_QUEUE, DEEP_QUEUE, SATURATED_QUEUE


class Load(NamedTuple):
    """The whole device's, which each direction's waits are seen against."""

    queue: float  # the mean number of requests waiting
    busy_depth: float  # the same, while the device was busy


ALARM_MULTIPLE = 3.0  # past the knee of every published curve, and beyond the noise of a mean
ALARM_ENDS_MULTIPLE = 2.4  # lower, so that a wait on the line does not flap
BUSY_MULTIPLE = 1.4
BUSY_ENDS_MULTIPLE = 1.25


def finding_for(direction: DirectionReading, load: Load, state: State) -> Finding:
    """`state` is the device's present one."""
    baseline, await_ms = direction.baseline, direction.await_ms
    if baseline is None or await_ms is None:
        return Finding.NO_BASELINE
    alarm_multiple = ALARM_ENDS_MULTIPLE if state.is_alarm else ALARM_MULTIPLE
    multiple = await_ms / baseline.await_ms
    provisional = baseline.source == "since-boot"

    if direction.fit is not Fit.LIKE and provisional and load.queue < SATURATED_QUEUE:
        return Finding.NO_BASELINE
    if direction.fit is Fit.HEAVIER:
        return _with_heavier_requests(direction, baseline, load.queue, alarm_multiple)
    if multiple >= alarm_multiple:
        return _for_long_wait(multiple, await_ms - baseline.await_ms, load)

    # A baseline that may be too high can prove trouble, but cannot rule it out under load.
    if direction.fit is Fit.LIGHTER and load.queue >= DEEP_QUEUE:
        return Finding.DOUBTFUL_BASELINE
    if provisional and load.queue >= SATURATED_QUEUE and multiple * (baseline.queue or 1) >= alarm_multiple:
        return Finding.DOUBTFUL_BASELINE

    if multiple < (BUSY_ENDS_MULTIPLE if state is State.BUSY or state.is_alarm else BUSY_MULTIPLE):
        return Finding.NEAR_BASELINE
    return Finding.QUEUEING if load.queue >= BUSY_QUEUE else Finding.SMALL_RISE


# A queue multiplies a wait by about its length at most, give or take the mix of requests in it.
MIX_ALLOWANCE = 2
DEEP_MIX_ALLOWANCE = 8  # small requests behind a deep queue of large ones


def _queue_explains(multiple: float, depth: float) -> bool:
    if depth >= DEEP_QUEUE:
        return multiple <= depth * DEEP_MIX_ALLOWANCE
    return depth >= SATURATED_QUEUE and multiple <= depth * MIX_ALLOWANCE


SLOW_EXCESS_MS = 1.0  # pacing or a power state can triple a fast device's wait by less than this


def _for_long_wait(multiple: float, excess_ms: float, load: Load) -> Finding:
    depth = max(load.queue, load.busy_depth)
    if _queue_explains(multiple, depth):
        return Finding.SATURATION if load.queue >= SATURATED_QUEUE else Finding.BURST
    if depth >= DEEP_QUEUE and load.queue < SATURATED_QUEUE:
        return Finding.BURST
    return Finding.SLOWNESS if excess_ms >= SLOW_EXCESS_MS else Finding.SMALL_RISE


ALARM_FLUSH_MULTIPLE = 2  # the allowance for a flush is the slowest healthy disk's already


def _with_heavier_requests(
    direction: DirectionReading, baseline: Baseline, queue: float, alarm_multiple: float
) -> Finding:
    await_ms = direction.await_ms or 0.0
    transfer_ms, flush_ms = allowance(baseline, direction.size_bytes, direction.flushing)
    allowed_ms = transfer_ms + flush_ms
    if queue >= DEEP_QUEUE:
        # await/queue is the time between completions. Alone, one such request could take no longer
        # than a small one plus that, so what is left over is queueing.
        alone_ms = min(allowed_ms, baseline.await_ms + await_ms / queue)
        return Finding.SATURATION if await_ms >= alarm_multiple * alone_ms else Finding.DOUBTFUL_BASELINE
    excess_ms = await_ms - allowed_ms
    if await_ms >= alarm_multiple * transfer_ms + ALARM_FLUSH_MULTIPLE * flush_ms and excess_ms >= SLOW_EXCESS_MS:
        return Finding.SATURATION if _queue_explains(await_ms / allowed_ms, queue) else Finding.SLOWNESS
    is_explained = queue < SATURATED_QUEUE and excess_ms < max(SLOW_EXCESS_MS, transfer_ms / 2)
    return Finding.HEAVIER_REQUESTS if is_explained else Finding.DOUBTFUL_BASELINE
