"""Reading a few devices' counters many times a second, to see the bursts that a mean hides."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection
from typing import NamedTuple

from iotop_sat.collect.files import Roots
from iotop_sat.data.frames import Spreads
from iotop_sat.measure.tail import is_even, spread_of

WINDOW_S = 0.05  # short enough for a burst to have a window to itself
STEADY_WINDOW_S = 0.125  # each waking costs CPU, and a load without bursts needs fewer
MAX_WINDOWS = 200  # in one interval; longer intervals get longer windows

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
                self._watched[name] = _Watched(descriptor, lines=[])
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
        found = {}
        for name, watched in self._watched.items():
            rows = [row for row in map(bytes.split, watched.lines) if len(row) > _WRITE_MS]
            del watched.lines[:-1]  # the last begins the next interval
            read = spread_of(_windows(rows, _READS, _READ_MS))
            write = spread_of(_windows(rows, _WRITES, _WRITE_MS))
            if read or write:
                found[name] = Spreads(read, write)
        spreads = [spread for pair in found.values() for spread in pair if spread]
        self.window_s = STEADY_WINDOW_S if all(map(is_even, spreads)) else WINDOW_S
        return found
