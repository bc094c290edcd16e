"""Reads the health of the paths of a dm-multipath or native NVMe multipath device."""

from __future__ import annotations

from collections.abc import Collection

from iotop_sat.collect.disk_state import read_bad_state
from iotop_sat.collect.files import Roots
from iotop_sat.data.health import StackHealth
from iotop_sat.data.metadata import DeviceMetadata


def read_paths(device: DeviceMetadata, roots: Roots, failed: Collection[str] = ()) -> StackHealth | None:
    """Return the device's working and lost paths, or None if all its paths work.

    `failed` lists the paths that device-mapper has marked as failed, which only root can query.
    """
    lost = tuple(path for path in device.members if path in failed or read_bad_state(path, roots))
    working = tuple(path for path in device.members if path not in lost)
    if working and not lost:
        return None
    return StackHealth(
        type="multipath",
        device=device.name,
        members=working,
        lost=lost,
        is_degraded=bool(working),
        wanted=len(device.members),
        missing=len(lost),
        halt=None if working else "no-path",
    )
