"""Holding iosat's own code in memory, so that it outlives the disk that it was loaded from.

A mapped library is read a page at a time, as it is first run, and any page may be dropped again. Either makes a
thread wait for the disk, and with it all the others.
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
from iotop_sat.collect.privileges import CAP_IPC_LOCK, holds

MAX_DATA_BYTES = 4 * MIB  # a mapping of a file with no code, such as the archive of all locales, is little used
REHEARSAL_S = 30
_CURRENT, _FUTURE, _ON_FAULT = 1, 2, 4  # for mlockall(2)

_libc = ctypes.CDLL(None)


class _Mapping(NamedTuple):
    start: int
    size_bytes: int
    is_code: bool


def _mapped_files() -> list[_Mapping]:
    """Code first."""
    rows = [line.split(None, 5) for line in (read_text("/proc/self/maps") or "").splitlines()]
    rows = [row for row in rows if len(row) == 6 and row[5].startswith("/") and row[1].startswith("r")]
    programs = {path for _, access, *_, path in rows if "x" in access}
    found = []
    for span, access, *_, path in rows:
        start, end = (int(edge, 16) for edge in span.split("-"))
        if path in programs or (end - start <= MAX_DATA_BYTES and not path.startswith("/dev/zero")):
            found.append(_Mapping(start, end - start, is_code="x" in access))
    return sorted(found, key=lambda mapping: not mapping.is_code)


def _read_in(mappings: Iterable[_Mapping]) -> None:
    """A mapped page outlasts drop_caches, and is among the last to go when memory is short."""
    for mapping in mappings:
        for address in range(mapping.start, mapping.start + mapping.size_bytes, mmap.PAGESIZE):
            ctypes.string_at(address, 1)


def _lock(mapping: _Mapping) -> bool:
    return bool(_libc.mlock(ctypes.c_void_p(mapping.start), ctypes.c_size_t(mapping.size_bytes)) == 0)


def hold_in_memory() -> None:
    """Locked as far as that is allowed. Raises IosatError, as when the disk has hung already."""
    mappings = _mapped_files()
    # A child goes first, so that it is the one to wait for the disk.
    timed_calls.call(lambda: _read_in(mappings), REHEARSAL_S, "reading its own code", only_looks=True)
    _, most_bytes = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (most_bytes, most_bytes))
    # This keeps the heap out of swap. Under a limit it would make later allocations fail, so it must first be seen to
    # work: in a user namespace, root's capability does not lift the limit.
    if (most_bytes == resource.RLIM_INFINITY or holds(CAP_IPC_LOCK)) and _libc.mlockall(_CURRENT | _ON_FAULT) == 0:
        _libc.mlockall(_CURRENT | _FUTURE | _ON_FAULT)
    _read_in([mapping for mapping in mappings if not _lock(mapping)])
