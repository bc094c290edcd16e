"""Collects the filesystems that have gone read-only or shut down, have new errors, or are running out of space."""

from __future__ import annotations

from iotop_sat.collect import space_users
from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.filesystem_state import poll_filesystem
from iotop_sat.collect.nfs import NFS_TYPES
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.topology import Filesystem, Topology
from iotop_sat.data.health import FILESYSTEMS, FilesystemHealth
from iotop_sat.measure.space import is_full, seconds_until_full

_ALWAYS_FULL_TYPES = ("squashfs", "iso9660", "erofs", "udf", "cramfs")
_DEVICELESS_TYPES = ("zfs", "tmpfs")
TMPFS_PERIOD_S = 3.0  # polled less often, because a host has many tmpfs mounts and they can only fill up

# Polling an NFS mount sends a call to its server and keeps an automount from expiring. So a mount is polled less often,
# and only for NFS_AFTER_WRITE_S after its last write.
NFS_PERIOD_S = 3.0
NFS_AFTER_WRITE_S = 60

SPACE_USERS_HOLD_S = 10  # keeps what the search has learned through a pause in the writes


def _is_watched(filesystem: Filesystem) -> bool:
    mount = filesystem.mount
    if mount.filesystem in _ALWAYS_FULL_TYPES:
        return False
    is_container_root = mount.filesystem == "overlay" and mount.point == "/"
    return bool(filesystem.devices) or mount.filesystem in _DEVICELESS_TYPES or is_container_root


def _with_new_errors(now: FilesystemHealth, before: FilesystemHealth) -> FilesystemHealth:
    """Replace the total error counts with their increases."""
    earlier = dict(before.member_errors)
    increases = ((name, count - earlier.get(name, 0)) for name, count in now.member_errors)
    return now._replace(
        errors=max(0, now.errors - before.errors), member_errors=tuple(each for each in increases if each[1] > 0)
    )


class FilesystemReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._filesystems: list[Filesystem] | None = None
        self._local: list[PollTask] = []
        self._remote: dict[str, PollTask] = {}
        self._writes: dict[str, tuple[int, float]] = {}  # by NFS device: the write count, and when it last changed
        self._first_receives: dict[str, int] = {}
        self._last: dict[str, FilesystemHealth] = {}
        self._short_at_s: dict[str, float] = {}  # by mount point: when its space was last short

    def read(self, sample: ReadContext) -> tuple[FilesystemHealth, ...] | None:
        if self._filesystems is not self._topology.filesystems:
            self._rebuild_poll_tasks()
        poll_tasks = self._local + [
            poll_task for name, poll_task in self._remote.items() if self._should_poll_nfs(name, sample)
        ]
        results: list[FilesystemHealth] = list(filter(None, map(sample.ask, poll_tasks)))
        before, self._last = self._last, {each.mount: each for each in results}
        changes = [_with_new_errors(each, before.get(each.mount, each)) if each.errors else each for each in results]
        if self._short_at_s or any(each.space for each in changes):
            changes = self._with_space_users(changes, sample)
        return tuple(each for each in changes if each.stopped or each.errors or each.space or each.inodes) or None

    def _with_space_users(self, results: list[FilesystemHealth], sample: ReadContext) -> list[FilesystemHealth]:
        for each in results:
            if each.space and (is_full("space", each.space) or seconds_until_full("space", each.space, True)):
                self._short_at_s[each.mount] = sample.now_s
        self._short_at_s = {
            point: at_s for point, at_s in self._short_at_s.items() if sample.now_s - at_s <= SPACE_USERS_HOLD_S
        }
        users, name_of = {}, self._topology.containers.name_of
        for mount, _ in self._topology.filesystems:
            if mount.point in self._short_at_s and mount.filesystem not in NFS_TYPES:
                arguments = (mount, self._topology.roots)
                found = sample.ask(PollTask(space_users.follow_space_users, arguments, cpu_share=space_users.CPU_SHARE))
                users[mount.point] = tuple(user._replace(container=name_of(user.cgroup)) for user in found or ())
        return [each._replace(users=users.get(each.mount, ())) for each in results]

    def _rebuild_poll_tasks(self) -> None:
        self._filesystems, roots = self._topology.filesystems, self._topology.roots
        self._local, self._remote = [], {}
        for each in filter(_is_watched, self._filesystems):
            if each.mount.filesystem in NFS_TYPES:
                self._remote[each.devices[0]] = PollTask(poll_filesystem, (each, roots), NFS_PERIOD_S)
            else:
                is_in_memory = each.mount.filesystem == "tmpfs"
                self._local.append(PollTask(poll_filesystem, (each, roots), TMPFS_PERIOD_S if is_in_memory else 1.0))

    def _should_poll_nfs(self, name: str, sample: ReadContext) -> bool:
        """Return whether this NFS mount was recently written to, and its server has replied since iosat started.

        If the server has not replied it may be down, and polling the mount would hang.
        """
        stats = sample.nfs.get(name)
        if stats is None or stats.receives == self._first_receives.setdefault(name, stats.receives):
            return False
        writes = stats.counters.writes
        if name not in self._writes or writes != self._writes[name][0]:
            self._writes[name] = (writes, sample.now_s)
        return writes > 0 and sample.now_s - self._writes[name][1] <= NFS_AFTER_WRITE_S


COLLECTOR = Collector(FILESYSTEMS, FilesystemReader)
