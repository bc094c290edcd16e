"""An array's own pass over its disks, as the load on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.base.units import KIB
from iotop_sat.data.health import STACKS, StackHealth, Sync
from iotop_sat.judge.problem import Problem, as_one
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.rules.latency import SATURATED, Latency
from iotop_sat.judge.states import Finding
from iotop_sat.measure import stack

REQUEST_BYTES = 32 * KIB  # what a request costs besides its size, so that a flood of small ones is not overlooked
MOST_COPIES = 4  # of a write: a mirror makes one on every member, and parity costs about this many


class Rebuild(NamedTuple):
    array: str  # or the mount, for btrfs
    device: str  # for btrfs, its first member
    sync: Sync


def _work_s(name: str, seen: Observation) -> float:
    directions = seen.readings[name].directions if name in seen.readings else ()
    return sum((each.bytes_per_s or 0) + REQUEST_BYTES * (each.iops or 0) for each in directions)


def _is_the_load(array: StackHealth, seen: Observation) -> bool:
    """The array's own counters leave the pass out, and its members' do not."""
    work_s = sum(_work_s(name, seen) for name in array.members)
    if array.device in array.members:
        # btrfs has none, and reports its progress in lumps.
        recent = (STACKS.get(each) or () for each in seen.window.last(policy.CONFIRM_S).values)
        syncs = (each.sync for record in recent for each in record if each.device == array.device and each.sync)
        bytes_per_s = max(each.bytes_per_s or 0 for each in syncs)
        return bytes_per_s > 0 and bytes_per_s * len(array.members) >= policy.MAIN_SHARE * work_s
    asked_s = _work_s(array.device or "", seen) * min(len(array.members), MOST_COPIES)
    return work_s - asked_s >= policy.MAIN_SHARE * work_s > 0


def rebuild(problem: Problem, seen: Observation) -> Rebuild | None:
    """One member that is slower than its peers has its own trouble, whatever the load."""
    for array in STACKS.get(seen.records) or () if problem.basis != "peers" else ():
        shared = {array.device, *(name for member in array.members for name in stack.below(member, seen.metadata))}
        is_there = not shared.isdisjoint(problem.devices)
        if array.sync and array.device and is_there and _is_the_load(array, seen):
            return Rebuild(array.mount or array.device, array.device, array.sync)
    return None


def with_passes_joined(roots: Sequence[Problem], signals: Sequence[Problem], seen: Observation) -> list[Problem]:
    """A pass is one load, and the array's own. It is a problem only if it delays the array's users."""
    kept: list[Problem] = []
    by_array: defaultdict[str, list[Problem]] = defaultdict(list)
    for root in roots:
        (by_array[root.because.device] if isinstance(root.because, Rebuild) else kept).append(root)
    for array, members in by_array.items():
        joined = as_one(members, array)._replace(kind=SATURATED)
        has_counters = joined.because.array == array  # btrfs has none, so nothing can show that its users are spared
        delays_users = not has_counters or any(each.device == array and each.kind.is_felt_above for each in signals)
        if isinstance(joined.evidence, Latency):
            joined = joined._replace(evidence=joined.evidence._replace(finding=Finding.SATURATION))
        kept += [joined] if delays_users else []
    return kept
