"""Cheap signs that some task may have become blocked, and so that a search is worth its cost."""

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
    def shows(self, before: ReadContext, now: ReadContext) -> bool:
        """It must be called for every interval."""


class SilentWriters:
    """A device that was written to in every interval, and now is not. That is all that shows of a freeze."""

    STEADY_INTERVALS = 3

    def __init__(self) -> None:
        self._streaks: dict[str, int] = {}

    def shows(self, before: ReadContext, now: ReadContext) -> bool:
        streaks, old = self._streaks, before.counters
        written = (name for name, each in now.counters.items() if each.writes != old.get(name, each).writes)
        self._streaks = {name: streaks.get(name, 0) + 1 for name in written}
        return any(streak >= self.STEADY_INTERVALS for name, streak in streaks.items() if name not in self._streaks)


class UnexplainedLoad:
    """The load average counts every blocked task, where `procs_blocked` has only those in a wait for a disk.

    Every five seconds it moves a fixed part of the way to the present count, so that count can be worked back.
    """

    STEP_S = 5.0
    KEPT = math.exp(-STEP_S / 60)
    LEAST_TASKS = 0.7  # one, less the rounding to two decimals

    def __init__(self, roots: Roots) -> None:
        self._path = f"{roots.proc}/loadavg"
        self._load: float | None = None
        self._stepped_s = 0.0
        self._explained: deque[int] = deque(maxlen=6)

    def shows(self, before: ReadContext, now: ReadContext) -> bool:
        words = (read_text(self._path) or "0 0 0 1").split()
        load, others_running = float(words[0]), int(words[3].partition("/")[0]) - 1
        self._explained.append(others_running + (now.system.blocked_tasks or 0))
        if load == self._load and now.now_s - self._stepped_s < self.STEP_S:
            return False
        last, self._load, self._stepped_s = load if self._load is None else self._load, load, now.now_s
        return (load - self.KEPT * last) / (1 - self.KEPT) - statistics.median(self._explained) >= self.LEAST_TASKS


class MoreWaiting:
    """More tasks wait at both ends of an interval than have lately, or they wait while no disk works."""

    LATELY_S = 60
    PRESSURE = 0.2

    def __init__(self) -> None:
        self._level, self._level_s = 0, 0.0

    def shows(self, before: ReadContext, now: ReadContext) -> bool:
        level = min(before.system.blocked_tasks or 0, now.system.blocked_tasks or 0)
        if level > self._level or now.now_s - self._level_s > self.LATELY_S:
            self._level, self._level_s = level, now.now_s
            return level > 0
        total_latency_ms = ((now.system.pressure_us or 0) - (before.system.pressure_us or 0)) / 1000
        if total_latency_ms < self.PRESSURE * 1000 * (now.now_s - before.now_s):
            return False
        old = before.counters
        busy_ms = ((each.busy_ms or 0) - (old.get(name, each).busy_ms or 0) for name, each in now.counters.items())
        return max(busy_ms, default=0) < total_latency_ms / 4


class WaitingForFuse:
    """Such a wait is an ordinary sleep, which none of the system's figures counts."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._poll_task = PollTask(fuse_requests_waiting, (topology.roots,), must_last=True)
        self._was_waiting = False

    def shows(self, before: ReadContext, now: ReadContext) -> bool:
        kinds = {each.mount.filesystem.partition(".")[0] for each in self._topology.filesystems}
        is_counted = "fusectl" in kinds and not kinds.isdisjoint(("fuse", "fuseblk"))
        is_waiting = is_counted and bool(now.ask(self._poll_task))
        was_waiting, self._was_waiting = self._was_waiting, is_waiting
        return is_waiting and not was_waiting


class Periodic:
    """One write to a frozen filesystem that was idle shows in none of the above, on a host with busy CPUs."""

    EVERY_S = 2.9

    def __init__(self) -> None:
        self._shown_s = 0.0

    def shows(self, before: ReadContext, now: ReadContext) -> bool:
        is_due = now.now_s - (self._shown_s or before.now_s) >= self.EVERY_S
        self._shown_s = now.now_s if is_due else self._shown_s or before.now_s
        return is_due


def all_signs(topology: Topology) -> list[Trigger]:
    return [SilentWriters(), UnexplainedLoad(topology.roots), MoreWaiting(), WaitingForFuse(topology)]
