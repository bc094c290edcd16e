"""From what the user typed to devices: a name, a node, a glob, or a path on a mounted filesystem."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.base import timed_calls
from iotop_sat.base.errors import IosatError, NoSuchTargetError
from iotop_sat.collect.files import Roots
from iotop_sat.collect.mounts import Mount, device_behind, devices_of, lost_device_of, mount_of, read_mounts, unescaped
from iotop_sat.collect.sysfs import is_unplugged
from iotop_sat.collect.topology import Topology
from iotop_sat.data.targets import Targets, is_called

PATH_TIMEOUT_S = 1.0


def is_glob(target: str) -> bool:
    return re.search(r"[*?[]", target) is not None


class _Found(NamedTuple):
    path: str  # without symlinks
    doubt: str | None = None  # why it may lead elsewhere


def _find(target: str) -> _Found | None:
    try:
        is_same = os.path.samestat(os.stat(target), os.stat(os.path.realpath(target)))
    except PermissionError:
        return _Found(os.path.realpath(target), "is behind a folder that you may not enter")
    except (OSError, ValueError):
        return None
    return _Found(os.path.realpath(target), None if is_same else "leads into another mount namespace")


def _found(target: str) -> _Found | None:
    """None if there is no such path."""
    try:
        return timed_calls.call(lambda: _find(target), PATH_TIMEOUT_S, target, only_looks=True)
    except IosatError:  # its disk is stalled, which is when it most needs watching
        return _Found(os.path.abspath(target))


def _real_path(target: str, topology: Topology) -> str | None:
    points = {mount.point for mount in topology.mounts}
    found = _Found(target) if target in points else _found(target)
    if found and found.doubt and os.path.abspath(target) not in points:
        raise IosatError(f"{target} {found.doubt}, so its disk is unknown; name its mount point or its device")
    return found.path if found else None


def _host_mounts(topology: Topology) -> list[Mount]:
    """Empty unless IOSAT_PROC shows a host whose mounts are not ours."""
    mounts = [] if topology.roots.proc == Roots().proc else read_mounts(topology.roots, process=1)
    return [] if {mount.id for mount in mounts} == {mount.id for mount in topology.mounts} else mounts


def _holder_of_upper(overlay: Mount, topology: Topology) -> Mount | None:
    """Its path is as whoever mounted it saw it, which for a container's root is the host."""
    found = re.search(r"(?:^|,)upperdir=(/[^,]*)", overlay.options)
    if found is None:
        return None
    upper = unescaped(found[1])
    if topology.mounts != read_mounts(Roots()) and topology.roots != Roots():  # another's mounts: our files say nothing
        return mount_of(upper, topology.mounts)
    if place := _found(upper):  # only root may enter a container engine's folder, and its paths have no links
        return mount_of(place.path, topology.mounts)
    return mount_of(upper, _host_mounts(topology))


def devices_behind(mount: Mount, topology: Topology) -> list[str]:
    """An overlay writes to its upper directory, if that can be found."""
    holder = _holder_of_upper(mount, topology) if mount.filesystem == "overlay" else mount
    return devices_of(holder, topology.numbers, topology.roots) if holder else []


def _on_the_host(target: str, own: Mount | None, topology: Topology) -> list[str]:
    """The devices that a path means on the host. A container's own volume is not looked for on the host's root."""
    mount = mount_of(os.path.normpath(target), _host_mounts(topology)) if target.startswith("/") else None
    if mount is None or (mount.point == "/" and not (own and own.point == "/")):
        return []
    return devices_of(mount, topology.numbers, topology.roots)


def named_devices(target: str, topology: Topology) -> list[str]:
    """The devices that a target names outright, and not as a path on one of them."""
    names = [name for name, metadata in topology.metadata.items() if is_called(target, metadata)]
    if not names and target.startswith("/dev/"):
        node = device_behind(target, topology.metadata, topology.roots)
        return [node] if node else []
    return names


def resolve(target: str, topology: Topology) -> list[str]:
    if names := named_devices(target, topology):
        return names
    path = _real_path(target, topology)
    mount = mount_of(path, topology.mounts) if path else None
    names, hosts = devices_behind(mount, topology) if mount else [], _on_the_host(target, mount, topology)
    if names and hosts and names != hosts:
        raise IosatError(
            f"{target} is on {names[0]} here, but on {hosts[0]} on the host; name the device that you mean"
        )
    if hosts:
        return hosts
    if path is None:
        raise NoSuchTargetError(f"no device or path matches {target}; `iosat --plain --all 1 1` lists the devices")
    if (
        not names
        and mount
        and (lost := lost_device_of(mount, topology.numbers))
        and is_unplugged(mount, topology.roots)
    ):
        return [lost]
    if not names:
        filesystem = mount.filesystem if mount else "a filesystem"
        raise IosatError(f"{target} is on {filesystem}, which has no block device here; name a disk instead")
    return names


def resolve_one(target: str, topology: Topology) -> str:
    names = resolve(target, topology)
    if len(names) > 1:
        raise IosatError(f"{target} means {len(names)} devices ({', '.join(names[:4])}); name one of them")
    return names[0]


def resolve_all(targets: Sequence[str], topology: Topology) -> Targets | None:
    if not targets:
        return None
    names = {name for target in targets for name in resolve(target, topology)}
    topology.insist_on(names)
    return Targets(tuple(sorted(names)), tuple(filter(is_glob, targets)))
