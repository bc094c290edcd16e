"""Telling that the host has run out of something, which is common on one whose disk has hung."""

from __future__ import annotations

import errno
import threading
from collections.abc import Callable

from iotop_sat.base.errors import OutOfResourcesError

NO_PROCESSES = "no process or thread can be started (see pids.max and ulimit -u)"
NO_DESCRIPTORS = "no more files can be opened (see ulimit -n and fs.file-max)"
NO_MEMORY = "there is no memory to spare (see ulimit -v and vm.overcommit_memory)"
_SHORTAGES = {
    errno.EAGAIN: NO_PROCESSES,
    errno.EMFILE: NO_DESCRIPTORS,
    errno.ENFILE: NO_DESCRIPTORS,
    errno.ENOMEM: NO_MEMORY,
}


def shortage_in(error: OSError) -> str | None:
    """For an error from opening a file or starting a process."""
    return _SHORTAGES.get(error.errno or 0)


def out_of_resources(error: OSError) -> OutOfResourcesError:
    return OutOfResourcesError(shortage_in(error) or f"no process can be started: {error.strerror}")


def start_thread(work: Callable[[], object], name: str) -> threading.Thread:
    """It never keeps iosat from ending. Raises StarvedError."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        raise OutOfResourcesError(NO_PROCESSES) from None
    return thread
