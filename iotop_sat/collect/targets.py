"""From what the user typed to devices: a name, a node, a glob, or a path on a mounted filesystem."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from iotop_sat.base import isolation
from iotop_sat.base.errors import IosatError
from iotop_sat.collect.mounts import Mount, device_behind, devices_of, lost_device_of, mount_of
from iotop_sat.collect.survey import Survey
from iotop_sat.collect.sysfs import is_unplugged
from iotop_sat.data.targets import Targets, is_called

PATH_TIMEOUT_S = 1.0


def is_glob(target: str) -> bool:
    return re.search(r"[*?[]", target) is not None


def real_path(target: str) -> str | None:
    """The path without symlinks, or None if there is no such path."""
    try:
        return isolation.call(
            lambda: os.path.realpath(target) if os.path.exists(target) else None,
            PATH_TIMEOUT_S,
            target,
            only_looks=True,
        )
    except IosatError:  # its disk is stalled, which is when it most needs watching
        return os.path.abspath(target)


def devices_behind(mount: Mount, survey: Survey) -> list[str]:
    """An overlay writes to its upper directory, if that can be seen from here."""
    upper = re.search(r"(?:^|,)upperdir=([^,]+)", mount.options) if mount.filesystem == "overlay" else None
    holder = (mount_of(upper[1], survey.mounts) if upper else None) or mount
    return devices_of(holder, survey.numbers, survey.roots)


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
    is_mount_point = any(mount.point == target for mount in survey.mounts)
    path = target if is_mount_point else real_path(target)
    if path is None:
        raise IosatError(f"no device or path matches {target}; `iosat --plain --all 1 1` lists the devices")
    mount = mount_of(path, survey.mounts)
    names = devices_behind(mount, survey) if mount else []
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
    return Targets(tuple(sorted(names)), tuple(filter(is_glob, targets)))
