"""Tell a user who is not root what iosat cannot see."""

from __future__ import annotations

from iotop_sat.data.metadata import Origin, RootOnlyData

_WORDS: dict[RootOnlyData, str] = {
    "kernel-log": "failed requests in the kernel's log",
    "volumes": "the state of thin pools, LVM RAID and btrfs scrubs",
    "waits": "what blocks other users' tasks (such as a frozen filesystem)",
}


def unseen_sentence(origin: Origin) -> str | None:
    return (
        f"Without root, iosat cannot see {', or '.join(map(_WORDS.__getitem__, origin.unseen))}."
        if origin.unseen
        else None
    )
