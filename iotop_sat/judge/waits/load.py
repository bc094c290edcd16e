"""The load of a whole device, which says whether a long wait is queueing, a burst, or the device's own doing."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.frames import Activity
from iotop_sat.judge.states import State
from iotop_sat.measure.device_class import DeviceClass
from iotop_sat.measure.direction import DirectionReading
from iotop_sat.measure.spells import Spell
from iotop_sat.measure.work import SATURATED_QUEUE, busy_depth, waiting_depth

# A device that rests for most of an interval holds nobody up for long. These are shares of the interval.
BRIEF_SHARE = 0.1
BRIEF_WRITEBACK_SHARE = 0.25  # nobody waits for writes that have no flush among them
BRIEF_SHALLOW_SHARE = 0.5  # for queueing that leaves the mean queue short
LONGEST_BURST_S = 30  # however long the interval

FEW_IOPS = 5  # among fewer, the one request that has not ended is much of the waiting
UNBOOKED_MULTIPLE = 2  # busy time beyond this multiple of the booked waits is more likely a fault of its counter

FALLEN_PACE = 0.7  # of an earlier spell's; more load never makes a healthy device do this much less
DOMINANT_SHARE = 0.8  # of the requests; otherwise the other direction may be what took its place


class Load(NamedTuple):
    queue: float  # the mean number of requests waiting
    depth: float  # the same, while the device was busy
    busy_share: float  # of the interval
    busy_s: float
    iops: float

    @classmethod
    def of(cls, activity: Activity, elapsed_s: float) -> Load:
        queue, iops = waiting_depth(activity, elapsed_s), activity.requests / elapsed_s
        # Linux 5.0 to 5.6 undercount busy time. Less of it than one request's wait cannot be right.
        mean_wait_ms = (activity.waited_ms or 0) / activity.requests if activity.requests else 0
        if activity.busy_ms is None or activity.busy_ms < min(mean_wait_ms, 1000 * elapsed_s) / 2:
            depth, busy_share = max(1.0, queue), min(1.0, queue)
        else:
            depth, busy_share = max(queue, busy_depth(activity)), min(1.0, activity.busy_ms / (1000 * elapsed_s))
        return cls(queue, depth=depth, busy_share=busy_share, busy_s=busy_share * elapsed_s, iops=iops)

    @property
    def has_queue(self) -> bool:
        return self.depth >= SATURATED_QUEUE

    def with_unbooked(self, waiting: float) -> float:
        """A wait is booked only when it ends, and busy time as it passes."""
        if self.iops >= FEW_IOPS:
            return waiting
        return max(waiting, min(self.busy_share, UNBOOKED_MULTIPLE * waiting))

    def is_burst(self, direction: DirectionReading, has_slowed: bool) -> bool:
        """The requests came all at once, and were over soon."""
        if not self.has_queue or self.busy_s >= LONGEST_BURST_S:
            return False
        if self.queue < SATURATED_QUEUE and not has_slowed:
            return self.busy_share < BRIEF_SHALLOW_SHARE
        return self.busy_share < (BRIEF_WRITEBACK_SHARE if direction.is_plain_writes else BRIEF_SHARE)

    def has_lost_pace(self, direction: DirectionReading, spell: Spell) -> bool:
        """Whether the device, when it has work, does less of it than in an earlier spell of like requests."""
        iops = direction.iops or 0
        return iops >= DOMINANT_SHARE * self.iops and iops < FALLEN_PACE * spell.busy_iops * self.busy_share


class Circumstances(NamedTuple):
    """What is true of the whole device."""

    device_class: DeviceClass
    load: Load
    has_slowed: bool  # it does too little for its queue to be the reason for anything
    state: State  # its present one
