"""Recognises that the host is out of processes, descriptors or memory, which is common when a disk has hung."""

from __future__ import annotations

import errno
import threading
from collections.abc import Callable

from iotop_sat.base.errors import OutOfResourcesError

NO_PROCESSES = "no process or thread can be started (see pids.max and ulimit -u)"
NO_DESCRIPTORS = "no more files can be opened (see ulimit -n and fs.file-max)"
NO_MEMORY = "there is not enough memory (see ulimit -v and vm.overcommit_memory)"
_MESSAGE_BY_ERRNO = {
    errno.EAGAIN: NO_PROCESSES,
    errno.EMFILE: NO_DESCRIPTORS,
    errno.ENFILE: NO_DESCRIPTORS,
    errno.ENOMEM: NO_MEMORY,
}


def exhausted_resource_message(error: OSError) -> str | None:
    """Return a message naming the exhausted resource, or None if the failed open or fork had another cause."""
    return _MESSAGE_BY_ERRNO.get(error.errno or 0)


def out_of_resources(error: OSError) -> OutOfResourcesError:
    return OutOfResourcesError(exhausted_resource_message(error) or f"no process can be started: {error.strerror}")


def start_thread(work: Callable[[], object], name: str) -> threading.Thread:
    """Start a daemon thread, which never keeps iosat from exiting. Raise OutOfResourcesError if that fails."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        raise OutOfResourcesError(NO_PROCESSES) from None
    return thread
