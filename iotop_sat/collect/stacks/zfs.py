"""Reads the health of a ZFS pool from its `state` kstat, the only kstat that takes no lock."""

from __future__ import annotations

from iotop_sat.collect.files import Roots, read_text
from iotop_sat.collect.mounts import Mount
from iotop_sat.data.health import StackHealth


def pool_of(mount: Mount) -> str:
    return mount.source.partition("/")[0]


def read_pool(mount: Mount, roots: Roots) -> StackHealth | None:
    health = StackHealth("zfs", mount=mount.point, pool=pool_of(mount))
    state = read_text(f"{roots.proc}/spl/kstat/zfs/{pool_of(mount)}/state")
    return {
        "DEGRADED": health._replace(is_degraded=True),
        "SUSPENDED": health._replace(halt="suspended"),
        "FAULTED": health._replace(is_broken=True),
        "UNAVAIL": health._replace(is_broken=True),
    }.get(state or "")
