"""Names for what a task waits for. Most keys come from `collect/wait_sites`. The names are published in JSON."""

from __future__ import annotations

_WORDS = {
    "swap": "swap-in",
    "frozen": "a frozen filesystem",
    "discard": "its discards",
    "cost": "its cgroup's io.cost or io.latency",
    "dirty": "dirty throttling",
    "memory": "free memory",
    "request": "a free request",
    "queue-limit": "the kernel's write limit",
    "raid": "the RAID array",
    "journal": "journal commit",
    "zfs": "the ZFS pool",
    "nfs": "the NFS server",
    "fuse": "the FUSE server",
    "flush": "cache flush",
    "writeback": "writeback",
    "page-read": "page read",
    "metadata": "filesystem metadata",
    "direct": "direct I/O",
    "lock": "a file's lock",
    "page": "page read or writeback",
    "device": "its requests",
    "file": "a filesystem",
    "sync": "fsync",
    "read": "reads",
}


def waits_for(site: str | None) -> str | None:
    return _WORDS.get(site or "")
