"""Scans the threads of user processes once, to find those that are blocked on I/O."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from iotop_sat.collect.cgroups import cgroups_of
from iotop_sat.collect.files import Roots, list_directory, read_int, read_text
from iotop_sat.collect.mounts import read_mounts
from iotop_sat.collect.pressure import number_after
from iotop_sat.collect.task_stat import Stat, read_stat, thread_states
from iotop_sat.collect.wait_sites import site_of, stack_of

MAX_THREADS = 256  # limits the blocked threads whose stacks are read in one scan, to bound its cost
_FUSE_WAIT = "request_wait_answer"
# The ways into any filesystem. A stack never shows the scheduler's own functions, so io_schedule cannot be relied on.
_IN_FILESYSTEM = re.compile(
    r"vfs_(?!ioctl)|path_openat|filename_(lookup|create)|iterate_dir|do_mount"
    r"|sys_(f|fdata|m)?sync|do_fsync|\ba?io_(read|write|fsync)"
)


class Thread(NamedTuple):
    pid: int
    id: str
    name: str  # the name of the thread's process
    site: str | None  # what the thread is waiting for (see wait_sites.py), or None if this user may not see it
    switches: int | None  # voluntary context switches; if the count is unchanged, the thread has not run


def fuse_requests_waiting(roots: Roots) -> int | None:
    connections_dir = f"{roots.sys}/fs/fuse/connections"
    return sum(read_int(f"{connections_dir}/{each}/waiting") or 0 for each in list_directory(connections_dir)) or None


def _may_wait_for_fuse(roots: Roots) -> bool:
    """Return whether any thread could be waiting for a FUSE server.

    Counts of waiting requests exist only if fusectl is mounted. Without them, any FUSE mount makes this true.
    """
    if list_directory(f"{roots.sys}/fs/fuse/connections"):
        return bool(fuse_requests_waiting(roots))
    return any(mount.filesystem.startswith("fuse") for mount in read_mounts(roots))


def _is_paused(pid: int, roots: Roots) -> bool:
    """Return whether the cgroup v1 freezer has paused the process. Its threads are then in state D, as for I/O."""
    cgroup = cgroups_of(pid, roots).get("freezer")
    return bool(cgroup) and read_text(f"{roots.sys}/fs/cgroup/freezer{cgroup}/freezer.state") == "FROZEN"


def _blocked_threads_of(pid: int, stat: Stat, roots: Roots, with_fuse: bool) -> Iterator[Thread]:
    proc_dir = f"{roots.proc}/{pid}"
    for thread, state in thread_states(pid, proc_dir, stat).items():
        thread_dir = f"{proc_dir}/task/{thread}"
        # A wait for a FUSE server is interruptible, so the thread is in state S instead of D.
        if state != "D" and not (with_fuse and state == "S" and _FUSE_WAIT in (read_text(f"{thread_dir}/wchan") or "")):
            continue
        stack = stack_of(thread_dir)
        site = site_of(stack) or ("file" if _IN_FILESYSTEM.search(stack) else None)
        if site or not (stack or _is_paused(pid, roots)):
            switches = number_after("\nvoluntary_ctxt_switches:", read_text(f"{thread_dir}/status") or "")
            yield Thread(pid, thread, stat.name, site, switches)


def blocked_threads(pids: Sequence[int], roots: Roots, kernel_pids: set[int]) -> list[Thread]:
    """Return up to MAX_THREADS threads of these processes that are blocked on I/O.

    Pids in `kernel_pids` are skipped, and newly found kernel threads are added to that set. This saves time, because
    kernel threads are most of the processes on a small host.
    """
    with_fuse = _may_wait_for_fuse(roots)
    found: list[Thread] = []
    for pid in pids:
        stat = None if pid in kernel_pids or len(found) >= MAX_THREADS else read_stat(f"{roots.proc}/{pid}")
        if stat and stat.kernel_thread:  # many driver threads stay in state D while idle, so they would look blocked
            kernel_pids.add(pid)
        elif stat:
            found += islice(_blocked_threads_of(pid, stat, roots, with_fuse), MAX_THREADS - len(found))
    return found
