"""Choosing the directory for a scratch file, and knowing which devices it will load."""

from __future__ import annotations

import os
import stat
import time
from typing import NamedTuple

from iotop_sat.base import isolation, units
from iotop_sat.base.errors import IosatError
from iotop_sat.collect import targets
from iotop_sat.collect.diskstats import Diskstats
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import MEMORY_FILESYSTEMS, Mount, mount_of
from iotop_sat.collect.survey import Survey
from iotop_sat.data.facts import DeviceFacts
from iotop_sat.data.frames import Activity
from iotop_sat.measure import stack
from iotop_sat.measure.baseline import waiting_depth
from iotop_sat.measure.rates import activity_between

LOOK_TIMEOUT_S = 3.0
QUIET_FOR_S = 1.0
QUIET_QUEUE = 0.25


class LoadTarget(NamedTuple):
    directory: str
    filesystem: str
    roots: Roots
    # These are empty on a filesystem with no block device, such as NFS.
    device: str | None = None
    stack: tuple[str, ...] = ()  # the device and all below it
    disks: tuple[DeviceFacts, ...] = ()  # the bottom of the stack
    neighbours: tuple[str, ...] = ()  # every device that shares those disks

    @property
    def rotational(self) -> bool | None:
        return all(disk.rotational for disk in self.disks) if self.disks else None


class Meter:
    """What the kernel counts on each device from the moment that this is made."""

    def __init__(self, roots: Roots) -> None:
        self._diskstats = Diskstats(roots)
        self._before = self._diskstats.read()
        self._began_s = time.monotonic()
        self.elapsed_s = 0.0

    def read(self) -> dict[str, Activity]:
        now = self._diskstats.read()
        self.elapsed_s = time.monotonic() - self._began_s
        pairs = ((name, self._before[name], now[name]) for name in now.keys() & self._before.keys())
        return {name: found for name, old, new in pairs if (found := activity_between(old, new, self.elapsed_s))}


def _is_writable(directory: str) -> bool:
    return os.path.isdir(directory) and os.access(directory, os.W_OK | os.X_OK)


def _writable_on(wanted: list[Mount], mounts: list[Mount]) -> str | None:
    usual = [os.path.realpath(folder) for folder in ("/var/tmp", "/tmp", os.path.expanduser("~"), ".")]
    for mount in wanted:
        for directory in (*usual, mount.point, os.path.join(mount.point, "tmp")):
            if mount_of(directory, mounts) == mount and not mount.read_only and _is_writable(directory):
                return directory
    return None


def _directory_on_device(name: str, survey: Survey) -> str:
    points = survey.facts[name].mounts
    mounts = [mount for point in points if (mount := mount_of(point, survey.mounts))]
    if not mounts:
        raise IosatError(f"{name} is not mounted, and iosat never writes to a raw device; mount it first")
    if all(mount.read_only for mount in mounts):
        raise IosatError(f"{name} is mounted read-only on {points[0]}; choose a writable filesystem")
    directory = _writable_on(mounts, survey.mounts)
    if directory is None:
        raise IosatError(f"you may not write to {points[0]} on {name}; name a directory there that you own")
    return directory


def _directory_at(target: str, survey: Survey) -> str:
    try:
        mode = os.stat(target).st_mode
    except (OSError, ValueError):
        raise IosatError(f"no device or path matches {target}; name a mounted device or a directory") from None
    if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
        raise IosatError(f"{target} is no disk, file or directory; name a directory on the disk to test")
    path = os.path.realpath(target)
    directory = path if stat.S_ISDIR(mode) else os.path.dirname(path)
    mount = mount_of(directory, survey.mounts)
    if mount and mount.filesystem in MEMORY_FILESYSTEMS:
        raise IosatError(f"{directory} is in memory ({mount.filesystem}); choose a directory on a disk")
    if mount and mount.read_only:
        raise IosatError(f"{directory} is on a read-only filesystem; choose a writable one")
    if _is_writable(directory):
        return directory
    elsewhere = _writable_on([mount], survey.mounts) if mount and mount.point == directory else None
    if elsewhere is None:
        raise IosatError(f"you may not write to {directory}; name a directory on that disk that you own")
    return elsewhere


def find_load_target(target: str, survey: Survey) -> LoadTarget:
    named = targets.named_devices(target, survey)
    if len(named) > 1:
        raise IosatError(f"{target} means {len(named)} devices ({', '.join(named[:4])}); name one of them")
    directory = isolation.call(
        lambda: _directory_on_device(named[0], survey) if named else _directory_at(target, survey),
        LOOK_TIMEOUT_S,
        f"looking for a writable directory on {target}",
    )
    mount = mount_of(directory, survey.mounts)
    tops = targets.devices_behind(mount, survey) if mount else []
    place = LoadTarget(directory, mount.filesystem if mount else "unknown", survey.roots)
    if not tops:
        return place
    facts = survey.facts
    below = dict.fromkeys(name for top in tops for name in stack.below(top, facts))
    return place._replace(
        device=named[0] if named else tops[0],
        stack=tuple(below),
        disks=tuple(facts[name] for name in below if name in facts and not facts[name].members),
        neighbours=tuple(sorted({name for top in tops for name in stack.sharing_disks(top, facts)})),
    )


def refuse_if_loaded(place: LoadTarget, remedy: str) -> None:
    """Others' I/O would spoil the measurement, and ours would hurt them."""
    meter = Meter(place.roots)
    time.sleep(QUIET_FOR_S if place.disks else 0)
    activities = meter.read()
    for name in place.stack:
        if activity := activities.get(name):
            if activity.in_flight and activity.was_in_flight and not activity.requests:
                raise IosatError(f"{name} is stalled; {remedy}")
            if (queue := waiting_depth(activity, meter.elapsed_s)) > QUIET_QUEUE:
                iops = units.count(activity.requests / meter.elapsed_s)
                raise IosatError(f"{name} is already under load ({iops} IOPS, queue {queue:.1f}); {remedy}")
