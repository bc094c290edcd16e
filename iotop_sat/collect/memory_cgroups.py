"""The cgroups that are at their memory limits, and how many evicted pages each has read back."""

from __future__ import annotations

import os
from itertools import islice
from typing import NamedTuple

from iotop_sat.collect.cgroups import MAX_CGROUPS, Hierarchy
from iotop_sat.collect.files import Roots, read_int, read_text

AT_LIMIT = 0.9  # reclaim keeps a cgroup just under it


class Pinched(NamedTuple):
    limit_bytes: int
    refaults: int  # so far, with its descendants'


class _Files(NamedTuple):
    limits: tuple[str, ...]
    usage: str
    prefix: str  # in memory.stat, of the counters that include descendants


_V1 = _Files(("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_")
_V2 = _Files(("memory.max", "memory.high"), "memory.current", "")


def _refaults(folder: str, files: _Files) -> int:
    """An older kernel counts only major faults, and for v1 the pages that it has charged."""
    words = (read_text(f"{folder}/memory.stat") or "").split()
    counters = {name.removeprefix(files.prefix): count for name, count in zip(words[::2], words[1::2])}
    refaults = [int(count) for name, count in counters.items() if name.startswith("workingset_refault")]
    return max(sum(refaults), int(counters.get("pgmajfault", 0))) if refaults else int(counters.get("pgpgin", 0))


def pinched_cgroups(roots: Roots) -> dict[str, Pinched]:
    base = f"{roots.sys}/fs/cgroup"
    root, files = (f"{base}/memory", _V1) if os.path.isdir(f"{base}/memory") else (base, _V2)
    found = {}
    for cgroup in islice(Hierarchy(root, unified=files is _V2).walk(), MAX_CGROUPS):
        limit_bytes = min(filter(None, (read_int(f"{root}{cgroup}/{file}") for file in files.limits)), default=None)
        if limit_bytes and (read_int(f"{root}{cgroup}/{files.usage}") or 0) >= AT_LIMIT * limit_bytes:
            found[cgroup] = Pinched(limit_bytes, _refaults(root + cgroup, files))
    return found
