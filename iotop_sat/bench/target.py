"""Chooses the directory for a scratch file, and finds the devices that a benchmark there will load."""

from __future__ import annotations

import os
import stat
from typing import NamedTuple

from iotop_sat.base import timed_calls
from iotop_sat.base.errors import IosatError, OutOfResourcesError
from iotop_sat.collect import targets
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import MEMORY_FILESYSTEMS, Mount, mount_of
from iotop_sat.collect.topology import Topology
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.measure import stack
from iotop_sat.storage.folder import open_parent


class LoadTarget(NamedTuple):
    """A writable directory and the devices under it. `find_load_target` builds one for each benchmark plan."""

    directory: str
    filesystem: str
    roots: Roots
    # These are empty on a filesystem with no block device, such as ZFS.
    device: str | None = None
    stack: tuple[str, ...] = ()  # the device and every device below it
    disks: tuple[DeviceMetadata, ...] = ()  # the devices at the bottom of the stack
    neighbours: tuple[str, ...] = ()  # every device that shares those disks

    @property
    def rotational(self) -> bool | None:
        return all(disk.rotational for disk in self.disks) if self.disks else None


def _is_writable(directory: str) -> bool:
    return os.path.isdir(directory) and os.access(directory, os.W_OK | os.X_OK)


def _writable_on(candidates: list[Mount], mounts: list[Mount]) -> str | None:
    """Return a writable directory on one of the candidate mounts, or None. Prefer /var/tmp, /tmp, ~ and "."."""
    preferred = [os.path.realpath(folder) for folder in ("/var/tmp", "/tmp", os.path.expanduser("~"), ".")]
    for mount in candidates:
        for directory in (*preferred, mount.point, os.path.join(mount.point, "tmp")):
            if mount_of(directory, mounts) == mount and not mount.read_only and _is_writable(directory):
                return directory
    return None


def _directory_on_device(name: str, topology: Topology) -> str:
    points = topology.metadata[name].mounts
    mounts = [mount for point in points if (mount := mount_of(point, topology.mounts))]
    if not mounts:
        raise IosatError(f"{name} is not mounted, and iosat never writes to a raw device; mount it first")
    if all(mount.read_only for mount in mounts):
        raise IosatError(f"{name} is mounted read-only on {points[0]}; choose a writable filesystem")
    directory = _writable_on(mounts, topology.mounts)
    if directory is None:
        raise IosatError(f"you may not write to {points[0]} on {name}; name a directory there that you own")
    return directory


def _directory_at(wanted: str, topology: Topology) -> str:
    """Return the directory to use for a path that the user named, or raise IosatError.

    For a file, use the file's directory. For a mount point that is not writable, look for a writable directory on the
    same mount.
    """
    wanted = os.path.expanduser(wanted)
    try:
        mode = os.stat(wanted).st_mode
    except (OSError, ValueError):
        raise IosatError(f"no device or path matches {wanted}; name a mounted device or a directory") from None
    if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
        raise IosatError(f"{wanted} is not a disk, file or directory; name a directory on the disk to test")
    with open_parent(wanted):  # raises an error for another user's symbolic link
        path = os.path.realpath(wanted)
    if not (os.path.exists(path) and os.path.samefile(path, wanted)):
        raise IosatError(f"{wanted} is in another mount namespace; run iosat there, with nsenter")
    directory = path if stat.S_ISDIR(mode) else os.path.dirname(path)
    mount = mount_of(directory, topology.mounts)
    if mount and mount.filesystem in MEMORY_FILESYSTEMS:
        raise IosatError(f"{directory} is in memory ({mount.filesystem}); choose a directory on a disk")
    if mount and mount.read_only:
        raise IosatError(f"{directory} is on a read-only filesystem; choose a writable one")
    if _is_writable(directory):
        return directory
    elsewhere = _writable_on([mount], topology.mounts) if mount and mount.point == directory else None
    if elsewhere is None:
        raise IosatError(f"you may not write to {directory}; name a directory on that disk that you own")
    return elsewhere


LOOKUP_TIMEOUT_S = 3.0  # the lookup is a few stat calls, so only a stalled disk takes longer
_MAX_NAMES_LISTED = 4


def find_load_target(wanted: str, topology: Topology) -> LoadTarget:
    """Return the target for `wanted`, a device or path as the user typed it. Raise IosatError if it is unusable."""
    named = targets.named_devices(wanted, topology)
    if len(named) > 1:
        listed = ", ".join(named[:_MAX_NAMES_LISTED])
        raise IosatError(f"{wanted} matches {len(named)} devices ({listed}); name one of them")
    try:
        directory = timed_calls.call(
            lambda: _directory_on_device(named[0], topology) if named else _directory_at(wanted, topology),
            timeout_s=LOOKUP_TIMEOUT_S,
            what=f"looking for a writable directory on {wanted}",
            kill_when_done=True,
        )
    except OutOfResourcesError as error:
        raise OutOfResourcesError(f"the load cannot start: {error}") from None
    mount = mount_of(directory, topology.mounts)
    filesystem = mount.filesystem if mount else "unknown"
    top_devices = targets.devices_behind(mount, topology) if mount else []
    if not top_devices:
        return LoadTarget(directory, filesystem, topology.roots)
    metadata = topology.metadata
    below = dict.fromkeys(name for top in top_devices for name in stack.below(top, metadata))
    return LoadTarget(
        directory=directory,
        filesystem=filesystem,
        roots=topology.roots,
        device=named[0] if named else top_devices[0],
        stack=tuple(below),
        disks=tuple(metadata[name] for name in below if name in metadata and not metadata[name].members),
        neighbours=tuple(sorted({name for top in top_devices for name in stack.Stacks(metadata).sharing_disks(top)})),
    )
