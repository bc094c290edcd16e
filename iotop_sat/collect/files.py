"""Reading the kernel's pseudo-files."""

from __future__ import annotations

import os
from typing import NamedTuple


class Roots(NamedTuple):
    proc: str = "/proc"
    sys: str = "/sys"

    @classmethod
    def from_environment(cls) -> Roots:
        """A container can watch its host through the host's /proc and /sys, mounted elsewhere."""
        return cls(os.environ.get("IOSAT_PROC") or "/proc", os.environ.get("IOSAT_SYS") or "/sys")

    @property
    def dev(self) -> str:
        """It is beside /proc, wherever that is."""
        return os.path.join(os.path.dirname(self.proc.rstrip("/")), "dev")

    def block(self, name: str) -> str:
        """A device's sysfs folder. `cciss/c0d0` is spelled `cciss!c0d0` there."""
        return f"{self.sys}/class/block/{name.replace('/', '!')}"


def read_open(descriptor: int) -> str:
    """Pseudo-files misreport their size, and the names in them need not be valid text."""
    chunks = []
    while chunk := os.read(descriptor, 1 << 16):
        chunks.append(chunk)
    return os.fsdecode(b"".join(chunks))


def read_whole(path: str) -> str:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return read_open(descriptor)
    finally:
        os.close(descriptor)


def read_text(path: str) -> str | None:
    """The stripped content, or None if it is empty, missing or forbidden."""
    try:
        return read_whole(path).strip() or None
    except OSError:
        return None


def read_int(path: str) -> int | None:
    text = read_text(path)
    return int(text) if text and text.isdecimal() else None


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
