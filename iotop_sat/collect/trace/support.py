"""Checks whether tracing can work on this host, without loading anything into the kernel."""

from __future__ import annotations

import errno
import os
import re

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.privileges import CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN, has_capability

_OLDEST_KERNEL = (5, 6)  # some older enterprise kernels have what is needed too, so they are tried


def btf_path(roots: Roots) -> str:
    return f"{roots.sys}/kernel/btf/vmlinux"


def why_cannot_trace(roots: Roots) -> str | None:
    """Return the reason why tracing cannot work, or None if it should work."""
    if not (has_capability(CAP_SYS_ADMIN) or (has_capability(CAP_PERFMON) and has_capability(CAP_BPF))):
        return "tracing needs root, or CAP_BPF and CAP_PERFMON"
    if not os.path.exists(btf_path(roots)):
        return f"tracing needs a kernel with BTF, and {btf_path(roots)} is missing"
    if "[confidentiality]" in (read_text(f"{roots.sys}/kernel/security/lockdown") or ""):
        return "kernel lockdown in confidentiality mode forbids tracing; boot with lockdown=integrity"
    return None


def explain_refusal(error: OSError, release: str | None = None) -> str:
    """Return the likely reason why the kernel refused a BPF command.

    >>> explain_refusal(OSError(22, "Invalid argument"), "5.4.0-150-generic")
    'tracing needs Linux 5.6 or later, and this is 5.4.0-150-generic'
    """
    release = release or os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < _OLDEST_KERNEL:
        return f"tracing needs Linux 5.6 or later, and this is {release}"
    refusal = f"the kernel refused to trace: {error.strerror}"
    if error.errno in (errno.EPERM, errno.EACCES, errno.ENOSYS):
        return f"{refusal}; a container, a seccomp filter or SELinux may forbid BPF, so run iosat on the host"
    return f'{refusal}; kernel lockdown can cause that, so look for "Lockdown" in `dmesg`'
