"""Finds the processes that are doing I/O or are blocked. Scans are expensive, and reading a command line can block."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import psutil

from iotop_sat.collect.files import Roots, list_directory, read_text
from iotop_sat.collect.task_stat import Stat, pids_in, read_stat, thread_states
from iotop_sat.data.processes import ProcessIo


class IoCounts(NamedTuple):
    """Byte and call counts from /proc/PID/io, either cumulative or as the difference between two scans."""

    read_bytes: int = 0
    write_bytes: int = 0
    read_calls: int = 0
    write_calls: int = 0

    @classmethod
    def total(cls, parts: Iterable[IoCounts]) -> IoCounts:
        return cls(*map(sum, zip(*parts)))

    @property
    def has_bytes(self) -> bool:
        return self.read_bytes > 0 or self.write_bytes > 0

    def since(self, earlier: IoCounts) -> IoCounts:
        return IoCounts(*(now - before for now, before in zip(self, earlier)))


class _ProcessReading(NamedTuple):
    """One process as read by one scan. `io` is None if its counters could not be read."""

    process: psutil.Process | None
    stat: Stat
    io: IoCounts | None
    by_thread: dict[str, IoCounts] | None
    at_s: float = 0.0


def io_by_thread(directory: str) -> dict[str, IoCounts]:
    """Return each thread's I/O counters. Unlike the process's counters, these exclude children that it has reaped."""
    found = {}
    for thread in list_directory(f"{directory}/task"):
        words = (read_text(f"{directory}/task/{thread}/io") or "").split()
        values = dict(zip(words[::2], words[1::2]))
        if "write_bytes:" in values:
            found[thread] = IoCounts(*(int(values[key]) for key in ("read_bytes:", "write_bytes:", "syscr:", "syscw:")))
    return found


def _own_io(before: _ProcessReading | None, now: _ProcessReading) -> IoCounts | None:
    """Return the I/O that a process did between two scans, excluding its reaped children's, or None if unknown."""
    if now.io is None:
        return None
    if now.stat.kernel_thread:  # a kernel thread does I/O on behalf of other processes
        return IoCounts()
    if now.by_thread is not None and (before is None or before.stat.children_faults != now.stat.children_faults):
        earlier = before.by_thread if before else {}
        if earlier is None:
            return None
        return IoCounts.total(io.since(earlier.get(thread, IoCounts())) for thread, io in now.by_thread.items())
    return now.io.since(before.io) if before and before.io else now.io


def _with_rates(process: ProcessIo, io: IoCounts, elapsed_s: float) -> ProcessIo:
    read_bytes_per_s, write_bytes_per_s, read_calls_per_s, write_calls_per_s = (
        round(max(0, each) / elapsed_s) for each in io
    )
    return process._replace(
        read_bytes_per_s=read_bytes_per_s,
        write_bytes_per_s=write_bytes_per_s,
        read_calls_per_s=read_calls_per_s,
        write_calls_per_s=write_calls_per_s,
    )


# Even root cannot read a few protected processes and has no remedy, so fewer than this share are not reported to root.
ROOT_UNREADABLE_SHARE = 0.1


def _count_unreadable(seen: Collection[_ProcessReading]) -> int:
    hidden = sum(1 for each in seen if each.io is None and not each.stat.kernel_thread)
    return 0 if os.geteuid() == 0 and hidden < ROOT_UNREADABLE_SHARE * len(seen) else hidden


class ShortLivedChildren(NamedTuple):
    """The short-lived children of one parent process, treated as a group."""

    reaped: ProcessIo  # the I/O of the children that have exited, labelled with the name of the running children
    running: list[int]


class ProcessScanner:
    """Computes I/O rates by comparing each process's counters with the previous scan. Runs in the scan thread."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._seen: dict[int, _ProcessReading] = {}
        self._scanned_s: float | None = None
        # The attributes below describe the last scan.
        self.unreadable = 0
        self.short_lived_children: list[ShortLivedChildren] = []
        self.blocked_threads: dict[int, list[str]] = {}
        self.faulting: set[int] = set()  # pids with major page faults, which read through mapped files
        psutil.PROCFS_PATH = roots.proc

    def scan(self, clock: Callable[[], float], extra_pids: Collection[int] = ()) -> list[ProcessIo]:
        """Return the processes that did I/O since the last scan, are blocked, or are in `extra_pids`, without details.

        Each process gets its own timestamp, because on a struggling host a scan can be delayed for seconds partway
        through.
        """
        before, self._seen, now_s = self._seen, {}, clock()
        elapsed_s, self._scanned_s = None if self._scanned_s is None else now_s - self._scanned_s, now_s
        uptime_s = float((read_text(f"{self._roots.proc}/uptime") or "0").split()[0])
        found, reaped, new_children = [], {}, defaultdict(list)
        self.blocked_threads, self.faulting = {}, set()
        for pid in pids_in(self._roots):
            directory = f"{self._roots.proc}/{pid}"
            stat = read_stat(directory)
            if stat is None:
                continue
            last = before[pid] if pid in before and before[pid].stat.started_s == stat.started_s else None
            now = self._seen[pid] = self._read_process(pid, directory, stat, last)._replace(at_s=clock())
            own = _own_io(last, now) if elapsed_s else None
            if last is None:
                new_children[stat.parent].append(pid)
            elif own and last.io and now.io and last.stat.children_faults != stat.children_faults:
                reaped[pid] = now.io.since(last.io).since(own)
            if blocked := [thread for thread, state in thread_states(pid, directory, stat).items() if state == "D"]:
                self.blocked_threads[pid] = blocked
            if blocked or pid in extra_pids or (own and own.has_bytes):
                process = self._process(pid, now, uptime_s)
                if own and elapsed_s:
                    interval_s = now.at_s - (last.at_s if last else now_s - elapsed_s)
                    process = _with_rates(process, self._with_faults(pid, own, last), interval_s)
                found.append(process)
        self.unreadable = _count_unreadable(self._seen.values())
        for pid, previous in before.items():  # subtract the I/O that an earlier scan already counted for a child
            if pid not in self._seen and previous.io and previous.stat.parent in reaped:
                reaped[previous.stat.parent] = reaped[previous.stat.parent].since(previous.io)
        parents = [pid for pid, io in reaped.items() if io.has_bytes and pid in new_children]
        self.short_lived_children = [
            self._children(pid, new_children[pid], reaped[pid], elapsed_s) for pid in parents if elapsed_s
        ]
        return found

    def name_of(self, pid: int) -> str | None:
        return self._seen[pid].stat.name if pid in self._seen else None

    def _process(self, pid: int, seen: _ProcessReading, uptime_s: float) -> ProcessIo:
        age_s = round(uptime_s - seen.stat.started_s, 1)
        lifetime = IoCounts.total(seen.by_thread.values()) if seen.by_thread else seen.io
        return ProcessIo(
            pid=pid,
            name=seen.stat.name,
            blocked_threads=len(self.blocked_threads.get(pid, ())),
            kernel_thread=seen.stat.kernel_thread,
            is_foreground=seen.stat.is_foreground,
            age_s=age_s if age_s >= 0 else None,
            lifetime_write_bytes_per_s=round(lifetime.write_bytes / age_s) if lifetime and age_s > 0 else None,
        )

    def _with_faults(self, pid: int, own: IoCounts, last: _ProcessReading | None) -> IoCounts:
        """Return `own` with major page faults added to the read calls, and record a faulting process in `faulting`."""
        faults = self._seen[pid].stat.major_faults - (last.stat.major_faults if last else 0)
        if faults > 0:
            self.faulting.add(pid)
        return own._replace(read_calls=own.read_calls + faults)

    def _children(self, parent: int, children: list[int], reaped: IoCounts, elapsed_s: float) -> ShortLivedChildren:
        ((name, _),) = Counter(self._seen[child].stat.name for child in children).most_common(1)
        stat = self._seen[parent].stat
        process = ProcessIo(parent, name, parent=stat.name, is_foreground=stat.is_foreground)
        running = [child for child in reversed(children) if self._seen[child].stat.name == name]
        return ShortLivedChildren(_with_rates(process, reaped, elapsed_s), running)

    @staticmethod
    def _read_process(pid: int, directory: str, stat: Stat, before: _ProcessReading | None) -> _ProcessReading:
        try:
            process = (before and before.process) or psutil.Process(pid)
            counters = process.io_counters()
        except (psutil.Error, OSError, AttributeError, ValueError):  # no permission, exited, or no I/O accounting
            return _ProcessReading(process=None, stat=stat, io=None, by_thread=None)
        io = IoCounts(counters.read_bytes, counters.write_bytes, counters.read_count, counters.write_count)
        if before and before.io and not io.since(before.io).has_bytes:
            return _ProcessReading(process, stat, io, by_thread=before.by_thread)
        has_reaped = stat.children_faults != "0"
        return _ProcessReading(process, stat, io, by_thread=io_by_thread(directory) if has_reaped else None)


def uid_of(pid: int) -> int | None:
    try:
        return psutil.Process(pid).uids().real
    except (psutil.Error, OSError):
        return None


MAX_COMMAND_CHARS = 200  # more than fits on one line of the screen


def command_of(pid: int) -> str:
    """Return the process's command line, shortened, or "" if it cannot be read.

    This can block: it takes the process's mmap lock, which a thread stuck in a page fault may hold.
    """
    try:
        program, *arguments = psutil.Process(pid).cmdline() or [""]
        name = os.path.basename(program) if program.startswith("/") else program
        return " ".join([name, *arguments])[:MAX_COMMAND_CHARS]
    except (psutil.Error, OSError):
        return ""
