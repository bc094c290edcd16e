"""Checks whether direct reads reach a disk. Some filesystems accept O_DIRECT but still read from their cache."""

from __future__ import annotations

import mmap
import os

from iotop_sat.base.units import KIB
from iotop_sat.bench.meter import Meter
from iotop_sat.bench.target import LoadTarget
from iotop_sat.collect.files import read_text

_BLOCK_BYTES = 64 * KIB
_REREADS = 32  # enough that other programs' reads in the device counters are not mistaken for these


def _own_read_bytes() -> int | None:
    """Return the bytes that this thread has read from storage, or None if the kernel does not report them."""
    words = (read_text("/proc/thread-self/io") or "").partition("\nread_bytes:")[2].split()
    return int(words[0]) if words else None


def reaches_a_disk(file: int, target: LoadTarget) -> bool:
    """Return whether reading the same block again causes disk I/O.

    A block that was just read is in the cache, if there is one, so a reread that reaches the disk rules a cache out.
    Writes are assumed to take the same path as reads.
    """
    buffers = [mmap.mmap(-1, _BLOCK_BYTES)]
    os.preadv(file, buffers, 0)
    before = _own_read_bytes()
    os.preadv(file, buffers, 0)
    if before is not None and (_own_read_bytes() or 0) > before:
        return True
    # If another thread or a FUSE server performs the read, it shows only in the device counters.
    meter = Meter(target.roots)
    for _ in range(_REREADS):
        os.preadv(file, buffers, 0)
    deltas = meter.read()
    read_bytes = sum(deltas[name].read_bytes or 0 for name in target.stack or deltas if name in deltas)
    return read_bytes >= _REREADS * _BLOCK_BYTES
