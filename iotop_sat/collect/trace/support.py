"""Whether tracing can work here, found out without loading anything."""

from __future__ import annotations

import os

from iotop_sat.collect.files import Roots, read_text

_CAP_SYS_ADMIN, _CAP_PERFMON, _CAP_BPF = 1 << 21, 1 << 38, 1 << 39


def btf_path(roots: Roots) -> str:
    return f"{roots.sys}/kernel/btf/vmlinux"


def _capabilities() -> int:
    """Those that this process holds. Where /proc does not say, root is taken to hold enough."""
    _, _, after_label = (read_text("/proc/self/status") or "").partition("CapEff:")
    if words := after_label.split():
        return int(words[0], 16)
    return _CAP_SYS_ADMIN if os.geteuid() == 0 else 0


def obstacle(roots: Roots) -> str | None:
    """Why tracing cannot work, or None if it should."""
    held = _capabilities()
    if not (held & _CAP_SYS_ADMIN or (held & _CAP_PERFMON and held & _CAP_BPF)):
        return "tracing needs root, or CAP_BPF and CAP_PERFMON"
    if not os.path.exists(btf_path(roots)):
        return f"tracing needs a kernel with BTF, and {btf_path(roots)} is missing"
    return None
