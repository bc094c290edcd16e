"""Resolves a target from the command line to devices. A target is a device name, a /dev node, a glob or a path."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.base import timed_calls
from iotop_sat.base.errors import IosatError, NoSuchTargetError
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, device_behind, lost_device_of, mount_of, read_mounts, upperdir_of
from iotop_sat.collect.sysfs import is_unplugged
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.zpool import pool_of
from iotop_sat.data.targets import Targets, matches_device

PATH_TIMEOUT_S = 1.0


class UnknownPoolError(IosatError):
    """A path is on a ZFS pool whose disks are unknown."""


def is_glob(target: str) -> bool:
    return re.search(r"[*?[]", target) is not None


class _ResolvedPath(NamedTuple):
    path: str  # without symlinks
    caveat: str | None = None  # why `path` may not be where the target really leads


def _resolve_path(target: str) -> _ResolvedPath | None:
    """Resolve the symlinks in `target`, or return None if there is no such path. This can block on a hung disk."""
    try:
        is_same = os.path.samestat(os.stat(target), os.stat(os.path.realpath(target)))
    except PermissionError:
        return _ResolvedPath(os.path.realpath(target), "is inside a directory that you may not enter")
    except (OSError, ValueError):
        return None
    return _ResolvedPath(os.path.realpath(target), None if is_same else "leads into another mount namespace")


def _resolve_path_in_child(target: str) -> _ResolvedPath | None:
    """Resolve `target` in a child process, or return None if there is no such path."""
    try:
        return timed_calls.call(lambda: _resolve_path(target), PATH_TIMEOUT_S, target, kill_when_done=True)
    except IosatError:  # the disk is probably stalled and needs monitoring, so use the path unresolved
        return _ResolvedPath(os.path.abspath(target))


def _real_path(target: str, topology: Topology) -> str | None:
    points = {mount.point for mount in topology.mounts}
    found = _ResolvedPath(target) if target in points else _resolve_path_in_child(target)
    if found and found.caveat and os.path.abspath(target) not in points:
        raise IosatError(f"{target} {found.caveat}, so its disk is unknown; name its mount point or its device")
    return found.path if found else None


def _host_mounts(topology: Topology) -> list[Mount]:
    """Return the host's mounts if IOSAT_PROC points to a host whose mounts differ from ours, or else an empty list."""
    mounts = [] if topology.roots.proc == Roots().proc else read_mounts(topology.roots, process=1)
    return [] if {mount.id for mount in mounts} == {mount.id for mount in topology.mounts} else mounts


def _upperdir_mount(overlay: Mount, topology: Topology) -> Mount | None:
    """Return the mount that contains an overlay's upper directory.

    The upperdir path is as seen by whoever mounted the overlay. For a container's root filesystem, that is the host.
    """
    upper = upperdir_of(overlay)
    if upper is None:
        return None
    if topology.mounts != read_mounts(Roots()) and topology.roots != Roots():
        # The mounts are from another namespace, so resolving the path in ours would mean nothing.
        return mount_of(upper, topology.mounts)
    # Ignore `caveat`: only root may enter a container engine's directory, and its paths contain no symlinks.
    if resolved := _resolve_path_in_child(upper):
        return mount_of(resolved.path, topology.mounts)
    return mount_of(upper, _host_mounts(topology))


def devices_behind(mount: Mount, topology: Topology) -> list[str]:
    """Return the mount's devices. For an overlay, return those of its upper directory, if that can be found."""
    holder = _upperdir_mount(mount, topology) if mount.filesystem == "overlay" else mount
    return topology.devices_of(holder) if holder else []


def _devices_on_host(target: str, own_mount: Mount | None, topology: Topology) -> list[str]:
    """Return the devices that the path `target` is on as seen from the host.

    If the path is on one of the container's own volumes, the host's root filesystem does not count as a match.
    """
    mount = mount_of(os.path.normpath(target), _host_mounts(topology)) if target.startswith("/") else None
    if mount is None or (mount.point == "/" and not (own_mount and own_mount.point == "/")):
        return []
    return topology.devices_of(mount)


def named_devices(target: str, topology: Topology) -> list[str]:
    """Return the devices that `target` names directly, as opposed to naming a path on one of them."""
    names = [name for name, metadata in topology.metadata.items() if matches_device(target, metadata)]
    if not names and target.startswith("/dev/"):
        node = device_behind(target, topology.metadata, topology.roots)
        return [node] if node else []
    return names


def resolve(target: str, topology: Topology) -> list[str]:
    if names := named_devices(target, topology):
        return names
    path = _real_path(target, topology)
    mount = mount_of(path, topology.mounts) if path else None
    names, host_devices = devices_behind(mount, topology) if mount else [], _devices_on_host(target, mount, topology)
    if names and host_devices and names != host_devices:
        raise IosatError(
            f"{target} is on {names[0]} here, but on {host_devices[0]} on the host; name the device that you mean"
        )
    if host_devices:
        return host_devices
    if path is None:
        raise NoSuchTargetError(f"no device or path matches {target}; `iosat --plain --all 1 1` lists the devices")
    if (
        not names
        and mount
        and (lost := lost_device_of(mount, topology.numbers))
        and is_unplugged(mount, topology.roots)
    ):
        return [lost]
    if not names and mount and pool_of(mount) in topology.pools:
        raise UnknownPoolError(f"{target} is on ZFS, and `zpool status` does not list its disks; name a disk instead")
    if not names:
        filesystem = mount.filesystem if mount else "a filesystem"
        raise IosatError(f"{target} is on {filesystem}, which has no block device here; name a disk instead")
    return names


def resolve_one(target: str, topology: Topology) -> str:
    names = resolve(target, topology)
    if len(names) > 1:
        raise IosatError(f"{target} means {len(names)} devices ({', '.join(names[:4])}); name one of them")
    return names[0]


def _zfs_mounts_of(target: str, topology: Topology) -> list[str]:
    """Return the mount points of the ZFS dataset that the target is on and of its pool, or an empty list."""
    path = _real_path(target, topology) if topology.pools and not named_devices(target, topology) else None
    mount = mount_of(path, topology.mounts) if path else None
    pool = pool_of(mount) if mount else None
    return [mount.point, topology.pool_mount(pool) or mount.point] if mount and pool else []


def resolve_all(targets: Sequence[str], topology: Topology) -> Targets | None:
    if not targets:
        return None
    names: set[str] = set()
    for target in targets:
        with contextlib.suppress(UnknownPoolError):  # the pool's own state can still be watched
            names.update(resolve(target, topology))
    topology.ensure_driver_info(names)
    mounts = {point for target in targets for point in _zfs_mounts_of(target, topology)}
    return Targets(tuple(sorted(names)), tuple(filter(is_glob, targets)), tuple(sorted(mounts)))
