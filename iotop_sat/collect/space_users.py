"""Finds who is using up a filesystem's space: the processes whose files grow, and those that hold deleted files open.

This looks at every open file on the host and can block, so it runs as a poll task, and only while space is short.
"""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from typing import NamedTuple

from iotop_sat.base.units import MIB
from iotop_sat.collect.cgroups import io_cgroup_of, unit_of_process
from iotop_sat.collect.files import Roots, list_directory, read_text
from iotop_sat.collect.mounts import Mount, mount_of, read_mounts, upperdir_of
from iotop_sat.collect.open_files import fdinfo_field
from iotop_sat.collect.task_stat import pids_in, read_stat
from iotop_sat.data.health import SpaceUser
from iotop_sat.data.samples import SECTOR_BYTES

CPU_SHARE = 0.02
MAX_STEP_S = 0.2  # a longer search is spread over several periods, so that the other poll tasks get their turn
QUICK_SEARCHES = 10  # after this many, search again only if the free space has changed, or after IDLE_PERIODS
IDLE_PERIODS = 30
MAX_USERS = 4  # for each of three lists: those that grow, deleted files, and large files that are open for writing
MIN_BYTES = MIB
RECENT_WRITE_S = 600  # a file that has not been written for this long is not listed for its size

_DELETED = " (deleted)"
_Inode = tuple[int, int]


class _Handle(NamedTuple):
    """One process's descriptor for a file that is deleted, or open for writing."""

    pid: int
    descriptor: int
    path: str
    status: os.stat_result
    flags: int

    @property
    def inode(self) -> _Inode:
        return self.status.st_dev, self.status.st_ino

    @property
    def size_bytes(self) -> int:
        return self.status.st_blocks * SECTOR_BYTES


def _mount_ids(mounts: list[Mount], filesystem: Mount, host_mounts: list[Mount]) -> set[str]:
    """Return the ids of a process's mounts that store their data in the filesystem, as a container's overlay may."""

    def holder(mount: Mount) -> Mount | None:
        upperdir = upperdir_of(mount) if mount.filesystem == "overlay" else None
        return mount_of(upperdir, host_mounts) if upperdir else mount

    holders = ((mount, holder(mount)) for mount in mounts)
    return {str(mount.id) for mount, each in holders if each and each.number == filesystem.number}


def _handles_of(pid: int, mount_ids: set[str], roots: Roots) -> Iterator[_Handle]:
    directory = f"{roots.proc}/{pid}"
    for descriptor in list_directory(f"{directory}/fd"):
        with contextlib.suppress(OSError, ValueError):
            link = f"{directory}/fd/{descriptor}"
            path = os.readlink(link)
            if not (path.startswith("/") and (path.endswith(_DELETED) or os.lstat(link).st_mode & stat.S_IWUSR)):
                continue
            info = read_text(f"{directory}/fdinfo/{descriptor}") or ""
            # Check the mount first: a stat of a file on another filesystem, such as NFS, could hang.
            if fdinfo_field(info, "mnt_id") in mount_ids and stat.S_ISREG((status := os.stat(link)).st_mode):
                flags = int(fdinfo_field(info, "flags"), 8)
                yield _Handle(pid, int(descriptor), path.removesuffix(_DELETED), status, flags)


class _Search:
    """Compares each search's files with those of the previous one, and adds up the growth by process."""

    def __init__(self, mount: Mount, roots: Roots) -> None:
        self.users: tuple[SpaceUser, ...] = ()
        self._mount, self._roots = mount, roots
        self._sizes: dict[_Inode, int] = {}
        self._written: dict[int, int] = {}  # by pid, from /proc/PID/io
        self._growers: dict[int, SpaceUser] = {}  # a writer stays here after it exits, as most do on a full disk
        self._free_bytes = self.free_bytes()
        self._consumed_bytes = 0

    def free_bytes(self) -> int:
        usage = os.statvfs(self._mount.point)
        return usage.f_bfree * usage.f_frsize

    def run(self) -> Generator[tuple[SpaceUser, ...], None, None]:
        """Search once, and yield the previous result at each pause."""
        handles, host_mounts, by_namespace = list[_Handle](), read_mounts(self._roots), dict[str, set[str]]()
        pause_at_s = time.process_time() + MAX_STEP_S
        for pid in pids_in(self._roots):
            with contextlib.suppress(OSError):
                view = " ".join(os.readlink(f"{self._roots.proc}/{pid}/{link}") for link in ("ns/mnt", "root"))
                if view not in by_namespace and (mounts := read_mounts(self._roots, pid)):  # a kernel thread has none
                    by_namespace[view] = _mount_ids(mounts, self._mount, host_mounts)
                handles += _handles_of(pid, by_namespace[view], self._roots) if by_namespace.get(view) else ()
            if time.process_time() > pause_at_s:
                yield self.users
                pause_at_s = time.process_time() + MAX_STEP_S
        self._summarise(handles)

    def _summarise(self, handles: list[_Handle]) -> None:
        before, self._written = self._written, {pid: self._bytes_written(pid) for pid in {each.pid for each in handles}}
        written = {pid: total - before.get(pid, total) for pid, total in self._written.items()}
        # Of the processes that share a file, choose the one that has been writing, or else the oldest.
        files = {each.inode: each for each in sorted(handles, key=lambda each: (written[each.pid], -each.pid))}
        self._add_growth(list(files.values()), written)
        self._sizes = {inode: each.size_bytes for inode, each in files.items()}

        largest = sorted(files.values(), key=lambda each: -each.size_bytes)
        largest = [each for each in largest if each.size_bytes >= MIN_BYTES]
        deleted = [each for each in largest if not each.status.st_nlink]
        recent = [
            each for each in largest if each.status.st_nlink and time.time() - each.status.st_mtime < RECENT_WRITE_S
        ]
        growers = sorted(self._growers.values(), key=lambda each: -each.grown_bytes)[:MAX_USERS]
        self._growers = {each.pid: each for each in growers}
        users = {(each.pid, each.file): each for each in map(self._user, (*deleted[:MAX_USERS], *recent[:MAX_USERS]))}
        for each in growers:
            share = round(min(1.0, each.grown_bytes / max(1, self._consumed_bytes)), 2)
            current = users.get((each.pid, each.file), each._replace(descriptor=None, is_deleted=False))
            users[each.pid, each.file] = current._replace(grown_bytes=each.grown_bytes, growth_share=share)
        self.users = tuple(each for each in users.values() if each.name)

    def _add_growth(self, files: list[_Handle], written: dict[int, int]) -> None:
        free_before, self._free_bytes = self._free_bytes, self.free_bytes()
        consumed_bytes = max(0, free_before - self._free_bytes)
        self._consumed_bytes += consumed_bytes
        by_process = defaultdict(list)
        for each in files:
            by_process[each.pid].append(each)
        for pid, own in by_process.items():
            growth = Counter(
                {each: each.size_bytes - self._sizes[each.inode] for each in own if each.inode in self._sizes}
            )
            # A process that has moved on to other files, as tar does, is judged by how much it has written.
            grown_bytes = sum(growth.values()) if growth else min(written[pid], consumed_bytes)
            if grown_bytes > 0:
                earlier_bytes = self._growers[pid].grown_bytes if pid in self._growers else 0
                user = self._user(growth.most_common(1)[0][0] if growth else own[0])
                self._growers[pid] = user._replace(grown_bytes=earlier_bytes + grown_bytes)

    def _bytes_written(self, pid: int) -> int:
        return int(fdinfo_field(read_text(f"{self._roots.proc}/{pid}/io") or "", "\nwrite_bytes"))

    def _user(self, handle: _Handle) -> SpaceUser:
        process = read_stat(f"{self._roots.proc}/{handle.pid}")
        return SpaceUser(
            handle.pid,
            process.name if process else "",
            handle.path,
            handle.size_bytes,
            descriptor=handle.descriptor,
            is_deleted=not handle.status.st_nlink,
            is_appended=bool(handle.flags & os.O_APPEND),
            is_foreground=process is not None and process.is_foreground,
            unit=unit_of_process(handle.pid, self._roots),
            cgroup=io_cgroup_of(handle.pid, self._roots),
        )


def follow_space_users(mount: Mount, roots: Roots) -> Iterator[tuple[SpaceUser, ...]]:
    search, searches = _Search(mount, roots), 0
    while True:
        yield from search.run()
        searches, free_bytes = searches + 1, search.free_bytes()
        for _ in range(IDLE_PERIODS if searches >= QUICK_SEARCHES else 1):
            yield search.users
            if abs(search.free_bytes() - free_bytes) >= MIN_BYTES:
                break
