"""What a device may do without any rule having something to say. It is far cheaper to test than to judge.

Each bound here lies within the lines of `judge/waits`, whichever reference applies, and tests/judge/test_skim.py holds
the two to the same problems.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from iotop_sat.data.baselines import Baseline, Direction
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity
from iotop_sat.judge.stalls import may_be_hung
from iotop_sat.judge.waits.comparison import ALARM_ENDS_AT
from iotop_sat.judge.waits.references import ALARM_MULTIPLE, BUSY_MULTIPLE, SCALED_ALARM_MULTIPLE
from iotop_sat.measure.baseline import LIKE_SIZE, SMALL_BYTES
from iotop_sat.measure.device_class import SPINNING, DeviceClass
from iotop_sat.measure.direction import DirectionTracker
from iotop_sat.measure.learning import LOWER_BELOW, is_believable
from iotop_sat.measure.work import FLUSHING_SHARE, MATERIAL_QUEUE, is_low_load

TRIFLING_QUEUE = 0.01  # so little waiting harms nobody, and teaches next to nothing
LOWER_RUN = 8  # intervals in a row well under a reference, which may be about to bring it down


class _Band(NamedTuple):
    """The waits that are routine for one kind of request."""

    least_bytes: float
    most_bytes: float
    flushing: bool
    low_ms: float
    high_ms: float
    is_learning: bool  # at low load, such requests still teach a baseline


def _band(known: Baseline, high_ms: float, is_learning: bool) -> _Band:
    size_bytes = None if known.size_bytes is None else max(SMALL_BYTES, known.size_bytes)
    least_bytes, most_bytes = (size_bytes / LIKE_SIZE, size_bytes * LIKE_SIZE) if size_bytes else (0, math.inf)
    return _Band(least_bytes, most_bytes, known.flushing, LOWER_BELOW * known.await_ms, high_ms, is_learning)


def _bands(tracker: DirectionTracker, device_class: DeviceClass, has_like_peers: bool) -> list[_Band]:
    """In the order in which references are chosen."""
    # Up to the first, a class's limits clear any wait. Up to the second, neither they nor a peer can blame one.
    cleared_ms = device_class.well_ms
    unblamed_ms = min(ALARM_ENDS_AT * device_class.queued_ms, cleared_ms if has_like_peers else SPINNING.well_ms)
    bands = []
    for baseline in (each for each in tracker.baselines if each.source != "since-boot"):
        high_ms = ALARM_MULTIPLE * baseline.await_ms
        if not baseline.is_saved:
            own_ms = BUSY_MULTIPLE * baseline.await_ms if is_believable(baseline, device_class) else 0
            high_ms = min(high_ms, max(cleared_ms, min(own_ms, unblamed_ms)))
        bands.append(_band(baseline, high_ms, is_learning=not tracker.is_settled_on(baseline)))
    unlike_ms = min((SCALED_ALARM_MULTIPLE * each.await_ms for each in tracker.baselines), default=math.inf)
    for spell in tracker.spells.settled:
        bands.append(_band(spell, min(ALARM_MULTIPLE * spell.await_ms, unlike_ms, cleared_ms), is_learning=True))
    return bands


class Routine:
    """Owns one device's bands, as its references were when it was made."""

    __slots__ = ("_bands", "_lower_runs", "facts")

    def __init__(self, facts: DeviceFacts, device_class: DeviceClass, trackers: Mapping[Direction, DirectionTracker]):
        self.facts = facts
        self._bands = {name: _bands(each, device_class, facts.model is not None) for name, each in trackers.items()}
        self._lower_runs = dict.fromkeys(trackers, 0)

    def admits(self, activity: Activity, elapsed_s: float) -> bool:
        if may_be_hung(activity, elapsed_s):
            return False
        requests, waited_ms, reads, read_bytes, read_ms, writes, write_bytes, write_ms = activity[:8]
        if waited_ms is None:
            return self.facts.passes_on or not requests
        trifle_ms = 1000 * TRIFLING_QUEUE * elapsed_s
        if waited_ms < trifle_ms and (activity.flush_ms or 0) < trifle_ms:
            return True
        if read_ms is None or write_ms is None:
            return self._is_usual("mixed", requests, activity.total_bytes, waited_ms, False, activity, elapsed_s)
        flushes, flush_ms = activity.flushes or activity.flushes_below, activity.flush_ms or 0
        flushing = flushes > FLUSHING_SHARE * (writes or 0)
        return (
            2 * (activity.discard_ms or 0) <= waited_ms
            and (read_ms < trifle_ms or self._is_usual("read", reads, read_bytes, read_ms, False, activity, elapsed_s))
            and (
                write_ms < trifle_ms
                or self._is_usual("write", writes, write_bytes, write_ms, flushing, activity, elapsed_s)
            )
            and (flush_ms < trifle_ms or self._is_usual("flush", flushes, None, flush_ms, False, activity, elapsed_s))
        )

    def _is_usual(
        self,
        direction: Direction,
        requests: float | None,
        moved_bytes: float | None,
        waited_ms: float,
        flushing: bool,
        activity: Activity,
        elapsed_s: float,
    ) -> bool:
        if not requests:
            return False
        size_bytes, await_ms = max(SMALL_BYTES, (moved_bytes or 0) / requests), waited_ms / requests
        for band in self._bands.get(direction, ()):
            if band.least_bytes <= size_bytes <= band.most_bytes and flushing == band.flushing:
                run = self._lower_runs[direction] = self._lower_runs[direction] + 1 if await_ms < band.low_ms else 0
                is_harmless = await_ms < band.high_ms or waited_ms < 1000 * MATERIAL_QUEUE * elapsed_s
                may_teach = band.is_learning and is_low_load(activity, elapsed_s)
                return is_harmless and run < LOWER_RUN and not may_teach
        return False
