"""Estimates the number of blocked tasks from the load average, which counts the tasks that /proc hides too."""

from __future__ import annotations

import math
import statistics
from collections import deque

from iotop_sat.collect.files import Roots, read_text

STEP_S = 5.0
DECAY = math.exp(-STEP_S / 60)
ONE_TASK = 0.7  # 1 task, minus the error from /proc/loadavg's rounding to 2 decimals
RECENT_SAMPLES = 6  # the samples that cover one step, at the default interval


class LoadAverage:
    """Estimates the tasks in uninterruptible sleep: those that the load average counts, less those that are running.

    Every 5 s the kernel sets load = DECAY * load + (1 - DECAY) * tasks, so two readings give the number of tasks.
    """

    def __init__(self, roots: Roots) -> None:
        self.blocked = 0.0
        self.has_stepped = False  # the last `update` gave a new estimate
        self._path = f"{roots.proc}/loadavg"
        self._load: float | None = None
        self._stepped_s = 0.0
        self._running: deque[int] = deque(maxlen=RECENT_SAMPLES)

    def update(self, now_s: float) -> None:
        words = (read_text(self._path) or "0 0 0 1").split()
        load = float(words[0])
        self._running.append(int(words[3].partition("/")[0]) - 1)  # not counting iosat itself
        self.has_stepped = load != self._load or now_s - self._stepped_s >= STEP_S
        if self.has_stepped:
            last, self._load, self._stepped_s = load if self._load is None else self._load, load, now_s
            self.blocked = (load - DECAY * last) / (1 - DECAY) - statistics.median(self._running)
