"""One direction of one device over time: its baselines and its last ten seconds."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.frames import Activity, Spread
from iotop_sat.measure.baseline import Fit, are_like_sizes, best_baseline, with_baseline
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.instants import Period
from iotop_sat.measure.learning import LOWER_BELOW, Learner
from iotop_sat.measure.spells import Spells
from iotop_sat.measure.tail import WINDOW_S, Slice
from iotop_sat.measure.work import DEEP_QUEUE, SATURATED_QUEUE, is_low_load, waiting_depth, work_of

_KEPT_S = WINDOW_S - 0.1  # so that jitter does not make it ten intervals or eleven by turns
LEAST_BASELINE_MS = 1e-6  # a baseline is divided by, and one from a file may hold anything


class DirectionReading(NamedTuple):
    """One direction of one device in one interval."""

    name: Direction
    iops: float | None = None
    bytes_s: float | None = None
    size_bytes: float | None = None
    await_ms: float | None = None
    flushing: bool = False
    baseline: Baseline | None = None
    fit: Fit = Fit.LIKE
    saturation: float | None = None  # await over baseline
    usual_size_bytes: float | None = None  # what the size may be said to have changed from
    recent: tuple[Slice, ...] = ()
    is_baseline_usable: bool = True
    flush_await_ms: float | None = None  # of the flushes among these writes, where the device times them
    usual_flush_ms: float = 0.0  # what the flushes among these writes add to their mean wait on the healthy device

    @property
    def waiting(self) -> float:
        """This direction's part of the mean queue."""
        return (self.iops or 0) * (self.await_ms or 0) / 1000

    @property
    def is_plain_writes(self) -> bool:
        return self.name == "write" and not self.flushing

    @property
    def size_changed_from_bytes(self) -> float | None:
        return None if are_like_sizes(self.size_bytes, self.usual_size_bytes) else self.usual_size_bytes


class DirectionTracker:
    """Owns one direction's baselines, spells and recent intervals. Its DeviceJudge says when it may learn."""

    __slots__ = ("_before_loan", "_in_use", "_learner", "_recent", "baselines", "direction", "spells")

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.baselines: tuple[Baseline, ...] = ()
        self.spells = Spells(direction)
        self._in_use: Baseline | None = None
        self._before_loan: tuple[Baseline, ...] | None = None
        self._learner = Learner(direction)
        self._recent: tuple[Slice, ...] = ()

    def adopt(self, baseline: Baseline) -> None:
        if baseline.await_ms > LEAST_BASELINE_MS:
            self.baselines = with_baseline(self.baselines, baseline)
            self._in_use = baseline if baseline in self.baselines else self.baselines[0]

    def lend(self, baseline: Baseline | None) -> None:
        """Use a baseline for the moment, until this is called with None."""
        if baseline and self._before_loan is None:
            self._before_loan = self.baselines
            self.adopt(baseline)
        elif baseline is None and self._before_loan is not None:
            kept, self._before_loan = self._before_loan, None
            self.baselines, self._in_use = (), None
            for each in kept:
                self.adopt(each)

    def learn(self, reading: DirectionReading, activity: Activity, period: Period, device_class: DeviceClass) -> None:
        """From an interval that raised no alarm."""
        self.spells.offer(work_of(activity, self.direction), activity, period)
        if self._has_nothing_to_learn(reading) or not is_low_load(activity, period.elapsed_s):
            return
        if learned := self._learner.offer(activity, period, self.baselines, device_class):
            self.adopt(learned)

    def is_settled_on(self, baseline: Baseline) -> bool:
        return self._learner.is_settled_on(baseline)

    def _has_nothing_to_learn(self, reading: DirectionReading) -> bool:
        if reading.baseline is None or reading.saturation is None or reading.fit is not Fit.LIKE:
            return False
        return reading.saturation >= LOWER_BELOW and self._learner.is_settled_on(reading.baseline)

    def read(self, activity: Activity, period: Period, spread: Spread | None = None) -> DirectionReading:
        work, now_s = work_of(activity, self.direction), period.ended.clock_s
        while self._recent and self._recent[0].end_s <= now_s - _KEPT_S:
            self._recent = self._recent[1:]
        size_bytes = work.size_bytes
        await_ms = saturation = usual_size_bytes = None
        fit, is_usable, is_misleading = Fit.LIKE, True, False
        if work.requests and work.waited_ms is not None:
            await_ms = work.waited_ms / work.requests
            self._recent += (Slice(now_s, work.requests, work.waited_ms, spread),)
        if await_ms is not None and self.baselines:
            baseline, fit = best_baseline(self.baselines, size_bytes, work.flushing)
            self._in_use = baseline
            # A probe's other sizes never were the real load, so only a learned one is a change from the first.
            usual_size_bytes = (self.baselines[0] if baseline.source == "learned" else baseline).size_bytes
            if fit is not Fit.LIKE:
                queue = waiting_depth(activity, period.elapsed_s)
                # An average of unlike requests since boot is too rough for anything short of a queue.
                is_usable = baseline.source != "since-boot" or queue >= SATURATED_QUEUE
                # Heavier requests take longer on a healthy disk, so without a deep queue the multiple would mislead.
                is_misleading = not is_usable or (fit is Fit.HEAVIER and queue < DEEP_QUEUE)
            if await_ms and not is_misleading:
                saturation = await_ms / baseline.await_ms
        return DirectionReading(
            name=self.direction,
            iops=None if work.requests is None else work.requests / period.elapsed_s,
            bytes_s=None if work.moved_bytes is None else work.moved_bytes / period.elapsed_s,
            size_bytes=size_bytes,
            await_ms=await_ms,
            flushing=work.flushing,
            baseline=self._in_use,
            fit=fit,
            saturation=saturation,
            usual_size_bytes=usual_size_bytes,
            recent=self._recent,
            is_baseline_usable=is_usable,
        )
