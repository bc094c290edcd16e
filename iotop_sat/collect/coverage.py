"""Checks which sources of data can be read on this host by this user, and says how to get the rest."""

from __future__ import annotations

import os
from typing import NamedTuple

from iotop_sat.collect.collectors import kernel_log
from iotop_sat.collect.pressure import read_system
from iotop_sat.collect.privileges import CAP_DAC_READ_SEARCH, CAP_SYS_ADMIN, has_capability
from iotop_sat.collect.topology import Topology
from iotop_sat.collect.trace.support import why_cannot_trace
from iotop_sat.data.metadata import DataSource

NEEDS_ROOT = "it needs root, and in a container, CAP_SYS_ADMIN too"


class Check(NamedTuple):
    source: DataSource
    is_available: bool | None  # None if this host has nothing that the source would cover
    detail: str  # what the source gives or, if it is not available, why not and how to get it
    subject: str | None = None  # a filesystem type, a drive or a pool, if each is checked separately


def _check(source: DataSource, gives: str, why_not: str | None) -> Check:
    return Check(source, why_not is None, why_not or gives)


def _is_root() -> bool:
    """Return whether this process may open root's files and use them. Root in a container usually may not."""
    return has_capability(CAP_SYS_ADMIN) and (os.geteuid() == 0 or has_capability(CAP_DAC_READ_SEARCH))


def _kernel_log(topology: Topology) -> Check:
    path = f"{topology.roots.dev}/kmsg"
    remedy = "it needs root, or CAP_SYSLOG" if os.path.exists(path) else f"{path} is missing; pass it to the container"
    why_not = None if kernel_log.is_readable(topology.roots) else remedy
    return _check("kernel-log", "failed requests, timeouts and filesystem corruption", why_not)


def _volumes(topology: Topology) -> Check:
    has_device_mapper = any(name.startswith("dm-") for name in topology.metadata)
    if not (has_device_mapper or any(each.mount.filesystem == "btrfs" for each in topology.filesystems)):
        return Check("volumes", None, "there is no device-mapper volume or btrfs filesystem")
    control, why_not = f"{topology.roots.dev}/mapper/control", None
    if not _is_root():
        why_not = NEEDS_ROOT
    elif has_device_mapper and not os.access(control, os.R_OK):
        why_not = f"{control} cannot be read; pass it to the container"
    return _check("volumes", "the state of thin pools, LVM RAID, caches and btrfs scrubs", why_not)


def _pressure(topology: Topology) -> Check:
    is_missing = read_system(topology.roots).pressure_us is None
    why_not = "it needs Linux 4.20, and on some distributions the boot option psi=1" if is_missing else None
    return _check("pressure", "how much of the time programs wait for I/O", why_not)


def why_drives_are_not_asked(is_enabled: bool) -> str | None:
    if not is_enabled:
        return "--no-drive-health was given"
    return None if _is_root() else NEEDS_ROOT


def quick_checks(topology: Topology) -> list[Check]:
    """Return the checks that cannot block and load nothing into the kernel."""
    return [
        _check("tracing", "each request's latency and process", why_cannot_trace(topology.roots)),
        _kernel_log(topology),
        _check("waits", "what each blocked task waits for", None if _is_root() else NEEDS_ROOT),
        _pressure(topology),
        _volumes(topology),
    ]
