"""System calls that the C library does not wrap."""

from __future__ import annotations

import ctypes
import errno
import os
import sys
from collections.abc import Callable

NUMBERS = {
    "x86_64": {"bpf": 321, "io_setup": 206, "io_destroy": 207, "io_getevents": 208, "io_submit": 209},
    "aarch64": {"bpf": 280, "io_setup": 0, "io_destroy": 1, "io_getevents": 4, "io_submit": 2},
}

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1


def system_call(name: str) -> Callable[..., int]:
    """Return a function that makes the named system call with integer arguments, and raises OSError on failure."""
    machine = os.uname().machine
    if not sys.platform.startswith("linux") or machine not in NUMBERS or sys.maxsize < 1 << 32:
        raise OSError(errno.ENOSYS, f"{name} is supported only with 64-bit Python on x86-64 and arm64 Linux")
    number = NUMBERS[machine][name]
    function = ctypes.CFUNCTYPE(ctypes.c_long, *[ctypes.c_long] * 6, use_errno=True)(("syscall", _libc))

    def call(a: int = 0, b: int = 0, c: int = 0, d: int = 0, e: int = 0) -> int:
        result: int = function(number, a, b, c, d, e)
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return result

    return call


def die_with_parent(signal_number: int) -> None:
    if hasattr(_libc, "prctl"):
        _libc.prctl(_PR_SET_PDEATHSIG, signal_number)
