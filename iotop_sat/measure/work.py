"""Taking a device's activity apart: the work of each direction, and the load of the whole."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat.data.baselines import Direction
from iotop_sat.data.frames import Activity


class Work(NamedTuple):
    """What one direction of a device did in one interval."""

    requests: float | None
    moved_bytes: float | None
    waited_ms: float | None
    flushing: bool = False

    @property
    def size_bytes(self) -> float | None:
        return self.moved_bytes / self.requests if self.requests and self.moved_bytes is not None else None

    @property
    def await_ms(self) -> float:
        """Only for work that has requests and times."""
        return (self.waited_ms or 0) / (self.requests or 1)


FLUSHING_SHARE = 0.1  # flushes per write, from which their waits dominate w_await


def are_flushing(writes: float, flushes: float) -> bool:
    return flushes > FLUSHING_SHARE * writes


def work_of(activity: Activity, direction: Direction) -> Work:
    if direction == "read":
        return Work(activity.reads, activity.read_bytes, activity.read_ms)
    if direction == "flush":
        return Work(activity.flushes, None, activity.flush_ms)
    if direction == "write":
        flushing = are_flushing(activity.writes or 0, activity.flushes or activity.flushes_below)
        return Work(activity.writes, activity.write_bytes, activity.write_ms, flushing)
    return Work(activity.requests, activity.total_bytes, activity.waited_ms)


def has_combined_await(activity: Activity) -> bool:
    """Some logs have one await for reads and writes together."""
    return activity.read_ms is None and activity.waited_ms is not None


def directions_of(activity: Activity) -> tuple[Direction, ...]:
    if has_combined_await(activity):
        return ("mixed",)
    return ("read", "write", "flush") if activity.flushes else ("read", "write")


def waiting_depth(activity: Activity, elapsed_s: float) -> float:
    """The mean queue without flush time, which avgqu-sz counts twice."""
    return (activity.waited_ms or 0) / (1000 * elapsed_s)


def busy_depth(activity: Activity) -> float:
    """The mean queue while the device was busy, which a short burst cannot hide from."""
    return (activity.waited_ms or 0) / activity.busy_ms if activity.busy_ms else 1.0


# Low load is one request at a time, give or take, both on average and while the device is busy.
LOW_QUEUE = 1.2
LOW_BUSY_DEPTH = 2.0


def is_low_load(activity: Activity, elapsed_s: float) -> bool:
    return waiting_depth(activity, elapsed_s) <= LOW_QUEUE and busy_depth(activity) <= LOW_BUSY_DEPTH


# The depths that the rules speak of.
MATERIAL_QUEUE = 0.1  # below this, whatever a device is doing, nobody spends much time waiting for it
HELD_UP_QUEUE = 0.5  # whatever waits this much is harmed, however few its requests
STUCK_UTIL_PCT = 95  # a newer kernel books no queue for a hung request, and in a log this is all that shows
BUSY_QUEUE = 1.5  # requests meet each other about half of the time
SATURATED_QUEUE = 2.0  # the least queue that can explain a long wait
DEEP_QUEUE = 8.0  # here the wait is mostly queueing, whatever the size of the requests
