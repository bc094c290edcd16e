"""Checks whether tracing can work on this host, without loading anything into the kernel."""

from __future__ import annotations

import os

from iotop_sat.collect.files import Roots
from iotop_sat.collect.privileges import CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN, holds


def btf_path(roots: Roots) -> str:
    return f"{roots.sys}/kernel/btf/vmlinux"


def obstacle(roots: Roots) -> str | None:
    """Return the reason why tracing cannot work, or None if it should work."""
    if not (holds(CAP_SYS_ADMIN) or (holds(CAP_PERFMON) and holds(CAP_BPF))):
        return "tracing needs root, or CAP_BPF and CAP_PERFMON"
    if not os.path.exists(btf_path(roots)):
        return f"tracing needs a kernel with BTF, and {btf_path(roots)} is missing"
    return None
