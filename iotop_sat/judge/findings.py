"""What one interval says about one direction of a device. Util plays no part in it."""

from __future__ import annotations

from iotop_sat.judge.reading import SATURATED_QUEUE, DirectionReading, Finding, State
from iotop_sat.measure.baseline import Fit
from iotop_sat.measure.learning import allowance

ALARM_MULTIPLE = 3.0
BUSY_MULTIPLE = 1.4
NEAR_MULTIPLE = 1.25  # at which busy ends
HYSTERESIS = 0.8  # an alarm ends only at this share of the multiple that began it

BUSY_QUEUE = 1.5
DEEP_QUEUE = 8.0
SLOW_EXCESS_MS = 1.0  # pacing or a power state can triple a fast device's wait by less than this

STATE_OF = {
    Finding.NOTHING_DONE: State.IDLE,
    Finding.OUTSTANDING: State.UNKNOWN,
    Finding.NEAR_BASELINE: State.OK,
    Finding.SMALL_RISE: State.OK,
    Finding.BURST: State.OK,
    Finding.HEAVIER_REQUESTS: State.OK,
    Finding.QUEUEING: State.BUSY,
    Finding.SATURATION: State.SATURATED,
    Finding.SLOWNESS: State.SLOW,
    Finding.STALL: State.STALLED,
    Finding.STALL_ENDED: State.UNKNOWN,
    Finding.BACKLOG: State.UNKNOWN,
    Finding.SILENTLY_BUSY: State.UNKNOWN,
    Finding.NO_BASELINE: State.UNKNOWN,
    Finding.DOUBTFUL_BASELINE: State.UNKNOWN,
    Finding.NO_TIMES: State.UNKNOWN,
    Finding.NOT_ACCOUNTED: State.UNKNOWN,
    Finding.RESET: State.UNKNOWN,
}


def finding_for(side: DirectionReading, flushing: bool, queue: float, busy_depth: float, state: State) -> Finding:
    """`queue` is the mean number waiting, and `busy_depth` the same while the device was busy."""
    baseline, await_ms = side.baseline, side.await_ms
    if baseline is None or await_ms is None:
        return Finding.NO_BASELINE
    alarm = ALARM_MULTIPLE * HYSTERESIS if state >= State.SLOW else ALARM_MULTIPLE
    multiple = await_ms / baseline.await_ms
    provisional = baseline.source == "since-boot"

    if side.fit is not Fit.LIKE:
        if provisional and queue < SATURATED_QUEUE:
            return Finding.NO_BASELINE
        if side.fit is Fit.HEAVIER:
            allowed = allowance(baseline, side.size_bytes, flushing)
            return _with_heavier_requests(await_ms, baseline.await_ms, allowed, queue, alarm)

    if multiple >= alarm:
        depth = max(queue, busy_depth)
        # A queue multiplies a wait by about its length at most, give or take the mix of requests.
        if depth >= SATURATED_QUEUE and multiple <= depth * (8 if depth >= DEEP_QUEUE else 2):
            return Finding.SATURATION if queue >= SATURATED_QUEUE else Finding.BURST
        if depth >= DEEP_QUEUE and queue < SATURATED_QUEUE:
            return Finding.BURST
        return Finding.SLOWNESS if await_ms - baseline.await_ms >= SLOW_EXCESS_MS else Finding.SMALL_RISE

    # A baseline that may be too high can prove trouble, but cannot rule it out under load.
    if side.fit is Fit.LIGHTER and queue >= DEEP_QUEUE:
        return Finding.DOUBTFUL_BASELINE
    if provisional and queue >= SATURATED_QUEUE and multiple * (baseline.queue or 1) >= alarm:
        return Finding.DOUBTFUL_BASELINE

    if multiple < (NEAR_MULTIPLE if state >= State.BUSY else BUSY_MULTIPLE):
        return Finding.NEAR_BASELINE
    return Finding.QUEUEING if queue >= BUSY_QUEUE else Finding.SMALL_RISE


def _with_heavier_requests(
    await_ms: float, baseline_ms: float, allowed: tuple[float, float], queue: float, alarm: float
) -> Finding:
    transfer_ms, flush_ms = allowed
    allowed_ms = transfer_ms + flush_ms
    if queue >= DEEP_QUEUE:
        # await/queue is the time between completions. Alone, one such request could take no longer
        # than a small one plus that, so what is left over is queueing.
        alone_ms = min(allowed_ms, baseline_ms + await_ms / queue)
        return Finding.SATURATION if await_ms >= alarm * alone_ms else Finding.DOUBTFUL_BASELINE
    excess_ms = await_ms - allowed_ms
    if await_ms >= alarm * transfer_ms + 2 * flush_ms and excess_ms >= SLOW_EXCESS_MS:
        return Finding.SATURATION if queue >= max(SATURATED_QUEUE, await_ms / allowed_ms / 2) else Finding.SLOWNESS
    is_explained = queue < SATURATED_QUEUE and excess_ms < max(SLOW_EXCESS_MS, transfer_ms / 2)
    return Finding.HEAVIER_REQUESTS if is_explained else Finding.DOUBTFUL_BASELINE
