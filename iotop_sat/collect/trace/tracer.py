"""Attaching the program, and reading its histograms."""

from __future__ import annotations

import contextlib
import os
from array import array
from collections.abc import Collection, Mapping
from pathlib import Path

from iotop_sat.base import isolation
from iotop_sat.base.errors import IosatError
from iotop_sat.base.histogram import BUCKETS, Histogram
from iotop_sat.collect.files import Roots
from iotop_sat.collect.trace import program
from iotop_sat.collect.trace.bpf import Bpf
from iotop_sat.collect.trace.btf import Btf
from iotop_sat.collect.trace.support import btf_path, obstacle
from iotop_sat.data.frames import Counters, Traced

SPARE_DISKS = 64  # room for disks that are plugged in later
_ROW_BYTES = 8 * program.ROW_WORDS
_VALUE_BYTES = program.ROWS * _ROW_BYTES
_NOTHING_TRACED = Traced()


def _key(disk: str) -> bytes:
    return os.fsencode(disk)[: program.KEY_BYTES - 1].ljust(program.KEY_BYTES, b"\0")


def _growth(old: bytes, new: bytes) -> Histogram:
    if old == new:
        return Histogram()
    changes = [after - before for before, after in zip(array("Q", old), array("Q", new))]
    buckets = tuple((bucket, count) for bucket, count in enumerate(changes[:BUCKETS]) if count)
    return Histogram(buckets, changes[BUCKETS] % (1 << 64))


class Tracer:
    """Raises IosatError, with the reason, if tracing cannot start."""

    def __init__(self, roots: Roots, disks: Collection[str]) -> None:
        if why := obstacle(roots):
            raise IosatError(why)
        # In a child, so that the megabytes of type information are not kept.
        offsets = isolation.call(lambda: program.Offsets.of(Btf(Path(btf_path(roots)).read_bytes())), 30, "reading BTF")
        self._descriptors: list[int] = []
        self._last: dict[str, tuple[Counters | None, bytes]] = {}
        try:
            self._bpf = bpf = Bpf()
            self._map = bpf.create_map(program.KEY_BYTES, _VALUE_BYTES, len(disks) + SPARE_DISKS)
            self._descriptors.append(self._map)
            self._descriptors.append(bpf.load_program(program.build(offsets, self._map)))
            self._descriptors.append(bpf.attach(self._descriptors[-1], program.TRACEPOINT))
        except OSError as error:
            self.close()
            raise IosatError(f"the kernel refused to trace: {error.strerror}") from None

    def take(self, disks: Mapping[str, Counters]) -> dict[str, Traced]:
        """What each disk completed since the last call. A disk is followed from the first that names it."""
        for disk in self._last.keys() - disks.keys():
            del self._last[disk]
            with contextlib.suppress(OSError):
                self._bpf.delete(self._map, _key(disk))
        found = {}
        for disk, counters in disks.items():
            with contextlib.suppress(OSError):  # the map is full: this disk keeps its estimate
                if disk in self._last:
                    found[disk] = self._traced(disk, counters)
                else:
                    self._bpf.put(self._map, _key(disk), bytes(_VALUE_BYTES))
                    self._last[disk] = (None, bytes(_VALUE_BYTES))
        return found

    def _traced(self, disk: str, counters: Counters) -> Traced:
        last_counters, old = self._last[disk]
        if counters is last_counters:
            return _NOTHING_TRACED
        new = self._bpf.get(self._map, _key(disk), _VALUE_BYTES)
        self._last[disk] = (counters, new)
        rows = range(0, _VALUE_BYTES, _ROW_BYTES)
        return Traced(*(_growth(old[at : at + _ROW_BYTES], new[at : at + _ROW_BYTES]) for at in rows))

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())
