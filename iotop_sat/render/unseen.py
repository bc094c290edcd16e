"""Tell the user what iosat cannot see."""

from __future__ import annotations

from iotop_sat.data.metadata import DataSource, Origin

# Without these, a problem can be missed altogether.
_FAULTS: dict[DataSource, str] = {
    "kernel-log": "failed requests in the kernel's log",
    "volumes": "the state of thin pools, LVM RAID and btrfs scrubs",
    "waits": "what blocks other users' tasks (such as a frozen filesystem)",
    "drive-health": "what the drives report",
    "zfs": "which disks a ZFS pool uses",
}
_DETAILS: dict[DataSource, str] = {
    "tracing": "single requests",
    "fsync": "fsync times on every filesystem",
    "pressure": "I/O pressure",
    "history": "what happened before it started",
}


def lacks_root(origin: Origin) -> bool:
    return "waits" in origin.unseen


def unseen_sentence(origin: Origin, with_details: bool = False) -> str | None:
    words = _FAULTS | _DETAILS if with_details else _FAULTS
    unseen = ", or ".join(phrase for source, phrase in words.items() if source in origin.unseen)
    if not unseen:
        return None
    if lacks_root(origin) and not with_details:
        return f"Without root, iosat cannot see {unseen}."
    return f"iosat cannot see {unseen}. `iosat doctor` says why."
