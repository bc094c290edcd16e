"""Which processes move bytes and which are blocked. Scanning is dear, and a command line can block."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import NamedTuple

import psutil

from iotop_sat.collect.files import Roots, names_in, read_text
from iotop_sat.collect.mounts import devices_of, read_mounts
from iotop_sat.data.processes import ProcessIo

PF_KTHREAD = 0x00200000
MAX_OPEN_FILES = 256  # looked at in one process
MAX_COMMAND = 200

Bytes = tuple[int, int]  # read, written


class _Stat(NamedTuple):
    name: str
    blocked: bool
    kernel_thread: bool
    threads: int
    started: str
    children_faults: str  # rises whenever a child is reaped


class _Seen(NamedTuple):
    process: psutil.Process | None
    stat: _Stat
    moved: Bytes | None
    by_thread: dict[str, Bytes] | None


def _read_stat(folder: str) -> _Stat | None:
    # The name may hold anything, parentheses included.
    head, _, tail = (read_text(f"{folder}/stat") or "").rpartition(") ")
    fields = tail.split()
    if len(fields) < 20 or not (fields[6] + fields[17]).isdecimal():
        return None
    kernel_thread = bool(int(fields[6]) & PF_KTHREAD)
    return _Stat(head.partition("(")[2], fields[0] == "D", kernel_thread, int(fields[17]), fields[19], fields[8])


def _bytes_by_thread(folder: str) -> dict[str, Bytes]:
    """Unlike a process's counters, its threads' leave out the children that it has reaped."""
    found = {}
    for thread in names_in(f"{folder}/task"):
        words = (read_text(f"{folder}/task/{thread}/io") or "").split()
        values = dict(zip(words[::2], words[1::2]))
        if "read_bytes:" in values and "write_bytes:" in values:
            found[thread] = (int(values["read_bytes:"]), int(values["write_bytes:"]))
    return found


def _own_bytes(before: _Seen | None, now: _Seen) -> Bytes | None:
    """What a process itself moved between two scans."""
    if now.moved is None:
        return None
    if now.stat.kernel_thread:  # it does the I/O that somebody else asked for
        return 0, 0
    if now.by_thread is not None and (before is None or before.stat.children_faults != now.stat.children_faults):
        earlier = before.by_thread if before else {}
        if earlier is None:
            return None
        pairs = [(earlier.get(thread, (0, 0)), moved) for thread, moved in now.by_thread.items()]
        return sum(new[0] - old[0] for old, new in pairs), sum(new[1] - old[1] for old, new in pairs)
    old = before.moved if before and before.moved else (0, 0)
    return now.moved[0] - old[0], now.moved[1] - old[1]


class ProcessScanner:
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
            if blocked or (moved and max(moved) > 0):
                elapsed_s = now_s - (self._scanned_s or 0)
                read, written = (round(max(0, part) / elapsed_s) for part in moved) if moved else (None, None)
                found.append(
                    ProcessIo(pid, stat.name, read_bytes_s=read, write_bytes_s=written)._replace(
                        blocked_threads=blocked, kernel_thread=stat.kernel_thread
                    )
                )
        hidden = sum(now.moved is None and not now.stat.kernel_thread for now in seen.values())
        # Even root is refused a protected process or two, and can do nothing about that.
        self.unreadable = 0 if os.geteuid() == 0 and hidden < len(seen) / 10 else hidden
        self._seen, self._scanned_s = seen, now_s
        return found

    @staticmethod
    def _look(pid: int, folder: str, stat: _Stat, before: _Seen | None) -> _Seen:
        try:
            process = (before and before.process) or psutil.Process(pid)
            counters = process.io_counters()
        except (psutil.Error, OSError, AttributeError, ValueError):  # not ours, gone, or not accounted
            return _Seen(None, stat, None, None)
        moved = (counters.read_bytes, counters.write_bytes)
        if before and before.moved == moved:
            return _Seen(process, stat, moved, before.by_thread)
        return _Seen(process, stat, moved, _bytes_by_thread(folder) if stat.children_faults != "0" else None)

    @staticmethod
    def _blocked_threads(folder: str, stat: _Stat) -> int:
        if stat.threads == 1:
            return int(stat.blocked)
        stats = (_read_stat(f"{folder}/task/{thread}") for thread in names_in(f"{folder}/task"))
        return sum(thread.blocked for thread in stats if thread)


def user_of(pid: int) -> str | None:
    try:
        return psutil.Process(pid).username()
    except (psutil.Error, OSError):
        return None


def command_of(pid: int) -> str:
    """This takes the process's memory lock, which a process stuck in a page fault may hold."""
    try:
        program, *arguments = psutil.Process(pid).cmdline() or [""]
        return " ".join([os.path.basename(program) if program.startswith("/") else program, *arguments])[:MAX_COMMAND]
    except (psutil.Error, OSError):
        return ""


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
    for mount in read_mounts(roots, pid) if mount_ids else ():
        if str(mount.id) in mount_ids:
            devices.update(devices_of(mount, names, roots))
    return devices
