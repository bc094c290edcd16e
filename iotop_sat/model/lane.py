"""One direction of one device over time: its baselines and its last ten seconds."""

from __future__ import annotations

from iotop_sat.events import Baseline, Direction
from iotop_sat.frames import Spread
from iotop_sat.model.baseline import Fit, best_baseline, with_baseline
from iotop_sat.model.findings import DEEP_QUEUE
from iotop_sat.model.learning import Learner
from iotop_sat.model.reading import Side
from iotop_sat.model.tail import WINDOW_S, Slice


class Lane:
    __slots__ = ("_recent", "baselines", "direction", "in_use", "learner")

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.baselines: tuple[Baseline, ...] = ()
        self.in_use: Baseline | None = None
        self.learner = Learner(direction)
        self._recent: tuple[Slice, ...] = ()

    def adopt(self, baseline: Baseline) -> None:
        self.baselines = with_baseline(self.baselines, baseline)
        self.in_use = baseline if baseline in self.baselines else self.baselines[0]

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
    ) -> Side:
        recent = self._recent
        while recent and recent[0][0] <= now_s - WINDOW_S + 0.1:
            recent = recent[1:]
        iops = None if requests is None else requests / elapsed_s
        bytes_s = None if moved_bytes is None else moved_bytes / elapsed_s
        size_bytes = moved_bytes / requests if requests and moved_bytes is not None else None
        if not requests or waited_ms is None:
            self._recent = recent
            return Side(self.direction, iops, bytes_s, size_bytes, None, self.in_use, recent=recent)

        self._recent = recent = (*recent, (now_s, requests, waited_ms, spread))
        await_ms = waited_ms / requests
        if not self.baselines:
            return Side(self.direction, iops, bytes_s, size_bytes, await_ms, recent=recent)
        baseline, fit = best_baseline(self.baselines, size_bytes, flushing)
        self.in_use = baseline
        # Heavier requests take longer on a healthy disk, so without a queue their multiple would mislead.
        comparable = await_ms and (fit is not Fit.HEAVIER or queue >= DEEP_QUEUE)
        saturation = await_ms / baseline.await_ms if comparable else None
        usual_bytes = self.baselines[0].size_bytes
        return Side(self.direction, iops, bytes_s, size_bytes, await_ms, baseline, fit, saturation, usual_bytes, recent)
