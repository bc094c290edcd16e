"""Locks iosat's own code in memory, so that iosat keeps running if the disk that it was loaded from hangs.

A mapped library is read one page at a time on first use, and any page may be evicted later. Either way a page fault
makes one thread wait for the disk, and all the other threads wait with it.
"""

from __future__ import annotations

import ctypes
import mmap
import resource
from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat.base import timed_calls
from iotop_sat.base.units import MIB
from iotop_sat.collect.files import read_text
from iotop_sat.collect.privileges import CAP_IPC_LOCK, has_capability

MAX_DATA_BYTES = 4 * MIB  # larger mappings of files with no code, such as locale-archive, are mostly unused
PREFAULT_TIMEOUT_S = 30
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4  # for mlockall(2)

_libc = ctypes.CDLL(None)


class _Mapping(NamedTuple):
    start: int
    size_bytes: int
    is_code: bool


def _mapped_files() -> list[_Mapping]:
    """Return this process's file mappings that are worth locking, executable mappings first."""
    rows = [line.split(None, 5) for line in (read_text("/proc/self/maps") or "").splitlines()]
    rows = [row for row in rows if len(row) == 6 and row[5].startswith("/") and row[1].startswith("r")]
    programs = {path for _, access, *_, path in rows if "x" in access}
    found = []
    for span, access, *_, path in rows:
        start, end = (int(edge, 16) for edge in span.split("-"))
        if path in programs or (end - start <= MAX_DATA_BYTES and not path.startswith("/dev/zero")):
            found.append(_Mapping(start, end - start, is_code="x" in access))
    return sorted(found, key=lambda mapping: not mapping.is_code)


def _prefault(mappings: Iterable[_Mapping]) -> None:
    """Touch every page. A mapped page survives drop_caches, and is among the last evicted under memory pressure."""
    for mapping in mappings:
        for address in range(mapping.start, mapping.start + mapping.size_bytes, mmap.PAGESIZE):
            ctypes.string_at(address, 1)


def _lock(mapping: _Mapping) -> bool:
    return bool(_libc.mlock(ctypes.c_void_p(mapping.start), ctypes.c_size_t(mapping.size_bytes)) == 0)


def lock_in_memory() -> None:
    """Lock as many pages as the limits allow, and prefault the rest. Raise IosatError if the disk is already hung."""
    mappings = _mapped_files()
    # Read the pages in a child first, so that a hung disk blocks the child and not iosat.
    timed_calls.call(lambda: _prefault(mappings), PREFAULT_TIMEOUT_S, "reading iosat's own code", kill_when_done=True)
    _, hard_limit_bytes = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (hard_limit_bytes, hard_limit_bytes))
    # MCL_FUTURE keeps the heap out of swap, but makes later allocations fail if RLIMIT_MEMLOCK applies. So first check
    # that MCL_CURRENT alone succeeds: in a user namespace, CAP_IPC_LOCK does not lift the limit.
    if (hard_limit_bytes == resource.RLIM_INFINITY or has_capability(CAP_IPC_LOCK)) and _libc.mlockall(
        _MCL_CURRENT | _MCL_ONFAULT
    ) == 0:
        _libc.mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT)
    _prefault([mapping for mapping in mappings if not _lock(mapping)])
