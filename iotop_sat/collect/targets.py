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
from iotop_sat.collect.survey import Survey
from iotop_sat.collect.sysfs import is_unplugged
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


def _real_path(target: str, survey: Survey) -> str | None:
    points = {mount.point for mount in survey.mounts}
    found = _Found(target) if target in points else _found(target)
    if found and found.doubt and os.path.abspath(target) not in points:
        raise IosatError(f"{target} {found.doubt}, so its disk is unknown; name its mount point or its device")
    return found.path if found else None


def _host_mounts(survey: Survey) -> list[Mount]:
    """Empty unless IOSAT_PROC shows a host whose mounts are not ours."""
    mounts = [] if survey.roots.proc == Roots().proc else read_mounts(survey.roots, process=1)
    return [] if {mount.id for mount in mounts} == {mount.id for mount in survey.mounts} else mounts


def _holder_of_upper(overlay: Mount, survey: Survey) -> Mount | None:
    """Its path is as whoever mounted it saw it, which for a container's root is the host."""
    found = re.search(r"(?:^|,)upperdir=(/[^,]*)", overlay.options)
    if found is None:
        return None
    upper = unescaped(found[1])
    if survey.mounts != read_mounts(Roots()) and survey.roots != Roots():  # another's mounts: our files say nothing
        return mount_of(upper, survey.mounts)
    if place := _found(upper):  # only root may enter a container engine's folder, and its paths have no links
        return mount_of(place.path, survey.mounts)
    return mount_of(upper, _host_mounts(survey))


def devices_behind(mount: Mount, survey: Survey) -> list[str]:
    """An overlay writes to its upper directory, if that can be found."""
    holder = _holder_of_upper(mount, survey) if mount.filesystem == "overlay" else mount
    return devices_of(holder, survey.numbers, survey.roots) if holder else []


def _on_the_host(target: str, own: Mount | None, survey: Survey) -> list[str]:
    """The devices that a path means on the host. A container's own volume is not looked for on the host's root."""
    mount = mount_of(os.path.normpath(target), _host_mounts(survey)) if target.startswith("/") else None
    if mount is None or (mount.point == "/" and not (own and own.point == "/")):
        return []
    return devices_of(mount, survey.numbers, survey.roots)


def named_devices(target: str, survey: Survey) -> list[str]:
    """The devices that a target names outright, and not as a path on one of them."""
    names = [name for name, facts in survey.facts.items() if is_called(target, facts)]
    if not names and target.startswith("/dev/"):
        node = device_behind(target, survey.facts, survey.roots)
        return [node] if node else []
    return names


def resolve(target: str, survey: Survey) -> list[str]:
    if names := named_devices(target, survey):
        return names
    path = _real_path(target, survey)
    mount = mount_of(path, survey.mounts) if path else None
    names, hosts = devices_behind(mount, survey) if mount else [], _on_the_host(target, mount, survey)
    if names and hosts and names != hosts:
        raise IosatError(
            f"{target} is on {names[0]} here, but on {hosts[0]} on the host; name the device that you mean"
        )
    if hosts:
        return hosts
    if path is None:
        raise NoSuchTargetError(f"no device or path matches {target}; `iosat --plain --all 1 1` lists the devices")
    if not names and mount and (lost := lost_device_of(mount, survey.numbers)) and is_unplugged(mount, survey.roots):
        return [lost]
    if not names:
        filesystem = mount.filesystem if mount else "a filesystem"
        raise IosatError(f"{target} is on {filesystem}, which has no block device here; name a disk instead")
    return names


def resolve_one(target: str, survey: Survey) -> str:
    names = resolve(target, survey)
    if len(names) > 1:
        raise IosatError(f"{target} means {len(names)} devices ({', '.join(names[:4])}); name one of them")
    return names[0]


def resolve_all(targets: Sequence[str], survey: Survey) -> Targets | None:
    if not targets:
        return None
    names = {name for target in targets for name in resolve(target, survey)}
    survey.insist_on(names)
    return Targets(tuple(sorted(names)), tuple(filter(is_glob, targets)))
