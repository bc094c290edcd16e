"""The load of a whole device, which says whether a long wait is queueing, a burst, or the device's own doing."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.frames import Activity
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.spells import Spell
from iotop_sat.measure.work import DEEP_QUEUE, SATURATED_QUEUE, busy_depth, waiting_depth

BRIEF_SHARE = 0.1  # of the interval; a device that is at rest for the rest of it holds nobody up for long
# Under a queue, a healthy device does at least as much as it would one request at a time. This leaves room for error.
SERIAL_SHARE = 0.5
FALLEN_PACE = 0.7  # of an earlier spell's; more load never makes a healthy device do this much less
DOMINANT_SHARE = 0.8  # of the requests; otherwise the other direction may be what took its place


class Load(NamedTuple):
    queue: float  # the mean number of requests waiting
    depth: float  # the same, while the device was busy
    busy_share: float  # of the interval
    iops: float

    @classmethod
    def of(cls, activity: Activity, elapsed_s: float) -> Load:
        queue, iops = waiting_depth(activity, elapsed_s), activity.requests / elapsed_s
        # Linux 5.0 to 5.6 undercount busy time. Less of it than one request's wait cannot be right.
        mean_wait_ms = (activity.waited_ms or 0) / activity.requests if activity.requests else 0
        if activity.busy_ms is None or activity.busy_ms < min(mean_wait_ms, 1000 * elapsed_s) / 2:
            return cls(queue, depth=max(1.0, queue), busy_share=min(1.0, queue), iops=iops)
        busy_share = min(1.0, activity.busy_ms / (1000 * elapsed_s))
        return cls(queue, depth=max(queue, busy_depth(activity)), busy_share=busy_share, iops=iops)

    @property
    def has_queue(self) -> bool:
        return self.depth >= SATURATED_QUEUE

    @property
    def is_brief(self) -> bool:
        """The requests came all at once, and were over soon."""
        if self.queue < SATURATED_QUEUE:
            return self.depth >= DEEP_QUEUE
        return self.busy_share < BRIEF_SHARE

    def is_too_little_work(self, serial_share: float) -> bool:
        """`serial_share` of the interval is what the healthy device would need for it all, one request at a time."""
        return serial_share < SERIAL_SHARE * self.busy_share

    def has_lost_pace(self, direction: DirectionReading, spell: Spell) -> bool:
        """Whether the device, when it has work, does less of it than in an earlier spell of like requests."""
        iops = direction.iops or 0
        return iops >= DOMINANT_SHARE * self.iops and iops < FALLEN_PACE * spell.busy_iops * self.busy_share
