"""Cheap checks that suggest a task has become blocked. They decide when to start the expensive search."""

from __future__ import annotations

import math
import statistics
from collections import deque
from typing import Protocol

from iotop_sat.collect.blocked.threads import fuse_requests_waiting
from iotop_sat.collect.collector import ReadContext
from iotop_sat.collect.files import Roots, read_text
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
    Every 5 s the kernel sets load = DECAY * load + (1 - DECAY) * tasks, so two readings give the number of tasks.
    """

    STEP_S = 5.0
    DECAY = math.exp(-STEP_S / 60)
    MIN_TASKS = 0.7  # 1 task, minus the error from /proc/loadavg's rounding to 2 decimals

    def __init__(self, roots: Roots) -> None:
        self._path = f"{roots.proc}/loadavg"
        self._load: float | None = None
        self._stepped_s = 0.0
        self._explained: deque[int] = deque(maxlen=6)

    def fires(self, before: ReadContext, now: ReadContext) -> bool:
        words = (read_text(self._path) or "0 0 0 1").split()
        load, others_running = float(words[0]), int(words[3].partition("/")[0]) - 1
        self._explained.append(others_running + (now.system.blocked_tasks or 0))
        if load == self._load and now.now_s - self._stepped_s < self.STEP_S:
            return False
        last, self._load, self._stepped_s = load if self._load is None else self._load, load, now.now_s
        return (load - self.DECAY * last) / (1 - self.DECAY) - statistics.median(self._explained) >= self.MIN_TASKS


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


def all_triggers(topology: Topology) -> list[Trigger]:
    """Return every trigger except `Periodic`, which has a smaller CPU budget."""
    return [WritesStopped(), UnexplainedLoad(topology.roots), MoreTasksWaiting(), WaitingForFuse(topology)]
