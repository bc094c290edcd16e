"""Reads the means that this host has for limiting a cgroup's I/O, so that a suggested command is one that works."""

from __future__ import annotations

import os
from collections.abc import Iterable

from iotop_sat.collect.cgroups import Hierarchy
from iotop_sat.collect.topology import Topology
from iotop_sat.data.processes import CgroupSettings, IoControl


def read_io_control(hierarchy: Hierarchy, cgroups: Iterable[str | None], topology: Topology) -> IoControl:
    roots = topology.roots
    # A path with ".." is outside iosat's own cgroup namespace, so its real path is unknown.
    visible = (each for each in set(cgroups) if each and "/.." not in each and os.path.isdir(hierarchy.root + each))
    return IoControl(
        root="/sys" + hierarchy.root.removeprefix(roots.sys),
        is_v2=hierarchy.unified,
        has_systemd=os.path.isdir(f"{roots.host}/run/systemd/system"),
        cgroups=tuple(_settings(cgroup, hierarchy, topology) for cgroup in sorted(visible)),
    )


def _settings(cgroup: str, hierarchy: Hierarchy, topology: Topology) -> CgroupSettings:
    directory, names = hierarchy.root + cgroup, topology.numbers
    return CgroupSettings(
        cgroup,
        has_limit_file=not hierarchy.unified or os.path.exists(f"{directory}/io.max"),
        owns_its_writeback=hierarchy.unified and os.path.exists(f"{directory}/memory.stat"),
        limits=tuple(
            (names[number], kind, limit)
            for number, limits in hierarchy.limits(cgroup).items()
            for kind, limit in limits.items()
            if number in names
        ),
    )
