"""Helpers for reading files in /proc and /sys."""

from __future__ import annotations

import os
from typing import NamedTuple


class Roots(NamedTuple):
    """Where the proc and sysfs filesystems are mounted."""

    proc: str = "/proc"
    sys: str = "/sys"

    @classmethod
    def from_environment(cls) -> Roots:
        """Use IOSAT_PROC and IOSAT_SYS if set. They let a container monitor its host's /proc and /sys."""
        return cls(os.environ.get("IOSAT_PROC") or "/proc", os.environ.get("IOSAT_SYS") or "/sys")

    @property
    def host(self) -> str:
        """Return the prefix of the host's other paths: "/host" for /host/proc, and "" for /proc."""
        return os.path.dirname(os.path.abspath(self.proc)).rstrip("/")

    @property
    def dev(self) -> str:
        return f"{self.host}/dev"

    def node(self, name: str) -> str:
        return f"{self.dev}/{name}"

    def block(self, name: str) -> str:
        """Return a device's sysfs directory. A name such as `cciss/c0d0` is spelled `cciss!c0d0` there."""
        return f"{self.sys}/class/block/{name.replace('/', '!')}"


def read_descriptor(descriptor: int) -> str:
    """Read a descriptor to its end. Pseudo-files misreport their size, and may contain names that are not UTF-8."""
    chunks = []
    while chunk := os.read(descriptor, 1 << 16):
        chunks.append(chunk)
    return os.fsdecode(b"".join(chunks))


def read_whole(path: str) -> str:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return read_descriptor(descriptor)
    finally:
        os.close(descriptor)


def read_text(path: str) -> str | None:
    """Return the file's stripped content, or None if the file is empty, missing or unreadable."""
    try:
        return read_whole(path).strip() or None
    except OSError:
        return None


def read_int(path: str) -> int | None:
    text = read_text(path)
    return int(text) if text and text.isdecimal() else None


def list_directory(directory: str) -> list[str]:
    """Return the directory's entries in sorted order, or an empty list if it cannot be read."""
    try:
        return sorted(os.listdir(directory))
    except OSError:
        return []
