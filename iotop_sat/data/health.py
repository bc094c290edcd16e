"""What is known of the machine beyond its counters. These are the collectors' records, and are stored by field name."""

from __future__ import annotations

import dataclasses
from typing import Generic, Literal, NamedTuple, Optional, TypeVar

from iotop_sat.data.samples import Records

Record = TypeVar("Record")


@dataclasses.dataclass(frozen=True)
class RecordKey(Generic[Record]):
    """Connects the collector that writes a record with the rules that read it. The keys are at the end of this file."""

    key: str  # its tag in recordings, so it can never change
    value_type: type[Record]  # anything that `storage.codec` can store

    def get(self, records: Records) -> Record | None:
        """Return None if the collector had nothing to report, and in logs and the demo."""
        record: Record | None = records.get(self.key)
        return record


class KernelLine(NamedTuple):
    """The kernel's last complaint about one device."""

    device: str
    text: str
    age_s: float
    failure_age_s: Optional[float] = None  # of the last line that told of a failed request
    timeout_age_s: Optional[float] = None


class DiskHealth(NamedTuple):
    """A disk that is out of order, or whose own error counters have grown since the frame before."""

    device: str
    state: Optional[str] = None  # the kernel's word, such as "offline" or "resetting", or else "removed"
    errors: int = 0
    timeouts: int = 0
    mount: Optional[str] = None  # that is still there, though its disk is not
    partition: Optional[str] = None  # that the mount was on


class FreeSpace(NamedTuple):
    """Of bytes, or of inodes."""

    total: int
    free: int  # for an ordinary user
    reserved: int = 0  # and besides, for root
    consumed_per_s: Optional[float] = None  # what goes in a second, if that is steady


class FilesystemHealth(NamedTuple):
    """A filesystem that has stopped, has new errors, is short of room or is losing it."""

    mount: str
    type: str
    devices: tuple[str, ...] = ()
    stopped: Optional[Literal["read-only", "shut-down"]] = None
    errors: int = 0  # that it has counted since the frame before
    space: Optional[FreeSpace] = None
    inodes: Optional[FreeSpace] = None


class Sync(NamedTuple):
    """An array's own pass over its disks."""

    action: str  # rebuild, resync, check, repair, reshape or scrub
    done_pct: Optional[float] = None
    bytes_per_s: Optional[float] = None  # on each member
    setting: Optional[str] = None  # that slows it


Halt = Literal["suspended", "no-path", "pool-full", "pool-full-failing", "pool-read-only"]


class StackHealth(NamedTuple):
    """An array, volume or pool that is not simply well."""

    type: str  # an md level, a device-mapper target, "btrfs" or "zfs"
    device: Optional[str] = None  # for btrfs, its first member; ZFS does not tell its members
    mount: Optional[str] = None  # of btrfs or ZFS
    pool: Optional[str] = None  # ZFS's name for it
    members: tuple[str, ...] = ()  # that work
    lost: tuple[str, ...] = ()  # that it has given up, as far as it still knows their names
    is_degraded: bool = False
    wanted: Optional[int] = None  # members or paths
    missing: Optional[int] = None
    halt: Optional[Halt] = None
    is_broken: bool = False  # it fails every request, or all those to a part of it
    sync: Optional[Sync] = None


class NfsCalls(NamedTuple):
    """What an NFS mount did besides reading and writing, since the frame before."""

    device: str
    server: str
    calls: int = 0  # about names and attributes
    calls_ms: int = 0
    unanswered: int = 0  # calls of any kind, from any mount, that are with a server that has gone silent
    silent_s: float = 0.0


class Paging(NamedTuple):
    """Pages that are read back soon after they were evicted."""

    swap_in_bytes_per_s: int
    refault_bytes_per_s: int  # of files
    pressure_pct: Optional[float] = None  # of the time, that some task waited for memory
    swap_devices: tuple[str, ...] = ()
    cgroup: Optional[str] = None  # that does most of it, and is at its limit
    limit_bytes: Optional[int] = None


class BlockedTask(NamedTuple):
    """A process with threads that stay blocked."""

    pid: int
    name: str
    threads: int
    blocked_s: float
    is_stuck: bool  # in one wait for all that time, and not in one after another
    site: Optional[str] = None  # one of `collect/wait_sites`; None if this user may not see it
    unit: Optional[str] = None
    mount: Optional[str] = None
    device: Optional[str] = None


class BlockedTasks(NamedTuple):
    tasks: tuple[BlockedTask, ...] = ()
    are_some_hidden: bool = False  # as in a container, or under hidepid


LimitKind = Literal["riops", "wiops", "rbps", "wbps"]


class LimitUse(NamedTuple):
    """One limit of one cgroup on one device, and the rate that the cgroup reached under it."""

    device: str
    cgroup: str
    kind: LimitKind
    limit: int
    rate: int
    backlog_bytes: int = 0  # for a limit on bytes written: the cgroup's pages that are still under writeback


BLOCKED_TASKS = RecordKey("blocked_tasks", BlockedTasks)
DISKS = RecordKey("disks", tuple[DiskHealth, ...])
FILESYSTEMS = RecordKey("filesystems", tuple[FilesystemHealth, ...])
KERNEL_LOG = RecordKey("kernel_log", tuple[KernelLine, ...])
LIMITS = RecordKey("limits", tuple[LimitUse, ...])
NFS_CALLS = RecordKey("nfs_calls", tuple[NfsCalls, ...])
PAGING = RecordKey("paging", Paging)
STACKS = RecordKey("stacks", tuple[StackHealth, ...])
