"""A user of a device, whether the trace or a scan of /proc found it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat.data.processes import CgroupIo

# Clients wait for these. Any other role is a server's own chore.
_AGENTS = ("walwriter", "wal writer", "walreceiver", "background writer", "io worker")  # they do others' I/O
_SERVING_ROLES = (None, *_AGENTS, "startup", "parallel worker", "worker")


class Program(NamedTuple):
    """One process, or many brief ones of one name. Unless it is traced, its figures for this device are estimates."""

    name: str  # empty for requests whose owner is unknown
    pid: int | None = None
    role: str | None = None
    parent: str | None = None  # its name, for brief processes
    user: str | None = None
    unit: str | None = None
    command: str = ""  # with its arguments: only ever on the screen
    file: str | None = None  # the one that it uses most
    kernel_thread: bool = False
    is_traced: bool = False
    is_device_inferred: bool = False
    is_device_unknown: bool = False

    share: float | None = None  # of the device's time
    iops: float | None = None
    read_bytes_per_s: float | None = None
    write_bytes_per_s: float | None = None
    latency_p95_ms: float | None = None
    sync_p95_ms: float | None = None
    writeback: bool = False  # most of its share is for pages that it dirtied, and that are written later
    syncs: bool = False  # it keeps calling fsync
    discards: bool = False  # most of its load is discards
    fills_log: bool = False  # most of its load is in a log that those who commit write out
    is_new: bool = False  # it began with the problem
    has_grown: bool | None = None  # it asks for more than before the problem began; None if that is unknown

    blocked_threads: int = 0
    waiting: float = 0.0  # the mean number of its requests or syncs outstanding
    waits_in: str | None = None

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
        """A checkpoint or a VACUUM calls fsync too, but nobody waits for its answer."""
        return self.syncs and not self.is_maintenance

    @property
    def is_agent(self) -> bool:
        return self.kernel_thread or self.role in _AGENTS

    @property
    def moved_bytes_per_s(self) -> float:
        return (self.read_bytes_per_s or 0) + (self.write_bytes_per_s or 0)


def by_family(programs: Iterable[Program]) -> dict[tuple[str, str | None], list[Program]]:
    families: dict[tuple[str, str | None], list[Program]] = {}
    for program in programs:
        families.setdefault(program.family, []).append(program)
    return families


class Blame(NamedTuple):
    causing: list[Program]  # heaviest first
    waiting: list[Program]  # never one that is causing
    cgroup: CgroupIo | None = None  # the cause, where no process in sight is
    is_writeback: bool = False  # the load is of dirty pages, whoever dirtied them
    commit_ms: float | None = None  # the mean fsync of those that wait
    is_traced: bool = False
    hidden: int = 0  # processes whose I/O this user may not see
