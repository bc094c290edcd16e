"""Requests that do not complete. The kernel books a wait only when it ends, so await cannot show them."""

from __future__ import annotations

from iotop_sat.data.frames import Activity
from iotop_sat.judge.reading import Finding, Onset

STALLED_AFTER_S = 0.9
STUCK_UTIL_PCT = 95
MIN_BACKLOG = 8
BACKLOG_FACTOR = 10  # over the mean queue of the requests that did complete


def has_backlog(work: Activity, queue: float) -> bool:
    """Some requests hang while others flow, as when one path or queue of several has died."""
    return min(work.in_flight or 0, work.was_in_flight or 0) >= max(MIN_BACKLOG, BACKLOG_FACTOR * queue)


class StallWatch:
    __slots__ = ("_has_worked", "_in_fits", "_just_ended", "onset")

    def __init__(self) -> None:
        self.onset: Onset | None = None
        self._just_ended = self._in_fits = self._has_worked = False

    def is_stalled(self, finding: Finding) -> bool:
        """A device that stalls again at once, each time that it completes something, never left its stall."""
        return finding is Finding.STALL or (finding is Finding.STALL_ENDED and self._in_fits)

    def update(self, work: Activity, util_pct: float | None, began: Onset, now_s: float) -> Finding | None:
        """None if nothing is, or just was, stuck."""
        if work.requests or work.flushes:
            self._has_worked = True
            if self.onset and not self._just_ended and began.clock_s - self.onset.clock_s >= STALLED_AFTER_S:
                self._just_ended = True
                return Finding.STALL_ENDED  # the whole wait lands here, and is no news
            self._clear()
            return None

        # Logs have no in-flight figure. Some idle NVMe disks read 100%, but never after working.
        looks_stuck = work.in_flight is None and (util_pct or 0) >= STUCK_UTIL_PCT
        if (work.in_flight and work.was_in_flight) or (looks_stuck and self._has_worked):
            self.onset = self.onset or began
            self._in_fits, self._just_ended = self._in_fits or self._just_ended, False
            return Finding.STALL if now_s - self.onset.clock_s >= STALLED_AFTER_S else Finding.OUTSTANDING
        self._clear()
        return Finding.OUTSTANDING if work.in_flight else Finding.SILENTLY_BUSY if looks_stuck else None

    def _clear(self) -> None:
        self.onset, self._just_ended, self._in_fits = None, False, False
