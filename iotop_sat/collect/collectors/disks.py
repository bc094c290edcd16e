"""Disks that are offline, resetting or removed, and the growth of their own error counters."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from iotop_sat.collect.collector import Collector, Sample
from iotop_sat.collect.disk_state import bad_state_of, read_counter
from iotop_sat.collect.errands import Errand
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, lost_device_of, read_mounts
from iotop_sat.collect.survey import Survey
from iotop_sat.collect.sysfs import is_unplugged
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.health import DISKS, DiskHealth
from iotop_sat.measure.stack import disk_by_name


class _Status(NamedTuple):
    state: str | None
    errors: int = 0  # healthy disks boot with a few, so only growth counts
    timeouts: int = 0


def read_status(name: str, roots: Roots) -> _Status:
    if name.startswith("nvme"):
        return _Status(bad_state_of(name, roots))
    counters = (read_counter(name, counter, roots) for counter in ("ioerr_cnt", "iotmo_cnt"))
    return _Status(bad_state_of(name, roots), *counters)


def look_under_mount(mount: Mount, name: str, roots: Roots) -> DiskHealth | None:
    if not (is_unplugged(mount, roots) and any(each.number == mount.number for each in read_mounts(roots))):
        return None
    disk = disk_by_name(name)
    return DiskHealth(disk, "removed", mount=mount.point, partition=None if name == disk else name)


def look_under_volume(volume: DeviceFacts, name: str, roots: Roots) -> DiskHealth | None:
    """The link to a member outlives it."""
    link = f"{roots.block(volume.name)}/slaves/{name}"
    if os.path.exists(link) or not os.path.islink(link):
        return None
    disk = disk_by_name(name)
    return DiskHealth(disk, "removed", mount=next(iter(volume.mounts), None), partition=None if name == disk else name)


class DiskReader:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._facts: Mapping[str, DeviceFacts] | None = None
        self._disks: dict[str, Errand] = {}
        self._absentees: list[Errand] = []
        self._last: dict[str, _Status | None] = {}

    def read(self, sample: Sample) -> tuple[DiskHealth, ...] | None:
        if self._facts is not self._survey.facts:
            self._plan()
        before, self._last = self._last, {name: sample.ask(errand) for name, errand in self._disks.items()}
        found = list(filter(None, map(sample.ask, self._absentees)))
        for name, now in self._last.items():
            last = before.get(name) or now
            if now and last and (now.state or now.errors > last.errors or now.timeouts > last.timeouts):
                errors, timeouts = max(0, now.errors - last.errors), max(0, now.timeouts - last.timeouts)
                found.append(DiskHealth(name, now.state, errors, timeouts))
        return tuple(found) or None

    def _plan(self) -> None:
        self._facts = facts = self._survey.facts
        disks = (name for name, each in facts.items() if each.kind in ("disk", "path") and not each.members)
        roots = self._survey.roots
        self._disks = {name: Errand(read_status, (name, roots)) for name in disks if name.startswith(("sd", "nvme"))}
        self._absentees = list(self._find_absentees())

    def _find_absentees(self) -> Iterator[Errand]:
        survey = self._survey
        for mount, devices in survey.filesystems:
            if not devices and (name := lost_device_of(mount, survey.numbers)):
                yield Errand(look_under_mount, (mount, name, survey.roots))
        for volume in survey.facts.values():
            for name in volume.members:
                if volume.kind == "stacked" and name not in survey.facts:
                    yield Errand(look_under_volume, (volume, name, survey.roots))


COLLECTOR = Collector(DISKS, DiskReader)
