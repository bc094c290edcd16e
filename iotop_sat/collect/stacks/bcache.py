"""Reads whether bcache has disabled a device, which it does after too many I/O errors."""

from __future__ import annotations

from iotop_sat.collect.files import Roots, read_int
from iotop_sat.data.health import StackHealth


def read_bcache(name: str, roots: Roots) -> StackHealth | None:
    return StackHealth("bcache", name, is_broken=True) if read_int(f"{roots.block(name)}/bcache/io_disable") else None
