"""Checks this process's capabilities (see capabilities(7))."""

from __future__ import annotations

import os

from iotop_sat.collect.files import read_text

CAP_DAC_READ_SEARCH, CAP_IPC_LOCK, CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 2, 14, 21, 38, 39


def has_capability(capability: int) -> bool:
    """Return whether this process has the capability. If /proc does not show that, assume that only root has it."""
    words = (read_text("/proc/self/status") or "").partition("CapEff:")[2].split()
    return bool(int(words[0], 16) >> capability & 1) if words else os.geteuid() == 0
