"""Reads the means that this host has for limiting a cgroup's I/O, so that a suggested command is one that works."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Optional

from iotop_sat.collect.cgroups import Hierarchy
from iotop_sat.collect.files import read_text
from iotop_sat.collect.topology import Topology
from iotop_sat.data.processes import CgroupSettings, IoControl
from iotop_sat.measure.cgroup_paths import is_catch_all

MAX_MEMBERS = 24  # a cgroup with more kinds of process, or more cgroups below it, is not one program's own

NameOf = Callable[[int], Optional[str]]


def read_io_control(
    hierarchy: Hierarchy, cgroups: Iterable[str | None], topology: Topology, name_of: NameOf
) -> IoControl:
    roots = topology.roots
    # A path with ".." is outside iosat's own cgroup namespace, so its real path is unknown.
    visible = (each for each in set(cgroups) if each and "/.." not in each and os.path.isdir(hierarchy.root + each))
    return IoControl(
        root=hierarchy.host_root,
        is_v2=hierarchy.unified,
        has_systemd=os.path.isdir(f"{roots.host}/run/systemd/system"),
        cgroups=tuple(_settings(cgroup, hierarchy, topology, name_of) for cgroup in sorted(visible)),
    )


def _members(cgroup: str, hierarchy: Hierarchy, name_of: NameOf) -> tuple[str, ...] | None:
    below = [] if is_catch_all(cgroup) else list(islice(hierarchy.walk(cgroup), MAX_MEMBERS + 1))
    pids = (pid for each in below for pid in (read_text(f"{hierarchy.root}{each}/cgroup.procs") or "").split())
    names = set(filter(None, map(name_of, map(int, pids))))
    return tuple(sorted(names)) if below and max(len(below), len(names)) <= MAX_MEMBERS else None


def _settings(cgroup: str, hierarchy: Hierarchy, topology: Topology, name_of: NameOf) -> CgroupSettings:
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
        members=_members(cgroup, hierarchy, name_of),
    )
