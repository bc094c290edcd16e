"""One look at every thread of every program, for those that are blocked on I/O."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from iotop_sat.collect.cgroups import cgroups_of
from iotop_sat.collect.files import Roots, names_in, read_int, read_text
from iotop_sat.collect.mounts import read_mounts
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.task_stat import Stat, read_stat, thread_states
from iotop_sat.collect.wait_sites import site_of, stack_of

MAX_THREADS = 256  # that are looked at closely
_FUSE_WAIT = "request_wait_answer"
_IN_FILESYSTEM = re.compile(r"vfs_(?!ioctl)|path_openat|filename_lookup|filename_create|iterate_dir|ksys_sync|do_mount")


class Thread(NamedTuple):
    pid: int
    id: str
    name: str  # of its process
    site: str | None  # None if this user may not see it
    switches: int | None  # while it stays the same, the thread has not run


def fuse_requests_waiting(roots: Roots) -> int | None:
    top = f"{roots.sys}/fs/fuse/connections"
    return sum(read_int(f"{top}/{each}/waiting") or 0 for each in names_in(top)) or None


def _may_wait_for_fuse(roots: Roots) -> bool:
    """The counts of waiting requests are there only if fusectl is mounted."""
    if names_in(f"{roots.sys}/fs/fuse/connections"):
        return bool(fuse_requests_waiting(roots))
    return any(mount.filesystem.startswith("fuse") for mount in read_mounts(roots))


def _is_paused(pid: int, roots: Roots) -> bool:
    """The freezer of cgroup v1 leaves its tasks in the same state as I/O does."""
    cgroup = cgroups_of(pid, roots).get("freezer")
    return bool(cgroup) and read_text(f"{roots.sys}/fs/cgroup/freezer{cgroup}/freezer.state") == "FROZEN"


def _blocked_in(pid: int, stat: Stat, roots: Roots, with_fuse: bool) -> Iterator[Thread]:
    folder = f"{roots.proc}/{pid}"
    for thread, state in thread_states(pid, folder, stat).items():
        own_folder = f"{folder}/task/{thread}"
        # A wait for a FUSE server can be interrupted, and so is an ordinary sleep.
        if state != "D" and not (with_fuse and state == "S" and _FUSE_WAIT in (read_text(f"{own_folder}/wchan") or "")):
            continue
        stack = stack_of(own_folder)
        site = site_of(stack) or ("file" if _IN_FILESYSTEM.search(stack) else None)
        if site or not (stack or _is_paused(pid, roots)):
            switches = number_after("\nvoluntary_ctxt_switches:", read_text(f"{own_folder}/status") or "")
            yield Thread(pid, thread, stat.name, site, switches)


def blocked_threads(pids: Sequence[int], roots: Roots, kernel_pids: set[int]) -> list[Thread]:
    """`kernel_pids` are passed over, and it adds to that set. They are most of a small host's processes."""
    with_fuse = _may_wait_for_fuse(roots)
    found: list[Thread] = []
    for pid in pids:
        stat = None if pid in kernel_pids or len(found) >= MAX_THREADS else read_stat(f"{roots.proc}/{pid}")
        if stat and stat.kernel_thread:  # many a driver's thread idles in the state of one that is blocked
            kernel_pids.add(pid)
        elif stat:
            found += islice(_blocked_in(pid, stat, roots, with_fuse), MAX_THREADS - len(found))
    return found
