"""Requests that do not complete. The kernel books a wait only when it ends, so await cannot show them."""

from __future__ import annotations

from iotop_sat.base.units import KIB
from iotop_sat.data.frames import Activity
from iotop_sat.judge.states import Finding
from iotop_sat.measure.instants import Instant, Period
from iotop_sat.measure.work import STUCK_UTIL_PCT, waiting_depth

STALLED_AFTER_S = 0.9  # one second, less the jitter of sampling
STANDING_QUEUE = 0.9  # in a log: at least one request was outstanding throughout

# Large requests that were taking most of a second each may end in batches, with longer gaps between.
LARGE_BYTES = 128 * KIB
GAP_WAITS = 2.5
LONGEST_GAP_S = 2.9


def _fair_gap_s(activity: Activity) -> float:
    if not activity.waited_ms or (activity.total_bytes or 0) < LARGE_BYTES * activity.requests or not activity.requests:
        return STALLED_AFTER_S
    return min(LONGEST_GAP_S, max(STALLED_AFTER_S, GAP_WAITS * activity.waited_ms / activity.requests / 1000))


def _standing_queue(activity: Activity, elapsed_s: float) -> float:
    """The requests that stayed outstanding throughout the interval."""
    if activity.in_flight is not None:
        return min(activity.in_flight, activity.was_in_flight or 0)
    # Logs have no in-flight figure, but before Linux 5.7 the queue grew while a request waited.
    booked_ms = (activity.waited_ms or 0) + (activity.flush_ms or 0)
    return ((activity.weighted_ms or 0) - booked_ms) / (1000 * elapsed_s)


class StallWatch:
    """Knows since when one device has completed nothing. Its DeviceJudge asks it before weighing any await."""

    __slots__ = ("_fair_gap_s", "_has_worked", "_in_fits", "_just_ended", "onset")

    def __init__(self) -> None:
        self.onset: Instant | None = None
        self._just_ended = self._in_fits = self._has_worked = False
        self._fair_gap_s = STALLED_AFTER_S

    def is_stalled(self, finding: Finding) -> bool:
        """A device that stalls again at once, each time that it completes something, never left its stall."""
        return finding is Finding.STALL or (finding is Finding.STALL_ENDED and self._in_fits)

    def update(self, activity: Activity, util_pct: float | None, period: Period) -> Finding | None:
        """None if nothing is, or just was, stuck."""
        if activity.has_completions:
            self._has_worked = True
            if self.onset and not self._just_ended and period.began.clock_s - self.onset.clock_s >= self._fair_gap_s:
                self._just_ended = True
                return Finding.STALL_ENDED  # the whole wait lands here, and is no news
            self._clear()
            self._fair_gap_s = _fair_gap_s(activity)
            return None

        # Some idle NVMe disks read 100%, but never after working.
        looks_stuck = activity.in_flight is None and (util_pct or 0) >= STUCK_UTIL_PCT
        if _standing_queue(activity, period.elapsed_s) >= STANDING_QUEUE or (looks_stuck and self._has_worked):
            self.onset = self.onset or period.began
            self._in_fits, self._just_ended = self._in_fits or self._just_ended, False
            lasted_s = period.ended.clock_s - self.onset.clock_s
            return Finding.STALL if lasted_s >= self._fair_gap_s else Finding.STUCK
        self._clear()
        self._fair_gap_s = STALLED_AFTER_S
        if activity.in_flight:
            return Finding.OUTSTANDING
        return Finding.SILENTLY_BUSY if looks_stuck else None

    def _clear(self) -> None:
        self.onset = None
        self._just_ended = self._in_fits = False


MIN_BACKLOG = 8  # fewer can be caught in flight twice by chance
BACKLOG_FACTOR = 10  # over the mean queue of the requests that did complete, which no ordinary burst reaches twice
BACKLOG_STALLS_AFTER_S = 1.9  # a burst that begins late in one interval books its waits in the next
BACKLOG_UTIL_PCT = 90  # a device that rests between two samples was only caught in two bursts
LOGGED_BACKLOG_UTIL_PCT = 99  # a log's queue also has the burst that began in this report

# A smaller backlog is no stall, but denies an all-clear once chance is ruled out.
SMALL_BACKLOG = 1.5
SMALL_BACKLOG_FACTOR = 3
SMALL_BACKLOG_AFTER_S = 4.9


def _looks_hung(activity: Activity, standing: float, util_pct: float, elapsed_s: float) -> bool:
    if activity.in_flight is not None:
        return util_pct >= BACKLOG_UTIL_PCT
    # A log's queue may be of discards that it has no column for, or a kernel's bug. Then much else completes.
    return util_pct >= LOGGED_BACKLOG_UTIL_PCT and activity.requests / elapsed_s < standing


def may_be_hung(activity: Activity, elapsed_s: float) -> bool:
    """False if neither watch could make anything of this interval."""
    standing = _standing_queue(activity, elapsed_s)
    if not activity.has_completions:
        return standing >= STANDING_QUEUE or (activity.busy_ms or 0) >= 10 * STUCK_UTIL_PCT * elapsed_s
    return standing >= SMALL_BACKLOG and standing >= SMALL_BACKLOG + SMALL_BACKLOG_FACTOR * waiting_depth(
        activity, elapsed_s
    )


class BacklogWatch:
    """Knows since when some of a device's requests have hung while others flow, as when one path of several dies."""

    __slots__ = ("_small_s", "onset")

    def __init__(self) -> None:
        self.onset: Instant | None = None
        self._small_s = 0.0

    def clear(self) -> None:
        self.onset, self._small_s = None, 0.0

    def update(self, activity: Activity, util_pct: float | None, period: Period, at_once: bool) -> Finding | None:
        standing, booked = _standing_queue(activity, period.elapsed_s), waiting_depth(activity, period.elapsed_s)
        looks_hung = _looks_hung(activity, standing, util_pct or 0, period.elapsed_s)
        is_small = looks_hung and standing >= SMALL_BACKLOG + SMALL_BACKLOG_FACTOR * booked
        self._small_s = self._small_s + min(1.0, period.elapsed_s) if is_small else 0.0
        if standing < MIN_BACKLOG or standing < BACKLOG_FACTOR * booked:
            self.onset = None
            return Finding.BACKLOG if self._small_s >= SMALL_BACKLOG_AFTER_S else None
        self.onset = self.onset or period.began
        has_lasted = at_once or period.ended.clock_s - self.onset.clock_s >= BACKLOG_STALLS_AFTER_S
        return Finding.PARTIAL_STALL if has_lasted and looks_hung else Finding.BACKLOG
