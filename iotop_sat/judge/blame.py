"""Who is causing a device's load, and who is waiting on it."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from iotop_sat.data.processes import CgroupIo, ProcessIo, WhoScanned

LEAST_OF_HEAVIEST = 1 / 4  # a process that moves less, beside the heaviest, is a bystander
LEAST_OF_DEVICE = 1 / 16  # if all the heavy ones together move less of the device's bytes, the cause is out of sight


class Blame(NamedTuple):
    causing: list[ProcessIo]  # heaviest first
    waiting: list[ProcessIo]  # never one that is causing
    cgroup: CgroupIo | None = None  # the cause, where no process in sight is
    device_bytes_s: float = 0.0

    def share_of(self, process: ProcessIo) -> float | None:
        """Of the device's bytes. Writes to the page cache can run ahead of the device, so it is capped."""
        return min(1.0, process.moved_bytes_s / self.device_bytes_s) if self.device_bytes_s else None


def _processes_on(who: WhoScanned, devices: Collection[str]) -> list[ProcessIo]:
    """Heaviest first. A process whose device is unknown may be on any."""
    there = [each for each in who.processes if not each.devices or any(name in devices for name in each.devices)]
    return sorted(there, key=lambda process: -process.moved_bytes_s)


def _causes_among(there: list[ProcessIo], device_bytes_s: float) -> list[ProcessIo]:
    movers = [process for process in there if process.moved_bytes_s]
    movers = [process for process in movers if process.devices] or movers
    heavy = [process for process in movers if process.moved_bytes_s >= LEAST_OF_HEAVIEST * movers[0].moved_bytes_s]
    return heavy if sum(process.moved_bytes_s for process in heavy) >= LEAST_OF_DEVICE * device_bytes_s else []


def _waiters_among(there: list[ProcessIo]) -> list[ProcessIo]:
    """Users' processes come before the kernel's, and those known to be on the device first."""
    blocked = (process for process in there if process.blocked_threads)
    return sorted(blocked, key=lambda process: (process.kernel_thread, not process.devices))


def blame(who: WhoScanned, devices: Collection[str], device_bytes_s: float) -> Blame:
    """For devices that are overloaded."""
    there = _processes_on(who, devices)
    causing = _causes_among(there, device_bytes_s)
    waiting = _waiters_among([process for process in there if process not in causing])
    cgroups = [] if causing else [cgroup for cgroup in who.cgroups if cgroup.device in devices]
    return Blame(causing, waiting, max(cgroups, key=lambda cgroup: cgroup.moved_bytes_s, default=None), device_bytes_s)


def victims(who: WhoScanned, devices: Collection[str]) -> Blame:
    """For devices whose trouble is none of their users' doing."""
    return Blame([], _waiters_among(_processes_on(who, devices)))
