"""Checks this process's capabilities (see capabilities(7)), and which data is unavailable without them."""

from __future__ import annotations

import os

from iotop_sat.collect.collectors import kernel_log
from iotop_sat.collect.files import read_text
from iotop_sat.collect.topology import Topology
from iotop_sat.data.metadata import RootOnlyData

CAP_IPC_LOCK, CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 14, 21, 38, 39


def has_capability(capability: int) -> bool:
    """Return whether this process has the capability. If /proc does not show that, assume that only root has it."""
    words = (read_text("/proc/self/status") or "").partition("CapEff:")[2].split()
    return bool(int(words[0], 16) >> capability & 1) if words else os.geteuid() == 0


def unreadable_data(topology: Topology) -> tuple[RootOnlyData, ...]:
    """Return the kinds of data that this process lacks the privileges to read on this host."""
    found: list[RootOnlyData] = [] if kernel_log.is_readable(topology.roots) else ["kernel-log"]
    if not has_capability(CAP_SYS_ADMIN):  # needed for tasks' kernel stacks and for device-mapper status
        has_btrfs = any(each.mount.filesystem == "btrfs" for each in topology.filesystems)
        has_volumes = has_btrfs or any(name.startswith("dm-") for name in topology.metadata)
        found += ["volumes", "waits"] if has_volumes else ["waits"]
    return tuple(found)
