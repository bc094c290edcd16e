"""What this user may not see of the machine.

The capabilities that this process holds; see capabilities(7).
"""

from __future__ import annotations

import os

from iotop_sat.collect.collectors import kernel_log
from iotop_sat.collect.files import read_text
from iotop_sat.collect.topology import Topology
from iotop_sat.data.metadata import Unseen

CAP_IPC_LOCK, CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 14, 21, 38, 39


def holds(capability: int) -> bool:
    """Where /proc does not say, root is taken to hold them all."""
    words = (read_text("/proc/self/status") or "").partition("CapEff:")[2].split()
    return bool(int(words[0], 16) >> capability & 1) if words else os.geteuid() == 0


def unseen_in(topology: Topology) -> tuple[Unseen, ...]:
    found: list[Unseen] = [] if kernel_log.is_readable(topology.roots) else ["kernel-log"]
    if not holds(CAP_SYS_ADMIN):  # tasks' stacks and device-mapper both ask for it
        has_btrfs = any(each.mount.filesystem == "btrfs" for each in topology.filesystems)
        has_volumes = has_btrfs or any(name.startswith("dm-") for name in topology.metadata)
        found += ["volumes", "waits"] if has_volumes else ["waits"]
    return tuple(found)
