"""Which processes move bytes and which are blocked. Scanning is dear, and a command line can block."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

import psutil

from iotop_sat.collect.files import Roots, names_in, read_text
from iotop_sat.collect.mounts import devices_of, read_mounts
from iotop_sat.data.processes import ProcessIo

PF_KTHREAD = 0x00200000  # include/linux/sched.h
# In /proc/PID/stat, counted from the field after the name; see proc_pid_stat(5).
_STATE, _FLAGS, _CHILDREN_FAULTS, _THREADS, _STARTED = 0, 6, 8, 17, 19


class Moved(NamedTuple):
    read_bytes: int = 0
    write_bytes: int = 0

    def since(self, earlier: Moved) -> Moved:
        return Moved(self.read_bytes - earlier.read_bytes, self.write_bytes - earlier.write_bytes)


class _Stat(NamedTuple):
    name: str
    blocked: bool
    kernel_thread: bool
    threads: int
    started: str  # tells it from an earlier process with the same pid
    children_faults: str  # rises whenever a child is reaped


class _Seen(NamedTuple):
    process: psutil.Process | None
    stat: _Stat
    moved: Moved | None
    by_thread: dict[str, Moved] | None


def _read_stat(folder: str) -> _Stat | None:
    # The name may hold anything, parentheses included.
    head, _, tail = (read_text(f"{folder}/stat") or "").rpartition(") ")
    fields = tail.split()
    if len(fields) <= _STARTED or not (fields[_FLAGS].isdecimal() and fields[_THREADS].isdecimal()):
        return None
    _pid, _, name = head.partition("(")
    return _Stat(
        name=name,
        blocked=fields[_STATE] == "D",
        kernel_thread=bool(int(fields[_FLAGS]) & PF_KTHREAD),
        threads=int(fields[_THREADS]),
        started=fields[_STARTED],
        children_faults=fields[_CHILDREN_FAULTS],
    )


def _bytes_by_thread(folder: str) -> dict[str, Moved]:
    """Unlike a process's counters, its threads' leave out the children that it has reaped."""
    found = {}
    for thread in names_in(f"{folder}/task"):
        words = (read_text(f"{folder}/task/{thread}/io") or "").split()
        values = dict(zip(words[::2], words[1::2]))
        if "read_bytes:" in values and "write_bytes:" in values:
            found[thread] = Moved(int(values["read_bytes:"]), int(values["write_bytes:"]))
    return found


def _own_bytes(before: _Seen | None, now: _Seen) -> Moved | None:
    """What a process itself moved between two scans."""
    if now.moved is None:
        return None
    if now.stat.kernel_thread:  # it does the I/O that somebody else asked for
        return Moved()
    if now.by_thread is not None and (before is None or before.stat.children_faults != now.stat.children_faults):
        earlier = before.by_thread if before else {}
        if earlier is None:
            return None
        parts = [moved.since(earlier.get(thread, Moved())) for thread, moved in now.by_thread.items()]
        return Moved(sum(part.read_bytes for part in parts), sum(part.write_bytes for part in parts))
    return now.moved.since(before.moved) if before and before.moved else now.moved


def _rate(moved_bytes: int, elapsed_s: float) -> int:
    return round(max(0, moved_bytes) / elapsed_s)


ROOT_REFUSED_SHARE = 0.1  # even root is refused a protected process or two, and can do nothing about that


def _count_unreadable(seen: Collection[_Seen]) -> int:
    hidden = sum(1 for each in seen if each.moved is None and not each.stat.kernel_thread)
    return 0 if os.geteuid() == 0 and hidden < ROOT_REFUSED_SHARE * len(seen) else hidden


class ProcessScanner:
    """Owns each process's counters from the scan before. The live source's thread for processes calls `scan`."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._seen: dict[int, _Seen] = {}
        self._scanned_s: float | None = None
        self.unreadable = 0
        psutil.PROCFS_PATH = roots.proc

    def scan(self, now_s: float) -> list[ProcessIo]:
        """The processes that moved bytes since the last scan, or are blocked now. Names only."""
        found, seen = [], {}
        for pid in psutil.pids():
            folder = f"{self._roots.proc}/{pid}"
            stat = _read_stat(folder)
            if stat is None:
                continue
            before = self._seen.get(pid)
            before = before if before and before.stat.started == stat.started else None
            now = seen[pid] = self._look(pid, folder, stat, before)
            moved = None if self._scanned_s is None else _own_bytes(before, now)
            blocked = self._blocked_threads(folder, stat)
            if blocked or (moved and (moved.read_bytes > 0 or moved.write_bytes > 0)):
                elapsed_s = now_s - (self._scanned_s or 0)
                process = ProcessIo(
                    pid=pid,
                    name=stat.name,
                    read_bytes_s=_rate(moved.read_bytes, elapsed_s) if moved else None,
                    write_bytes_s=_rate(moved.write_bytes, elapsed_s) if moved else None,
                    blocked_threads=blocked,
                    kernel_thread=stat.kernel_thread,
                )
                found.append(process)
        self.unreadable = _count_unreadable(seen.values())
        self._seen, self._scanned_s = seen, now_s
        return found

    @staticmethod
    def _look(pid: int, folder: str, stat: _Stat, before: _Seen | None) -> _Seen:
        try:
            process = (before and before.process) or psutil.Process(pid)
            counters = process.io_counters()
        except (psutil.Error, OSError, AttributeError, ValueError):  # not ours, gone, or not accounted
            return _Seen(process=None, stat=stat, moved=None, by_thread=None)
        moved = Moved(counters.read_bytes, counters.write_bytes)
        if before and before.moved == moved:
            return _Seen(process, stat, moved, by_thread=before.by_thread)
        has_reaped = stat.children_faults != "0"
        return _Seen(process, stat, moved, by_thread=_bytes_by_thread(folder) if has_reaped else None)

    @staticmethod
    def _blocked_threads(folder: str, stat: _Stat) -> int:
        if stat.threads == 1:
            return 1 if stat.blocked else 0
        stats = (_read_stat(f"{folder}/task/{thread}") for thread in names_in(f"{folder}/task"))
        return sum(1 for thread in stats if thread and thread.blocked)


def user_of(pid: int) -> str | None:
    try:
        return psutil.Process(pid).username()
    except (psutil.Error, OSError):
        return None


MAX_COMMAND = 200  # characters; more than a line of the screen shows


def command_of(pid: int) -> str:
    """This takes the process's memory lock, which a process stuck in a page fault may hold."""
    try:
        program, *arguments = psutil.Process(pid).cmdline() or [""]
        return " ".join([os.path.basename(program) if program.startswith("/") else program, *arguments])[:MAX_COMMAND]
    except (psutil.Error, OSError):
        return ""


MAX_OPEN_FILES = 256  # looked at in one process; a server may have many thousands, and each costs two reads


def devices_open_in(pid: int, names: Mapping[str, str], roots: Roots) -> set[str]:
    """The devices under a process's open files, found without touching the files themselves."""
    folder = f"{roots.proc}/{pid}"
    mount_ids, devices, known = set(), set(), set(names.values())
    for descriptor in names_in(f"{folder}/fd")[:MAX_OPEN_FILES]:
        with contextlib.suppress(OSError):
            path = os.readlink(f"{folder}/fd/{descriptor}")
            if path.removeprefix("/dev/") in known:
                devices.add(path.removeprefix("/dev/"))
            elif path.startswith("/"):
                info = read_text(f"{folder}/fdinfo/{descriptor}") or ""
                mount_ids.update(info.partition("mnt_id:")[2].split()[:1])
    if not mount_ids:
        return devices
    for mount in read_mounts(roots, pid):
        if str(mount.id) in mount_ids:
            devices.update(devices_of(mount, names, roots))
    return devices
