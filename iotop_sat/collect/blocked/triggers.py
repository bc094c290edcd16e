"""Cheap checks that suggest a task has become blocked. They decide when to start the expensive search."""

from __future__ import annotations

import statistics
from collections import deque
from typing import Protocol

from iotop_sat.collect.blocked.load_average import ONE_TASK, RECENT_SAMPLES, LoadAverage
from iotop_sat.collect.blocked.threads import fuse_requests_waiting
from iotop_sat.collect.collector import ReadContext
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.topology import Topology


class Trigger(Protocol):
    def fires(self, before: ReadContext, now: ReadContext) -> bool:
        """Return whether this interval suggests a blocked task. Triggers keep state, so call this every interval."""


class WritesStopped:
    """Fires when writes stop on a device that had them in every interval, the only sign of a frozen filesystem."""

    STEADY_INTERVALS = 3  # consecutive intervals with writes that must come before the stop

    def __init__(self) -> None:
        self._streaks: dict[str, int] = {}

    def fires(self, before: ReadContext, now: ReadContext) -> bool:
        streaks, old = self._streaks, before.counters
        written = (name for name, each in now.counters.items() if each.writes != old.get(name, each).writes)
        self._streaks = {name: streaks.get(name, 0) + 1 for name in written}
        return any(streak >= self.STEADY_INTERVALS for name, streak in streaks.items() if name not in self._streaks)


class UnexplainedLoad:
    """Fires when the load average counts more tasks than are running or waiting for a disk.

    The load average includes every blocked task, while `procs_blocked` includes only those waiting for a disk.
    """

    def __init__(self, load_average: LoadAverage) -> None:
        self._load_average = load_average
        self._waiting_for_disks: deque[int] = deque(maxlen=RECENT_SAMPLES)

    def fires(self, before: ReadContext, now: ReadContext) -> bool:
        self._waiting_for_disks.append(now.system.blocked_tasks or 0)
        unexplained = self._load_average.blocked - statistics.median(self._waiting_for_disks)
        return self._load_average.has_stepped and unexplained >= ONE_TASK


class MoreTasksWaiting:
    """Fires when the number of tasks waiting for I/O reaches a new peak, or tasks wait while no disk is busy.

    The number is the smaller of the counts at the two ends of the interval.
    """

    PEAK_EXPIRY_S = 60  # a peak older than this is forgotten
    MIN_PRESSURE_SHARE = 0.2  # I/O pressure (PSI) below this share of the interval is ignored

    def __init__(self) -> None:
        self._peak, self._peak_at_s = 0, 0.0

    def fires(self, before: ReadContext, now: ReadContext) -> bool:
        waiting = min(before.system.blocked_tasks or 0, now.system.blocked_tasks or 0)
        if waiting > self._peak or now.now_s - self._peak_at_s > self.PEAK_EXPIRY_S:
            self._peak, self._peak_at_s = waiting, now.now_s
            return waiting > 0
        stalled_ms = ((now.system.pressure_us or 0) - (before.system.pressure_us or 0)) / 1000
        if stalled_ms < self.MIN_PRESSURE_SHARE * 1000 * (now.now_s - before.now_s):
            return False
        old = before.counters
        busy_ms = ((each.busy_ms or 0) - (old.get(name, each).busy_ms or 0) for name, each in now.counters.items())
        return max(busy_ms, default=0) < stalled_ms / 4


class WaitingForFuse:
    """Fires when FUSE requests start to wait for their server.

    Such a wait is an interruptible sleep, so the load average, `procs_blocked` and I/O pressure all miss it.
    """

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._poll_task = PollTask(fuse_requests_waiting, (topology.roots,), is_debounced=True)
        self._was_waiting = False

    def fires(self, before: ReadContext, now: ReadContext) -> bool:
        kinds = {each.mount.filesystem.partition(".")[0] for each in self._topology.filesystems}
        is_counted = "fusectl" in kinds and not kinds.isdisjoint(("fuse", "fuseblk"))
        is_waiting = is_counted and bool(now.ask(self._poll_task))
        was_waiting, self._was_waiting = self._was_waiting, is_waiting
        return is_waiting and not was_waiting


class Periodic:
    """Fires on a timer, to catch what the other triggers miss.

    An example is a single write to a frozen filesystem that was idle, on a host with busy CPUs.
    """

    PERIOD_S = 2.9

    def __init__(self) -> None:
        self._fired_s = 0.0

    def fires(self, before: ReadContext, now: ReadContext) -> bool:
        is_due = now.now_s - (self._fired_s or before.now_s) >= self.PERIOD_S
        self._fired_s = now.now_s if is_due else self._fired_s or before.now_s
        return is_due


def all_triggers(topology: Topology, load_average: LoadAverage) -> list[Trigger]:
    """Return every trigger except `Periodic`, which has a smaller CPU budget."""
    return [WritesStopped(), UnexplainedLoad(load_average), MoreTasksWaiting(), WaitingForFuse(topology)]
