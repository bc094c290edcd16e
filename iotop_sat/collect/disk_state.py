"""What a SCSI or NVMe driver says of its disk."""

from __future__ import annotations

from iotop_sat.collect.files import Roots, read_text

# SCSI's, then NVMe's. A disk that is "quiesce" may only be saving power.
_OUT_OF_ORDER = ("offline", "transport-offline", "blocked", "resetting", "connecting", "dead", "deleting")


def bad_state_of(name: str, roots: Roots) -> str | None:
    state = (read_text(f"{roots.block(name)}/device/state") or "").partition(" ")[0]
    return state if state in _OUT_OF_ORDER else None


def read_counter(name: str, counter: str, roots: Roots) -> int:
    """SCSI's are hexadecimal. One that the kernel lacks never grows."""
    return int(read_text(f"{roots.block(name)}/device/{counter}") or "0", 16)
