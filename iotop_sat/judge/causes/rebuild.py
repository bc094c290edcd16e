"""Detects that an array's rebuild, resync or scrub is the load on its disks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.base.units import KIB
from iotop_sat.data.health import STACKS, ArraySync, StackHealth
from iotop_sat.judge.problem import Problem, merge_signals
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.rules.latency import SATURATED, Latency
from iotop_sat.judge.states import Finding
from iotop_sat.measure import stack

REQUEST_OVERHEAD_BYTES = 32 * KIB  # a fixed cost per request, so that a flood of small requests counts as load
MAX_WRITE_AMPLIFICATION = 4  # a mirror copies a write to every member, and parity costs about this many requests


class Rebuild(NamedTuple):
    array: str  # the array's name, the mount for btrfs, or the pool for ZFS
    device: str  # for btrfs and ZFS, which have no device of their own, the first member
    sync: ArraySync


def _weighted_bytes_per_s(name: str, observation: Observation) -> float:
    """Return the device's throughput, with a fixed overhead added for each request."""
    directions = observation.readings[name].directions if name in observation.readings else ()
    return sum((each.bytes_per_s or 0) + REQUEST_OVERHEAD_BYTES * (each.iops or 0) for each in directions)


def _is_the_load(array: StackHealth, observation: Observation) -> bool:
    """Return whether the rebuild is a main part of the load. The members' counters include it, but not the array's."""
    members_bytes_per_s = sum(_weighted_bytes_per_s(name, observation) for name in array.members)
    if array.pool or array.device in array.members:
        # There is no array device with counters. btrfs reports progress irregularly, so use the highest recent rate.
        recent = (STACKS.get(each) or () for each in observation.window.last(policy.CONFIRM_S).values)
        syncs = (each.sync for record in recent for each in record if each.members == array.members and each.sync)
        bytes_per_s = max(each.bytes_per_s or 0 for each in syncs)
        return bytes_per_s > 0 and bytes_per_s * len(array.members) >= policy.MAIN_SHARE * members_bytes_per_s
    user_bytes_per_s = _weighted_bytes_per_s(array.device or "", observation) * min(
        len(array.members), MAX_WRITE_AMPLIFICATION
    )
    return members_bytes_per_s - user_bytes_per_s >= policy.MAIN_SHARE * members_bytes_per_s > 0


def rebuild(problem: Problem, observation: Observation) -> Rebuild | None:
    """Return the rebuild that explains the problem, if any. A rebuild never explains a disk slower than its peers."""
    for array in STACKS.get(observation.records) or () if problem.basis != "peers" else ():
        shared = {
            array.device,
            *(name for member in array.members for name in stack.below(member, observation.metadata)),
        }
        is_there = not shared.isdisjoint(problem.devices)
        device = array.device or next(iter(array.members), None)
        if array.sync and device and is_there and _is_the_load(array, observation):
            return Rebuild(array.pool or array.mount or device, device, array.sync)
    return None


def merge_rebuilds(roots: Sequence[Problem], signals: Sequence[Problem], observation: Observation) -> list[Problem]:
    """Merge the signals caused by one rebuild into one on the array. Drop them if the array's users are not delayed."""
    kept: list[Problem] = []
    by_array: defaultdict[str, list[Problem]] = defaultdict(list)
    for root in roots:
        (by_array[root.cause_evidence.device] if isinstance(root.cause_evidence, Rebuild) else kept).append(root)
    for array, members in by_array.items():
        joined = merge_signals(members, array)._replace(kind=SATURATED)
        # btrfs and ZFS have no counters of their own, so assume that their users are delayed.
        has_counters = joined.cause_evidence.array == array
        delays_users = not has_counters or any(each.device == array and each.kind.propagates_up for each in signals)
        if isinstance(joined.evidence, Latency):
            joined = joined._replace(evidence=joined.evidence._replace(finding=Finding.SATURATION))
        kept += [joined] if delays_users else []
    return kept
