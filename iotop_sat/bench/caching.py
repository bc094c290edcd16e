"""Whether direct reads reach a disk. Some filesystems accept O_DIRECT and answer from their cache all the same."""

from __future__ import annotations

import mmap
import os

from iotop_sat.base.units import KIB
from iotop_sat.bench.meter import Meter
from iotop_sat.bench.target import LoadTarget
from iotop_sat.collect.files import read_text

_BLOCK_BYTES = 64 * KIB
_REREADS = 32  # for the devices' counters, in which others' reads must not pass for ours


def _own_read_bytes() -> int | None:
    """What this thread has had fetched from storage."""
    words = (read_text("/proc/thread-self/io") or "").partition("\nread_bytes:")[2].split()
    return int(words[0]) if words else None


def reaches_a_disk(file: int, target: LoadTarget) -> bool:
    """A block that was read a moment ago is in any cache that there is. Writes go where reads do."""
    buffers = [mmap.mmap(-1, _BLOCK_BYTES)]
    os.preadv(file, buffers, 0)
    before = _own_read_bytes()
    os.preadv(file, buffers, 0)
    if before is not None and (_own_read_bytes() or 0) > before:
        return True
    # Where another thread or a FUSE server does the reading, only the devices can tell.
    meter = Meter(target.roots)
    for _ in range(_REREADS):
        os.preadv(file, buffers, 0)
    deltas = meter.read()
    read_bytes = sum(deltas[name].read_bytes or 0 for name in target.stack or deltas if name in deltas)
    return read_bytes >= _REREADS * _BLOCK_BYTES
