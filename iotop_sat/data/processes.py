"""The results of a scan of processes and cgroups."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

LimitKind = Literal["riops", "wiops", "rbps", "wbps"]


class ProcessIo(NamedTuple):
    pid: int
    name: str
    user: Optional[str] = None
    command: str = ""  # includes arguments, which may contain secrets, so it is never recorded or copied
    unit: Optional[str] = None  # the systemd unit, or a container's runtime and short id
    read_bytes_per_s: Optional[float] = None
    write_bytes_per_s: Optional[float] = None
    blocked_threads: int = 0
    kernel_thread: bool = False
    devices: tuple[str, ...] = ()
    inferred: bool = True  # `devices` was inferred from open files, not read from the cgroup's counters
    role: Optional[str] = None  # from a fixed list, such as "checkpointer", so it never contains a secret
    waits_in: Optional[str] = None  # a wait site from `collect/wait_sites`
    age_s: Optional[float] = None
    read_calls_per_s: Optional[float] = None  # system calls and major faults, whether or not they reach a disk
    write_calls_per_s: Optional[float] = None
    lifetime_write_bytes_per_s: Optional[float] = None
    # `devices` split by the mode in which the files are open. Both are empty if the modes are unknown.
    read_devices: tuple[str, ...] = ()
    write_devices: tuple[str, ...] = ()
    only_files: tuple[tuple[str, str], ...] = ()  # (device, path) for each device with exactly one open file
    parent: Optional[str] = None  # the name of process `pid`, if this entry represents its short-lived children
    cgroup: Optional[str] = None  # the one that its I/O is charged to
    container: Optional[str] = None  # the name of its container, pod or virtual machine
    thread: Optional[str] = None  # the kind of thread that moves most of its bytes
    direct_devices: tuple[str, ...] = ()  # the devices on which every file that it writes is open with O_DIRECT
    is_foreground: bool = False  # it is in the foreground job of a terminal

    @property
    def moved_bytes_per_s(self) -> float:
        return (self.read_bytes_per_s or 0) + (self.write_bytes_per_s or 0)


class CgroupIo(NamedTuple):
    path: str
    device: str
    read_bytes_per_s: float
    write_bytes_per_s: float
    iops: float
    # Percentage of time in which a task of the cgroup waited for I/O on any device.
    pressure_pct: Optional[float] = None
    container: Optional[str] = None

    @property
    def moved_bytes_per_s(self) -> float:
        return self.read_bytes_per_s + self.write_bytes_per_s


class CgroupSettings(NamedTuple):
    path: str
    has_limit_file: bool = False  # the I/O controller is enabled for it
    owns_its_writeback: bool = False  # the memory controller is enabled too, which a limit on buffered writes needs
    limits: tuple[tuple[str, LimitKind, int], ...] = ()  # (device, kind, limit)
    members: Optional[tuple[str, ...]] = None  # the names of the processes in and below it; None if there are too many


class IoControl(NamedTuple):
    """The host's means of limiting I/O, and the settings of the cgroups that appear in a scan."""

    root: str  # where the cgroups with the I/O controller are mounted
    is_v2: bool
    has_systemd: bool = False
    cgroups: tuple[CgroupSettings, ...] = ()

    def settings_of(self, cgroup: Optional[str]) -> Optional[CgroupSettings]:
        return next((each for each in self.cgroups if each.path == cgroup), None)


class ProcessScan(NamedTuple):
    processes: tuple[ProcessIo, ...] = ()
    cgroups: tuple[CgroupIo, ...] = ()
    unreadable: int = 0  # processes whose counters this user may not read
    # Short-lived children that started and exited between scans, one entry per parent.
    brief: tuple[ProcessIo, ...] = ()
    control: Optional[IoControl] = None
