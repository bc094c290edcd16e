"""Reads a few devices' counters many times a second, to detect bursts that the mean over an interval hides."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection
from typing import NamedTuple

from iotop_sat.collect.files import Roots
from iotop_sat.data.samples import Spreads
from iotop_sat.measure.tail import SHORT_WINDOW_MS, condense

WINDOW_S = SHORT_WINDOW_MS / 1000
STEADY_WINDOW_S = 0.125  # for a workload without bursts, which needs fewer wakeups; each one costs CPU
MAX_WINDOWS = 200  # in one interval; longer intervals get longer windows
_MIN_WINDOW_MS = 1.0  # prevents division by 0 when a coarse clock has not advanced

_READS, _READ_MS, _WRITES, _WRITE_MS = 0, 3, 4, 7  # sysfs `stat` has the diskstats counters
_STAT_BYTES = 512  # more than the longest possible `stat` line


def _windows(rows: list[list[bytes]], count_field: int, ms_field: int) -> list[tuple[int, int]]:
    """Return (requests, total ms) between consecutive readings, or an empty list if a counter wrapped or was reset."""
    counts, totals_ms = [int(row[count_field]) for row in rows], [int(row[ms_field]) for row in rows]
    windows = [(counts[i + 1] - counts[i], totals_ms[i + 1] - totals_ms[i]) for i in range(len(rows) - 1)]
    return windows if all(requests >= 0 and ms >= 0 for requests, ms in windows) else []


class _Watched(NamedTuple):
    descriptor: int  # the device's open `stat` file
    lines: list[bytes]  # as read at the end of each window
    began_s: float  # when the first line was read


class Subsampler:
    """Keeps the watched devices' `stat` files open. Call `read` every `window_s`, and `take` at each sample."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self.window_s = WINDOW_S
        self._watched: dict[str, _Watched] = {}

    @property
    def is_watching(self) -> bool:
        return bool(self._watched)

    def watch(self, names: Collection[str]) -> None:
        for name in self._watched.keys() - names:
            os.close(self._watched.pop(name).descriptor)
        for name in set(names) - self._watched.keys():
            with contextlib.suppress(OSError):
                descriptor = os.open(f"{self._roots.block(name)}/stat", os.O_RDONLY)
                self._watched[name] = _Watched(descriptor, lines=[], began_s=time.monotonic())
                self._watched[name].lines.append(os.pread(descriptor, _STAT_BYTES, 0))

    def read(self) -> None:
        """End a window. The lines are parsed together in `take`, which is cheaper than parsing on each wakeup."""
        for watched in self._watched.values():
            try:  # noqa: SIM105 (this runs 20 times a second)
                watched.lines.append(os.pread(watched.descriptor, _STAT_BYTES, 0))
            except OSError:
                pass

    def take(self) -> dict[str, Spreads]:
        """End the interval, and return the spread of latency across its windows, by device."""
        self.read()
        now_s, found, is_even = time.monotonic(), {}, True
        for name, watched in self._watched.items():
            rows = [row for row in map(bytes.split, watched.lines) if len(row) > _WRITE_MS]
            # The last reading begins the next interval.
            self._watched[name] = _Watched(watched.descriptor, watched.lines[-1:], began_s=now_s)
            # Measure the window length, because a long interval has windows longer than `window_s`.
            window_ms = max(_MIN_WINDOW_MS, 1000 * (now_s - watched.began_s) / max(1, len(rows) - 1))
            read = condense(_windows(rows, _READS, _READ_MS), window_ms)
            write = condense(_windows(rows, _WRITES, _WRITE_MS), window_ms)
            is_even = is_even and read.is_even and write.is_even
            if read.spread or write.spread:
                found[name] = Spreads(read.spread, write.spread)
        self.window_s = STEADY_WINDOW_S if is_even else WINDOW_S
        return found
