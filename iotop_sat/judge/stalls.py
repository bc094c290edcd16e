"""Requests that do not complete. The kernel books a wait only when it ends, so await cannot show them."""

from __future__ import annotations

from iotop_sat.data.frames import Activity
from iotop_sat.judge.states import Finding
from iotop_sat.measure.instants import Instant, Period

MIN_BACKLOG = 8  # fewer can be caught in flight twice by chance
BACKLOG_FACTOR = 10  # over the mean queue of the requests that did complete, which no ordinary burst reaches twice


def has_backlog(activity: Activity, queue: float) -> bool:
    """Some requests hang while others flow, as when one path or queue of several has died."""
    return min(activity.in_flight or 0, activity.was_in_flight or 0) >= max(MIN_BACKLOG, BACKLOG_FACTOR * queue)


STALLED_AFTER_S = 0.9  # one second, less the jitter of sampling
STUCK_UTIL_PCT = 95  # logs have no in-flight figure, and this stands in for it


class StallWatch:
    """Knows since when one device has completed nothing. Its DeviceJudge asks it before weighing any await."""

    __slots__ = ("_has_worked", "_in_fits", "_just_ended", "onset")

    def __init__(self) -> None:
        self.onset: Instant | None = None
        self._just_ended = self._in_fits = self._has_worked = False

    def is_stalled(self, finding: Finding) -> bool:
        """A device that stalls again at once, each time that it completes something, never left its stall."""
        return finding is Finding.STALL or (finding is Finding.STALL_ENDED and self._in_fits)

    def update(self, activity: Activity, util_pct: float | None, period: Period) -> Finding | None:
        """None if nothing is, or just was, stuck."""
        if activity.has_completions:
            self._has_worked = True
            if self.onset and not self._just_ended and period.began.clock_s - self.onset.clock_s >= STALLED_AFTER_S:
                self._just_ended = True
                return Finding.STALL_ENDED  # the whole wait lands here, and is no news
            self._clear()
            return None

        # Some idle NVMe disks read 100%, but never after working.
        looks_stuck = activity.in_flight is None and (util_pct or 0) >= STUCK_UTIL_PCT
        if activity.is_stuck or (looks_stuck and self._has_worked):
            self.onset = self.onset or period.began
            self._in_fits, self._just_ended = self._in_fits or self._just_ended, False
            lasted_s = period.ended.clock_s - self.onset.clock_s
            return Finding.STALL if lasted_s >= STALLED_AFTER_S else Finding.OUTSTANDING
        self._clear()
        if activity.in_flight:
            return Finding.OUTSTANDING
        return Finding.SILENTLY_BUSY if looks_stuck else None

    def _clear(self) -> None:
        self.onset = None
        self._just_ended = self._in_fits = False
