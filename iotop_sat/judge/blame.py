"""Who is causing a device's load, and who is waiting on it."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from iotop_sat.data.processes import CgroupIo, ProcessIo, WhoScanned

CAUSE_SHARE = 0.25  # of the heaviest process's bytes


class Blame(NamedTuple):
    causing: list[ProcessIo]
    waiting: list[ProcessIo]
    cgroups: list[CgroupIo]


def moved_bytes_s(process: ProcessIo) -> float:
    return (process.read_bytes_s or 0) + (process.write_bytes_s or 0)


def blame(who: WhoScanned, devices: Collection[str] | None = None, device_bytes_s: float | None = None) -> Blame:
    """For the given devices, or for all. A process whose device is unknown may be on any.

    A process that moves a sliver of `device_bytes_s` is no cause, even if it is the heaviest in sight.
    """

    def is_there(process: ProcessIo) -> bool:
        return devices is None or not process.devices or any(name in devices for name in process.devices)

    there = sorted(filter(is_there, who.processes), key=lambda process: -moved_bytes_s(process))
    placed = [process for process in there if process.devices and moved_bytes_s(process)]
    movers = (devices is not None and placed) or there
    least = CAUSE_SHARE * moved_bytes_s(movers[0]) if movers else 0
    causing = [process for process in movers if moved_bytes_s(process) >= least > 0]
    if sum(map(moved_bytes_s, causing)) < CAUSE_SHARE**2 * (device_bytes_s or 0):
        causing = []
    # Victims come before causes that block on their own I/O, and users' processes before the kernel's.
    waiting = sorted(
        (process for process in there if process.blocked_threads),
        key=lambda process: (process.kernel_thread, process in causing, not process.devices),
    )
    cgroups = [cgroup for cgroup in who.cgroups if devices is None or cgroup.device in devices]
    return Blame(causing, waiting, sorted(cgroups, key=lambda group: -group.read_bytes_s - group.write_bytes_s))
