"""Reads the state and the error counters that a SCSI or NVMe driver reports for a disk."""

from __future__ import annotations

from iotop_sat.collect.files import Roots, read_text

# SCSI states, then NVMe states. "quiesce" is left out because such a disk may only be saving power.
_BAD_STATES = ("offline", "transport-offline", "blocked", "resetting", "connecting", "dead", "deleting")


def read_bad_state(name: str, roots: Roots) -> str | None:
    """Return the driver's state, such as "offline", if the disk cannot serve I/O in that state. Otherwise None."""
    state = (read_text(f"{roots.block(name)}/device/state") or "").partition(" ")[0]
    return state if state in _BAD_STATES else None


def read_counter(name: str, counter: str, roots: Roots) -> int:
    """Return a SCSI counter, which sysfs prints in hexadecimal, or 0 if this kernel does not have the counter."""
    return int(read_text(f"{roots.block(name)}/device/{counter}") or "0", 16)
