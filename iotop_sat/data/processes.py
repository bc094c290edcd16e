"""What a scan of processes and cgroups found."""

from __future__ import annotations

from typing import NamedTuple, Optional


class ProcessIo(NamedTuple):
    pid: int
    name: str
    user: Optional[str] = None
    command: str = ""  # with its arguments, which may hold secrets: never recorded or copied
    unit: Optional[str] = None  # systemd unit or container
    read_bytes_s: Optional[float] = None
    write_bytes_s: Optional[float] = None
    blocked_threads: int = 0
    kernel_thread: bool = False
    devices: tuple[str, ...] = ()
    inferred: bool = True  # devices come from its open files, not from its cgroup's counters

    @property
    def moved_bytes_s(self) -> float:
        return (self.read_bytes_s or 0) + (self.write_bytes_s or 0)


class CgroupIo(NamedTuple):
    path: str
    device: str
    read_bytes_s: float
    write_bytes_s: float
    iops: float

    @property
    def moved_bytes_s(self) -> float:
        return self.read_bytes_s + self.write_bytes_s


class WhoScanned(NamedTuple):
    processes: tuple[ProcessIo, ...] = ()
    cgroups: tuple[CgroupIo, ...] = ()
    unreadable: int = 0  # processes whose counters this user may not read
