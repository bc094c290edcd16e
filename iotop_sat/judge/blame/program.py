"""A program that uses a device, as found by the trace or by a scan of /proc."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import SpaceUser
from iotop_sat.data.processes import CgroupIo
from iotop_sat.data.traced_io import Operation
from iotop_sat.judge.tolerances import Breach

# Roles that do I/O on behalf of other processes.
_PROXY_ROLES = ("walwriter", "wal writer", "walreceiver", "background writer", "io worker")
# Roles that a server's clients wait for. A process with any other role is a maintenance worker.
_SERVING_ROLES = (None, *_PROXY_ROLES, "startup", "parallel worker", "worker")


class Program(NamedTuple):
    """One process, or many short-lived children with one name. Without the trace, its figures are estimates."""

    name: str  # empty for requests whose owner is unknown
    pid: int | None = None
    role: str | None = None
    parent: str | None = None  # the parent's name, for short-lived children
    user: str | None = None
    unit: str | None = None
    container: str | None = None
    cgroup: str | None = None  # known only from a scan
    thread: str | None = None  # the kind of thread that makes most of its load
    command: str = ""  # includes the arguments, so it is only ever shown on the screen
    file: str | None = None  # the file that it uses most
    kernel_thread: bool = False
    is_traced: bool = False
    is_device_inferred: bool = False
    is_device_unknown: bool = False

    share: float | None = None  # its share of disk time
    iops: float | None = None
    read_bytes_per_s: float | None = None
    write_bytes_per_s: float | None = None
    latency_p95_ms: float | None = None
    sync_p95_ms: float | None = None
    writeback: bool = False  # most of its share is writeback of pages that it dirtied earlier
    syncs: bool = False  # it keeps calling fsync
    discards: bool = False  # most of its load is discards
    deletes: bool = False  # the kernel discards the files that it deletes
    fills_log: bool = False  # most of its load is database log that other processes write out at commit
    is_new: bool = False  # it started at about the same time as the problem
    has_grown: bool | None = None  # its load is higher than before the problem began; None if unknown

    blocked_threads: int = 0
    waiting: float = 0.0  # the mean number of its requests or fsyncs outstanding
    waits_in: str | None = None
    space: SpaceUser | None = None  # set if it is listed for a filesystem that is short of space

    @property
    def key(self) -> tuple[str, int | None]:
        return self.name, self.pid

    @property
    def family(self) -> tuple[str, str | None]:
        return self.name, self.role

    @property
    def is_maintenance(self) -> bool:
        return self.role not in _SERVING_ROLES

    @property
    def commits(self) -> bool:
        """Return whether it commits transactions. A checkpoint or VACUUM calls fsync too, but no client waits."""
        return self.syncs and not self.is_maintenance

    @property
    def works_for_others(self) -> bool:
        return self.kernel_thread or self.role in _PROXY_ROLES

    @property
    def is_bulk(self) -> bool:
        return self.writeback or self.moved_bytes_per_s >= policy.BULK_BYTES * (self.iops or 0) > 0

    @property
    def moved_bytes_per_s(self) -> float:
        return (self.read_bytes_per_s or 0) + (self.write_bytes_per_s or 0)


def by_family(programs: Iterable[Program]) -> dict[tuple[str, str | None], list[Program]]:
    families: dict[tuple[str, str | None], list[Program]] = {}
    for program in programs:
        families.setdefault(program.family, []).append(program)
    return families


class Harm(NamedTuple):
    """A program that a problem hurts. The figures need the trace."""

    name: str
    container: str | None = None
    unit: str | None = None
    operation: Operation | None = None
    latency_ms: float | None = None
    before_ms: float | None = None  # the mean before the problem began
    breach: Breach | None = None


class Blame(NamedTuple):
    causing: list[Program]  # heaviest first
    waiting: list[Program]  # never includes a program from `causing`
    cgroup: CgroupIo | None = None  # the culprit, if no visible process explains the load
    is_writeback: bool = False  # the load is writeback of dirty pages, whoever dirtied them
    commit_ms: float | None = None  # the mean fsync latency of the victims
    is_traced: bool = False
    hidden: int = 0  # the number of processes whose I/O this user may not see
    users: tuple[Program, ...] = ()  # heavy users that may be culprits or victims, heaviest first
    harms: tuple[Harm, ...] = ()
