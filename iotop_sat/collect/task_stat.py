"""Parses /proc/PID/stat, which any user may read for any task."""

from __future__ import annotations

import os
from typing import NamedTuple

from iotop_sat.collect.files import Roots, list_directory, read_text

PF_KTHREAD = 0x00200000  # include/linux/sched.h
# Field indexes in /proc/PID/stat, counted from the field after the name; see proc_pid_stat(5).
_GROUP, _TERMINAL_GROUP = 2, 5
_STATE, _PARENT, _FLAGS, _CHILDREN_FAULTS, _MAJOR_FAULTS, _THREADS, _STARTED = 0, 1, 6, 8, 9, 17, 19
_TICKS_PER_S = os.sysconf("SC_CLK_TCK")


class Stat(NamedTuple):
    name: str
    state: str  # R is running, S is sleeping, D is blocked (uninterruptible sleep)
    kernel_thread: bool
    parent: int
    threads: int
    major_faults: int
    started_s: float  # since boot; distinguishes this process from an earlier one with the same pid
    children_faults: str  # cminflt, used only to detect that a child has been reaped
    is_foreground: bool = False  # it is in the foreground job of a terminal


def read_stat(directory: str) -> Stat | None:
    # The name may contain any character, including parentheses.
    head, _, tail = (read_text(f"{directory}/stat") or "").rpartition(") ")
    fields = tail.split()
    try:
        return Stat(
            name=head.partition("(")[2],
            state=fields[_STATE],
            kernel_thread=bool(int(fields[_FLAGS]) & PF_KTHREAD),
            parent=int(fields[_PARENT]),
            threads=int(fields[_THREADS]),
            major_faults=int(fields[_MAJOR_FAULTS]),
            started_s=int(fields[_STARTED]) / _TICKS_PER_S,
            children_faults=fields[_CHILDREN_FAULTS],
            is_foreground=fields[_GROUP] == fields[_TERMINAL_GROUP] != "0",
        )
    except (IndexError, ValueError):
        return None


def thread_states(pid: int, directory: str, stat: Stat) -> dict[str, str]:
    if stat.threads == 1:
        return {str(pid): stat.state}
    stats = ((thread, read_stat(f"{directory}/task/{thread}")) for thread in list_directory(f"{directory}/task"))
    return {thread: each.state for thread, each in stats if each}


def pids_in(roots: Roots) -> list[int]:
    return sorted(int(name) for name in list_directory(roots.proc) if name.isdecimal())
