"""Which processes move bytes and which are blocked. Scanning is dear, and a command line can block."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import psutil

from iotop_sat.collect.files import Roots, names_in, read_text
from iotop_sat.collect.task_stat import Stat, pids_in, read_stat, thread_states
from iotop_sat.data.processes import ProcessIo


class IoRates(NamedTuple):
    read_bytes: int = 0
    write_bytes: int = 0
    read_calls: int = 0
    write_calls: int = 0

    @classmethod
    def total(cls, parts: Iterable[IoRates]) -> IoRates:
        return cls(*map(sum, zip(*parts)))

    @property
    def has_bytes(self) -> bool:
        return self.read_bytes > 0 or self.write_bytes > 0

    def since(self, earlier: IoRates) -> IoRates:
        return IoRates(*(now - before for now, before in zip(self, earlier)))


class _Seen(NamedTuple):
    process: psutil.Process | None
    stat: Stat
    moved: IoRates | None
    by_thread: dict[str, IoRates] | None
    at_s: float = 0.0


def _moved_by_thread(folder: str) -> dict[str, IoRates]:
    """Unlike a process's counters, its threads' leave out the children that it has reaped."""
    found = {}
    for thread in names_in(f"{folder}/task"):
        words = (read_text(f"{folder}/task/{thread}/io") or "").split()
        values = dict(zip(words[::2], words[1::2]))
        if "write_bytes:" in values:
            found[thread] = IoRates(*(int(values[key]) for key in ("read_bytes:", "write_bytes:", "syscr:", "syscw:")))
    return found


def _own(before: _Seen | None, now: _Seen) -> IoRates | None:
    """What a process itself moved between two scans."""
    if now.moved is None:
        return None
    if now.stat.kernel_thread:  # it does the I/O that somebody else asked for
        return IoRates()
    if now.by_thread is not None and (before is None or before.stat.children_faults != now.stat.children_faults):
        earlier = before.by_thread if before else {}
        if earlier is None:
            return None
        return IoRates.total(moved.since(earlier.get(thread, IoRates())) for thread, moved in now.by_thread.items())
    return now.moved.since(before.moved) if before and before.moved else now.moved


def _with_rates(process: ProcessIo, moved: IoRates, elapsed_s: float) -> ProcessIo:
    read_bytes_per_s, write_bytes_per_s, read_calls_per_s, write_calls_per_s = (
        round(max(0, each) / elapsed_s) for each in moved
    )
    return process._replace(
        read_bytes_per_s=read_bytes_per_s,
        write_bytes_per_s=write_bytes_per_s,
        read_calls_per_s=read_calls_per_s,
        write_calls_per_s=write_calls_per_s,
    )


ROOT_REFUSED_SHARE = 0.1  # even root is refused a protected process or two, and can do nothing about that


def _count_unreadable(seen: Collection[_Seen]) -> int:
    hidden = sum(1 for each in seen if each.moved is None and not each.stat.kernel_thread)
    return 0 if os.geteuid() == 0 and hidden < ROOT_REFUSED_SHARE * len(seen) else hidden


class ShortLivedChildren(NamedTuple):
    """A parent's brief children."""

    reaped: ProcessIo  # what those that have ended moved, under the name of those that run now
    running: list[int]


class ProcessScanner:
    """Owns each process's counters from the scan before. The live source's thread for processes calls `scan`."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._seen: dict[int, _Seen] = {}
        self._scanned_s: float | None = None
        # The rest is of the last scan.
        self.unreadable = 0
        self.short_lived_children: list[ShortLivedChildren] = []
        self.blocked_threads: dict[int, list[str]] = {}
        self.faulting: set[int] = set()  # processes that read through mappings
        psutil.PROCFS_PATH = roots.proc

    def scan(self, clock: Callable[[], float], also: Collection[int] = ()) -> list[ProcessIo]:
        """The processes that moved bytes since the last scan, are blocked now, or are asked for. No details.

        Each is timed by itself, since on a sick host a scan may be held up for seconds in its course.
        """
        before, self._seen, now_s = self._seen, {}, clock()
        elapsed_s, self._scanned_s = None if self._scanned_s is None else now_s - self._scanned_s, now_s
        uptime_s = float((read_text(f"{self._roots.proc}/uptime") or "0").split()[0])
        found, reaped, newborn = [], {}, defaultdict(list)
        self.blocked_threads, self.faulting = {}, set()
        for pid in pids_in(self._roots):
            folder = f"{self._roots.proc}/{pid}"
            stat = read_stat(folder)
            if stat is None:
                continue
            last = before[pid] if pid in before and before[pid].stat.started_s == stat.started_s else None
            now = self._seen[pid] = self._look(pid, folder, stat, last)._replace(at_s=clock())
            own = _own(last, now) if elapsed_s else None
            if last is None:
                newborn[stat.parent].append(pid)
            elif own and last.moved and now.moved and last.stat.children_faults != stat.children_faults:
                reaped[pid] = now.moved.since(last.moved).since(own)
            if blocked := [thread for thread, state in thread_states(pid, folder, stat).items() if state == "D"]:
                self.blocked_threads[pid] = blocked
            if blocked or pid in also or (own and own.has_bytes):
                process = self._process(pid, now, uptime_s)
                if own and elapsed_s:
                    own_s = now.at_s - (last.at_s if last else now_s - elapsed_s)
                    process = _with_rates(process, self._with_faults(pid, own, last), own_s)
                found.append(process)
        self.unreadable = _count_unreadable(self._seen.values())
        for pid, ended in before.items():  # what an earlier scan has seen of a child is no news
            if pid not in self._seen and ended.moved and ended.stat.parent in reaped:
                reaped[ended.stat.parent] = reaped[ended.stat.parent].since(ended.moved)
        parents = [pid for pid, moved in reaped.items() if moved.has_bytes and pid in newborn]
        self.short_lived_children = [
            self._children(pid, newborn[pid], reaped[pid], elapsed_s) for pid in parents if elapsed_s
        ]
        return found

    def _process(self, pid: int, seen: _Seen, uptime_s: float) -> ProcessIo:
        age_s = round(uptime_s - seen.stat.started_s, 1)
        lifetime = IoRates.total(seen.by_thread.values()) if seen.by_thread else seen.moved
        return ProcessIo(
            pid=pid,
            name=seen.stat.name,
            blocked_threads=len(self.blocked_threads.get(pid, ())),
            kernel_thread=seen.stat.kernel_thread,
            age_s=age_s if age_s >= 0 else None,
            lifetime_write_bytes_per_s=round(lifetime.write_bytes / age_s) if lifetime and age_s > 0 else None,
        )

    def _with_faults(self, pid: int, own: IoRates, last: _Seen | None) -> IoRates:
        faults = self._seen[pid].stat.major_faults - (last.stat.major_faults if last else 0)
        if faults > 0:
            self.faulting.add(pid)
        return own._replace(read_calls=own.read_calls + faults)

    def _children(self, parent: int, children: list[int], reaped: IoRates, elapsed_s: float) -> ShortLivedChildren:
        ((name, _),) = Counter(self._seen[child].stat.name for child in children).most_common(1)
        process = ProcessIo(parent, name, parent=self._seen[parent].stat.name)
        running = [child for child in reversed(children) if self._seen[child].stat.name == name]
        return ShortLivedChildren(_with_rates(process, reaped, elapsed_s), running)

    @staticmethod
    def _look(pid: int, folder: str, stat: Stat, before: _Seen | None) -> _Seen:
        try:
            process = (before and before.process) or psutil.Process(pid)
            counters = process.io_counters()
        except (psutil.Error, OSError, AttributeError, ValueError):  # not ours, gone, or not accounted
            return _Seen(process=None, stat=stat, moved=None, by_thread=None)
        moved = IoRates(counters.read_bytes, counters.write_bytes, counters.read_count, counters.write_count)
        if before and before.moved and not moved.since(before.moved).has_bytes:
            return _Seen(process, stat, moved, by_thread=before.by_thread)
        has_reaped = stat.children_faults != "0"
        return _Seen(process, stat, moved, by_thread=_moved_by_thread(folder) if has_reaped else None)


def uid_of(pid: int) -> int | None:
    try:
        return psutil.Process(pid).uids().real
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
