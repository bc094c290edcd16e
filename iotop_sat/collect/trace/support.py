"""Checks whether tracing can work on this host, without loading anything into the kernel."""

from __future__ import annotations

import os

from iotop_sat.collect.files import Roots
from iotop_sat.collect.privileges import CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN, has_capability


def btf_path(roots: Roots) -> str:
    return f"{roots.sys}/kernel/btf/vmlinux"


def why_cannot_trace(roots: Roots) -> str | None:
    """Return the reason why tracing cannot work, or None if it should work."""
    if not (has_capability(CAP_SYS_ADMIN) or (has_capability(CAP_PERFMON) and has_capability(CAP_BPF))):
        return "tracing needs root, or CAP_BPF and CAP_PERFMON"
    if not os.path.exists(btf_path(roots)):
        return f"tracing needs a kernel with BTF, and {btf_path(roots)} is missing"
    return None
