"""What a scan of processes and cgroups found."""

from __future__ import annotations

from typing import NamedTuple, Optional


class ProcessIo(NamedTuple):
    pid: int
    name: str
    user: Optional[str] = None
    command: str = ""  # with its arguments, which may hold secrets: never recorded or copied
    unit: Optional[str] = None  # systemd unit or container
    read_bytes_per_s: Optional[float] = None
    write_bytes_per_s: Optional[float] = None
    blocked_threads: int = 0
    kernel_thread: bool = False
    devices: tuple[str, ...] = ()
    inferred: bool = True  # devices come from its open files, not from its cgroup's counters
    role: Optional[str] = None  # one of a fixed list, such as "checkpointer", and so never a secret
    waits_in: Optional[str] = None  # one of the sites of `collect/wait_sites`
    age_s: Optional[float] = None
    read_calls_per_s: Optional[float] = None  # system calls and major faults, whether or not they reach a disk
    write_calls_per_s: Optional[float] = None
    lifetime_write_bytes_per_s: Optional[float] = None
    read_devices: tuple[str, ...] = ()  # of `devices`, by how its files are opened; both empty if that is unknown
    write_devices: tuple[str, ...] = ()
    only_files: tuple[tuple[str, str], ...] = ()  # (device, path), where it has just one file on a device
    parent: Optional[str] = None  # its name, if this stands for the brief children of `pid`

    @property
    def moved_bytes_per_s(self) -> float:
        return (self.read_bytes_per_s or 0) + (self.write_bytes_per_s or 0)


class CgroupIo(NamedTuple):
    path: str
    device: str
    read_bytes_per_s: float
    write_bytes_per_s: float
    iops: float
    pressure_pct: Optional[float] = None  # of the time, that some task of it waited for any I/O

    @property
    def moved_bytes_per_s(self) -> float:
        return self.read_bytes_per_s + self.write_bytes_per_s


class ProcessScan(NamedTuple):
    processes: tuple[ProcessIo, ...] = ()
    cgroups: tuple[CgroupIo, ...] = ()
    unreadable: int = 0  # processes whose counters this user may not read
    brief: tuple[ProcessIo, ...] = ()  # children that came and went between scans, by parent
