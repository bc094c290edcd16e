"""Reading a few devices' counters many times a second, to see the bursts that a mean hides."""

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
STEADY_WINDOW_S = 0.125  # each waking costs CPU, and a load without bursts needs fewer
MAX_WINDOWS = 200  # in one interval; longer intervals get longer windows
_LEAST_WINDOW_MS = 1.0  # it is divided by, and a coarse clock may not have moved

_READS, _READ_MS, _WRITES, _WRITE_MS = 0, 3, 4, 7  # sysfs `stat` has the diskstats counters
_STAT_BYTES = 512  # more than its line can take


def _windows(rows: list[list[bytes]], count_field: int, ms_field: int) -> list[tuple[int, int]]:
    """The (requests, ms) between each reading and the next. Nothing, across a wrap or a reset."""
    counts, waits = [int(row[count_field]) for row in rows], [int(row[ms_field]) for row in rows]
    windows = [(counts[i + 1] - counts[i], waits[i + 1] - waits[i]) for i in range(len(rows) - 1)]
    return windows if all(requests >= 0 and ms >= 0 for requests, ms in windows) else []


class _Watched(NamedTuple):
    descriptor: int  # of its `stat`
    lines: list[bytes]  # as read at the end of each window
    began_s: float  # when the first of those was read


class Subsampler:
    """Owns the watched devices' open files. The sampler calls `read` every `window_s`, and `take` for a frame."""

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
        """End a window. The text is parsed later, all at once, which is cheaper than on each waking."""
        for watched in self._watched.values():
            try:  # noqa: SIM105 (this runs twenty times a second)
                watched.lines.append(os.pread(watched.descriptor, _STAT_BYTES, 0))
            except OSError:
                pass

    def take(self) -> dict[str, Spreads]:
        """End the interval."""
        self.read()
        now_s, found, is_even = time.monotonic(), {}, True
        for name, watched in self._watched.items():
            rows = [row for row in map(bytes.split, watched.lines) if len(row) > _WRITE_MS]
            # The last reading begins the next interval.
            self._watched[name] = _Watched(watched.descriptor, watched.lines[-1:], began_s=now_s)
            # Measured, since a long interval has longer windows than were asked for.
            window_ms = max(_LEAST_WINDOW_MS, 1000 * (now_s - watched.began_s) / max(1, len(rows) - 1))
            read = condense(_windows(rows, _READS, _READ_MS), window_ms)
            write = condense(_windows(rows, _WRITES, _WRITE_MS), window_ms)
            is_even = is_even and read.is_even and write.is_even
            if read.spread or write.spread:
                found[name] = Spreads(read.spread, write.spread)
        self.window_s = STEADY_WINDOW_S if is_even else WINDOW_S
        return found
