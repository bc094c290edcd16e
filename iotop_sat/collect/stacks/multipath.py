"""Reads the health of the paths of a dm-multipath or native NVMe multipath device."""

from __future__ import annotations

import os
from collections.abc import Collection

from iotop_sat.collect.disk_state import read_bad_state
from iotop_sat.collect.files import Roots, read_text
from iotop_sat.data.health import StackHealth
from iotop_sat.data.metadata import DeviceMetadata

_STANDBY_STATES = ("inaccessible", "change")  # states of NVMe's Asymmetric Namespace Access (ANA)


def _is_down(path: str, roots: Roots) -> bool:
    return not os.path.isdir(roots.block(path)) or read_bad_state(path, roots) is not None


def read_paths(device: DeviceMetadata, roots: Roots, failed: Collection[str] = ()) -> StackHealth | None:
    """Return the device's working and lost paths, or None if all its paths work.

    `failed` lists the paths that device-mapper has marked as failed, which only root can query.

    An NVMe path that the array has made inaccessible does not work, but is not lost either: an array with a standby
    controller keeps half of its paths in that state.
    """
    ana_states = {path: read_text(f"{roots.block(path)}/ana_state") for path in device.members}
    lost = tuple(
        path
        for path in device.members
        if path in failed or ana_states[path] == "persistent-loss" or _is_down(path, roots)
    )
    working = tuple(each for each in device.members if each not in lost and ana_states[each] not in _STANDBY_STATES)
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
