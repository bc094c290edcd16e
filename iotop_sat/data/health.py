"""The records that collectors produce: the health of disks, filesystems, arrays, NFS mounts, memory and tasks.

Recordings store these records by field name.
"""

from __future__ import annotations

import dataclasses
from typing import Generic, Literal, NamedTuple, Optional, TypeVar

from iotop_sat.data.processes import LimitKind
from iotop_sat.data.samples import Records

Record = TypeVar("Record")


@dataclasses.dataclass(frozen=True)
class RecordKey(Generic[Record]):
    """Links the collector that writes a record to the rules that read it. The keys are at the end of this file."""

    key: str  # the record's tag in recordings, so it must never change
    value_type: type[Record]  # anything that `storage.codec` can store

    def get(self, records: Records) -> Record | None:
        """Return this key's record, or None if the collector reported nothing or the source is a log or the demo."""
        record: Record | None = records.get(self.key)
        return record


class KernelLine(NamedTuple):
    """The most recent error or warning in the kernel log about one device."""

    device: str  # empty for a line about the whole machine, such as a hung task
    text: str
    age_s: float
    failure_age_s: Optional[float] = None  # age of the last line that reported a failed request
    timeout_age_s: Optional[float] = None
    corruption_age_s: Optional[float] = None  # age of the last report of corrupt metadata since it was mounted


class DiskHealth(NamedTuple):
    """A disk that is not in its normal state, or whose error counters have grown since the previous sample."""

    device: str
    state: Optional[str] = None  # the kernel's state, such as "offline" or "resetting", or "removed" if it is gone
    errors: int = 0  # includes commands that were then retried with success
    timeouts: int = 0
    mount: Optional[str] = None  # a mount point that remains although its disk is gone
    partition: Optional[str] = None  # the partition that `mount` was on


DriveWarning = Literal["spare", "temperature", "reliability", "read-only", "backup", "failing", "pending-sectors"]
DriveLimit = Literal["thermal", "volume-iops", "volume-throughput", "instance-iops", "instance-throughput"]


class DriveHealth(NamedTuple):
    """What a drive last said about itself, and how that differs from what it said before."""

    device: str
    age_s: float  # since it was asked
    other_namespaces: tuple[str, ...] = ()
    warnings: tuple[DriveWarning, ...] = ()
    temperature_c: Optional[int] = None
    new_media_errors: int = 0
    measured_s: Optional[float] = None  # the time between its last two reports
    limited_pct: tuple[tuple[DriveLimit, float], ...] = ()  # the share of `measured_s` that it spent at each limit

    @property
    def has_fault(self) -> bool:
        return bool(self.warnings or self.new_media_errors)


class FreeSpace(NamedTuple):
    """A filesystem's capacity and free space, in bytes or in inodes."""

    total: int
    free: int  # available to an ordinary user
    reserved: int = 0  # additional free space that only root may use
    consumed_per_s: Optional[float] = None  # how fast the free space is shrinking, if the rate is steady


class SpaceUser(NamedTuple):
    """A process with a file that is growing, is deleted but still open, or is large and open for writing."""

    pid: int
    name: str
    file: str
    size_bytes: int
    descriptor: Optional[int] = None  # None if the process no longer has the file open
    is_deleted: bool = False
    is_appended: bool = False  # opened with O_APPEND, as a log is
    is_foreground: bool = False  # the process is in the foreground job of a terminal
    grown_bytes: int = 0  # by all of the process's files, since space became short
    growth_share: float = 0.0  # `grown_bytes` as a share of all the space that was used up in that time
    unit: Optional[str] = None
    cgroup: Optional[str] = None
    container: Optional[str] = None


class FilesystemHealth(NamedTuple):
    """A filesystem that has stopped working, has new errors, is low on free space or is filling up."""

    mount: str
    type: str
    devices: tuple[str, ...] = ()
    stopped: Optional[Literal["read-only", "shut-down"]] = None
    errors: int = 0  # errors that the filesystem has counted since the previous sample
    space: Optional[FreeSpace] = None
    inodes: Optional[FreeSpace] = None
    member_errors: tuple[tuple[str, int], ...] = ()  # for btrfs: the part of `errors` that each member had
    users: tuple[SpaceUser, ...] = ()  # only while space is short


class SpeedLimit(NamedTuple):
    """An md array's sync_speed_min or sync_speed_max."""

    kib_per_s: int
    is_default: bool  # it follows the system-wide setting


class ArraySync(NamedTuple):
    """A background operation of an array on its member disks, such as a rebuild."""

    action: str  # rebuild, resilver, resync, check, repair, reshape or scrub
    done_pct: Optional[float] = None
    bytes_per_s: Optional[float] = None  # the rate on each member disk
    setting: Optional[str] = None  # the sysfs file or command that limits the operation's speed
    speed_limits: tuple[SpeedLimit, ...] = ()  # for md: the minimum and the maximum

    @property
    def restores_redundancy(self) -> bool:
        return self.action in ("rebuild", "resilver")


Halt = Literal["suspended", "no-path", "pool-full", "pool-full-failing", "pool-read-only"]


class StackHealth(NamedTuple):
    """An array or volume that is degraded, halted, broken, or running a rebuild or a check. Also every ZFS pool."""

    type: str  # an md level, a device-mapper target, "bcache", "btrfs" or "zfs"
    device: Optional[str] = None  # for btrfs, the first member; None for ZFS
    mount: Optional[str] = None  # the mount point, for btrfs and ZFS
    pool: Optional[str] = None  # the name of the ZFS pool
    members: tuple[str, ...] = ()  # the members that still work
    lost: tuple[str, ...] = ()  # the failed members whose names are still known
    is_degraded: bool = False
    wanted: Optional[int] = None  # how many members or paths there should be
    missing: Optional[int] = None
    halt: Optional[Halt] = None
    is_broken: bool = False  # all requests fail, either on the whole device or on a part of it
    sync: Optional[ArraySync] = None
    txg_s: Optional[float] = None  # for ZFS: how long the latest transaction group has taken to sync
    data_errors: int = 0  # for ZFS: the damaged blocks that it has found and could not repair


class NfsCalls(NamedTuple):
    """An NFS mount's calls other than reads and writes, since the previous sample."""

    device: str
    server: str
    calls: int = 0  # metadata calls, such as lookup and getattr
    calls_ms: int = 0
    unanswered: int = 0  # outstanding calls of any kind, from any mount, to a server that has stopped responding
    silent_s: float = 0.0


class Paging(NamedTuple):
    """Thrashing: pages that are read back from disk soon after they were evicted from memory."""

    swap_in_bytes_per_s: int
    refault_bytes_per_s: int  # file pages that are read again
    pressure_pct: Optional[float] = None  # percentage of time in which at least one task waited for memory
    swap_devices: tuple[str, ...] = ()
    cgroup: Optional[str] = None  # the cgroup that causes most of the paging, if it is at its memory limit
    limit_bytes: Optional[int] = None
    container: Optional[str] = None  # the name of that cgroup's container


class BlockedTask(NamedTuple):
    """A process with threads that remain blocked in uninterruptible sleep."""

    pid: int
    name: str
    threads: int
    blocked_s: float
    is_stuck: bool  # blocked in a single wait for all of `blocked_s`, as opposed to many short waits
    site: Optional[str] = None  # a wait site from `collect/wait_sites`; None if this user may not read it
    unit: Optional[str] = None
    mount: Optional[str] = None
    device: Optional[str] = None
    cgroup: Optional[str] = None
    container: Optional[str] = None


class BlockedTasks(NamedTuple):
    tasks: tuple[BlockedTask, ...] = ()
    are_some_hidden: bool = False  # some processes are not visible, as in a container or with hidepid


class LimitUse(NamedTuple):
    """One I/O limit of one cgroup on one device, and the rate that the cgroup actually reached."""

    device: str
    cgroup: str
    kind: LimitKind
    limit: int
    rate: int
    backlog_bytes: int = 0  # for a wbps limit: the cgroup's data that is still under writeback
    container: Optional[str] = None
    file: Optional[str] = None  # the file that sets the limit


class HostLoad(NamedTuple):
    """The use of the CPUs and of memory over about two seconds."""

    busy_pct: int
    steal_pct: int
    cpus: int
    runnable: Optional[int] = None
    cpu_pressure_pct: Optional[int] = None
    memory_pressure_pct: Optional[int] = None


class CpuLimit(NamedTuple):
    """A cgroup that keeps using up its CPU quota."""

    cgroup: str
    cpus: float
    throttled_pct: int  # the share of its periods in which it did
    pid: Optional[int] = None  # its main process
    name: Optional[str] = None
    container: Optional[str] = None


class RingWaiter(NamedTuple):
    """A process that sleeps in io_uring, which the kernel counts as iowait whatever it is waiting for."""

    pid: int
    name: str
    unit: Optional[str] = None
    cgroup: Optional[str] = None
    container: Optional[str] = None


class OtherResources(NamedTuple):
    host: Optional[HostLoad] = None
    cpu_limit: Optional[CpuLimit] = None
    ring_waiter: Optional[RingWaiter] = None


BLOCKED_TASKS = RecordKey("blocked_tasks", BlockedTasks)
DISKS = RecordKey("disks", tuple[DiskHealth, ...])
DRIVES = RecordKey("drives", tuple[DriveHealth, ...])
FILESYSTEMS = RecordKey("filesystems", tuple[FilesystemHealth, ...])
KERNEL_LOG = RecordKey("kernel_log", tuple[KernelLine, ...])
LIMITS = RecordKey("limits", tuple[LimitUse, ...])
NFS_CALLS = RecordKey("nfs_calls", tuple[NfsCalls, ...])
OTHER_RESOURCES = RecordKey("other_resources", OtherResources)
PAGING = RecordKey("paging", Paging)
STACKS = RecordKey("stacks", tuple[StackHealth, ...])
