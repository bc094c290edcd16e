"""One direction of one device over time: its baselines and its last ten seconds."""

from __future__ import annotations

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.frames import Activity, Spread, record
from iotop_sat.judge.findings import DEEP_QUEUE, NEAR_MULTIPLE
from iotop_sat.judge.reading import DirectionReading
from iotop_sat.measure.baseline import Fit, best_baseline, like_sizes, with_baseline
from iotop_sat.measure.learning import LOWER_BELOW, Learner
from iotop_sat.measure.tail import WINDOW_S, Slice

_KEPT_S = WINDOW_S - 0.1  # so that jitter does not make it ten intervals or eleven by turns
_LIKE = Fit.LIKE


class DirectionTracker:
    __slots__ = ("_before_loan", "_in_use", "_learner", "_recent", "_usual_sizes", "baselines", "direction", "is_calm")

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.baselines: tuple[Baseline, ...] = ()
        self.is_calm = True  # the last interval gave nothing to judge and nothing to learn
        self._in_use: Baseline | None = None
        self._before_loan: tuple[Baseline, ...] | None = None
        self._usual_sizes = (0.0, 0.0)  # those that the most trusted baseline serves
        self._learner = Learner(direction)
        self._recent: tuple[Slice, ...] = ()

    def adopt(self, baseline: Baseline) -> None:
        self.baselines = with_baseline(self.baselines, baseline)
        self._in_use = baseline if baseline in self.baselines else self.baselines[0]
        self._usual_sizes = like_sizes(self.baselines[0])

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

    def learn(
        self, work: Activity, side: DirectionReading, flushing: bool, elapsed_s: float, wall_s: float | None
    ) -> None:
        """From an interval of low load."""
        if learned := self._learner.offer(work, elapsed_s, (side.size_bytes, flushing), self.baselines, wall_s):
            self.adopt(learned)

    def side(
        self,
        requests: float | None,
        moved_bytes: float | None,
        waited_ms: float | None,
        flushing: bool,
        queue: float,
        now_s: float,
        elapsed_s: float,
        spread: Spread | None,
    ) -> DirectionReading:
        recent = self._recent
        while recent and recent[0][0] <= now_s - _KEPT_S:
            recent = recent[1:]
        iops = None if requests is None else requests / elapsed_s
        bytes_s = None if moved_bytes is None else moved_bytes / elapsed_s
        size_bytes = moved_bytes / requests if requests and moved_bytes is not None else None
        if not requests or waited_ms is None:
            self._recent, self.is_calm = recent, True
            return DirectionReading(self.direction, iops, bytes_s, size_bytes, None, self._in_use, recent=recent)

        self._recent = recent = recent + (Slice(now_s, requests, waited_ms, spread),)  # noqa: RUF005 (twice as fast)
        await_ms, self.is_calm = waited_ms / requests, False
        if not self.baselines:
            return DirectionReading(self.direction, iops, bytes_s, size_bytes, await_ms, recent=recent)
        usual, (least_bytes, most_bytes) = self.baselines[0], self._usual_sizes
        if size_bytes is not None and least_bytes <= size_bytes <= most_bytes and flushing == usual.flushing:
            baseline, fit = usual, _LIKE
        else:
            baseline, fit = best_baseline(self.baselines, size_bytes, flushing)
            usual = usual if baseline.source == "learned" else baseline  # a probe's other sizes never were the load
        self._in_use = baseline

        saturation: float | None = await_ms / baseline.await_ms
        if fit is _LIKE and saturation and LOWER_BELOW <= saturation < NEAR_MULTIPLE:
            self.is_calm = self._learner.rests_on(baseline)
        elif not saturation or (fit is Fit.HEAVIER and queue < DEEP_QUEUE):
            saturation = None  # heavier requests take longer on a healthy disk, so the multiple would mislead
        return record(
            DirectionReading,
            (self.direction, iops, bytes_s, size_bytes, await_ms, baseline, fit, saturation, usual.size_bytes, recent),
        )
