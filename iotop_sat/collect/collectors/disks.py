"""Collects the disks that are offline, resetting or removed, or whose own error counters have increased."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from iotop_sat.collect.collector import Collector, ReadContext
from iotop_sat.collect.disk_state import read_bad_state, read_counter
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, lost_device_of, read_mounts
from iotop_sat.collect.poll_tasks import PollTask
from iotop_sat.collect.sysfs import is_unplugged
from iotop_sat.collect.topology import Topology
from iotop_sat.data.health import DISKS, DiskHealth
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.measure.stack import disk_by_name


class _Status(NamedTuple):
    state: str | None
    errors: int = 0  # healthy disks have a few errors from boot, so only an increase is reported
    timeouts: int = 0


def read_status(name: str, roots: Roots) -> _Status:
    if name.startswith("nvme"):
        return _Status(read_bad_state(name, roots))
    counters = (read_counter(name, counter, roots) for counter in ("ioerr_cnt", "iotmo_cnt"))
    return _Status(read_bad_state(name, roots), *counters)


def removed_disk_under_mount(mount: Mount, name: str, roots: Roots) -> DiskHealth | None:
    """Return a "removed" record if the filesystem is still mounted but its disk has been unplugged."""
    if not (is_unplugged(mount, roots) and any(each.number == mount.number for each in read_mounts(roots))):
        return None
    disk = disk_by_name(name)
    return DiskHealth(disk, "removed", mount=mount.point, partition=None if name == disk else name)


def removed_disk_under_volume(volume: DeviceMetadata, name: str, roots: Roots) -> DiskHealth | None:
    """Return a "removed" record if the volume's member `name` is gone, which leaves a dangling link in slaves/."""
    link = f"{roots.block(volume.name)}/slaves/{name}"
    if os.path.exists(link) or not os.path.islink(link):
        return None
    disk = disk_by_name(name)
    return DiskHealth(disk, "removed", mount=next(iter(volume.mounts), None), partition=None if name == disk else name)


class DiskReader:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._metadata: Mapping[str, DeviceMetadata] | None = None
        self._disks: dict[str, PollTask] = {}
        self._removal_checks: list[PollTask] = []
        self._last: dict[str, _Status | None] = {}

    def read(self, sample: ReadContext) -> tuple[DiskHealth, ...] | None:
        if self._metadata is not self._topology.metadata:
            self._rebuild_poll_tasks()
        before, self._last = self._last, {name: sample.ask(poll_task) for name, poll_task in self._disks.items()}
        found = list(filter(None, map(sample.ask, self._removal_checks)))
        for name, now in self._last.items():
            last = before.get(name) or now
            if now and last and (now.state or now.errors > last.errors or now.timeouts > last.timeouts):
                errors, timeouts = max(0, now.errors - last.errors), max(0, now.timeouts - last.timeouts)
                found.append(DiskHealth(name, now.state, errors, timeouts))
        return tuple(found) or None

    def _rebuild_poll_tasks(self) -> None:
        self._metadata = metadata = self._topology.metadata
        disks = (name for name, each in metadata.items() if each.kind in ("disk", "path") and not each.members)
        roots = self._topology.roots
        self._disks = {name: PollTask(read_status, (name, roots)) for name in disks if name.startswith(("sd", "nvme"))}
        self._removal_checks = list(self._make_removal_checks())

    def _make_removal_checks(self) -> Iterator[PollTask]:
        """Yield a poll task for each mount or volume that refers to a device missing from the topology."""
        topology = self._topology
        for mount, devices in topology.filesystems:
            if not devices and (name := lost_device_of(mount, topology.numbers)):
                yield PollTask(removed_disk_under_mount, (mount, name, topology.roots))
        for volume in topology.metadata.values():
            for name in volume.members:
                if volume.kind == "stacked" and name not in topology.metadata:
                    yield PollTask(removed_disk_under_volume, (volume, name, topology.roots))


COLLECTOR = Collector(DISKS, DiskReader)
