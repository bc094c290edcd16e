"""Filesystems that no longer take writes, or soon will not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import FILESYSTEMS, FreeSpace
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.states import State

READ_ONLY = Kind("read-only", Severity.CRITICAL, State.FAILING, resolve_s=policy.CONFIRM_S)
FULL = Kind("full", Severity.WARNING, State.FAILING, resolve_s=policy.CONFIRM_S, explains=("filling",))
FILLING = Kind("filling", Severity.WARNING, resolve_s=policy.CONFIRM_S)

Resource = Literal["space", "inodes"]


class StoppedFilesystem(NamedTuple):
    filesystem: str
    is_shut_down: bool


class Shortage(NamedTuple):
    resource: Resource
    total: int
    free: int
    reserved: int  # that root may still use
    falling_per_second: float | None = None
    left_s: float | None = None


def _shortage(resource: Resource, room: FreeSpace, is_filling: bool) -> tuple[Kind, Shortage] | None:
    if room.total < policy.MIN_TOTAL[resource]:
        return None
    shortage = Shortage(resource, room.total, room.free, room.reserved)
    if room.free <= min(policy.FULL_FREE[resource], policy.FULL_SHARE * room.total):
        return FULL, shortage
    if not room.consumed_per_s:
        return None
    within_s = next((each for share, each in policy.FILLING_WITHIN_S.items() if room.free <= share * room.total), 0)
    left_s = room.free / room.consumed_per_s
    if left_s * (policy.HYSTERESIS_SHARE if is_filling else 1) > within_s:
        return None
    return FILLING, shortage._replace(falling_per_second=room.consumed_per_s, left_s=left_s)


def find(seen: Observation) -> Iterator[Problem]:
    for health in FILESYSTEMS.get(seen.records) or ():
        device, found = next(iter(health.devices), None), list[tuple[Kind, "StoppedFilesystem | Shortage"]]()
        if health.stopped:
            found.append((READ_ONLY, StoppedFilesystem(health.type, is_shut_down=health.stopped == "shut-down")))
        else:
            is_filling = seen.firing_on(FILLING, device or health.mount) is not None
            rooms: dict[Resource, FreeSpace | None] = {"space": health.space, "inodes": health.inodes}
            shortages = filter(None, (_shortage(name, room, is_filling) for name, room in rooms.items() if room))
            found += sorted(shortages, key=lambda each: each[1].left_s or 0)[:1]
        for kind, evidence in found:
            # The rate is read at one instant, so it must be seen again, however long a sample is.
            pending_s = max(policy.CONFIRM_S, seen.period.elapsed_s + policy.JUDGED_S) if kind is FILLING else 0
            yield Problem(kind, evidence, seen.period.began, device, health.mount, pending_s=pending_s)


RULE = Rule(find)
