"""Filesystems that no longer take writes, or soon will not."""

from __future__ import annotations

from typing import Literal, NamedTuple

from iotop_sat.base.units import MIB
from iotop_sat.collect.collectors import filesystems
from iotop_sat.data.health import FilesystemHealth, Room
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.states import State

READ_ONLY = Kind("read-only", Severity.CRITICAL, State.FAILING)
FULL = Kind("full", Severity.WARNING, State.FAILING)
FILLING = Kind("filling", Severity.WARNING)

Resource = Literal["space", "inodes"]

# Writes begin to fail a little before the last block or inode. A small filesystem has less left than this by design.
CRUMBS: dict[Resource, int] = {"space": 4 * MIB, "inodes": 4}
CRUMBS_SHARE = 0.005
LEAST_TOTAL: dict[Resource, int] = {"space": MIB, "inodes": 10}  # containers cover folders with an empty tmpfs

# By the share that is still free, how near the end must be. Any copy would fill an empty filesystem, if it went on.
SOON_S = {0.1: 3600, 0.33: 600, 1.0: 120}
STILL_SOON = 2  # times as long, so that an uneven pace does not end it


class Stopped(NamedTuple):
    filesystem: str
    is_shut_down: bool


class Shortage(NamedTuple):
    resource: Resource
    total: int
    free: int
    reserved: int  # that root may still use
    falling_per_second: float | None = None
    left_s: float | None = None


def _shortage(resource: Resource, room: Room, was_filling: bool) -> tuple[Kind, Shortage] | None:
    if room.total < LEAST_TOTAL[resource]:
        return None
    shortage = Shortage(resource, room.total, room.free, room.reserved)
    if room.free <= min(CRUMBS[resource], CRUMBS_SHARE * room.total):
        return FULL, shortage
    if not room.falling_s:
        return None
    soon_s = next((seconds for share, seconds in SOON_S.items() if room.free <= share * room.total), 0)
    left_s = room.free / room.falling_s
    if left_s > (STILL_SOON * soon_s if was_filling else soon_s):
        return None
    return FILLING, shortage._replace(falling_per_second=room.falling_s, left_s=left_s)


class Filesystems:
    def __init__(self) -> None:
        self._filling: set[str | None] = set()

    def find(self, seen: Observation) -> list[Problem]:
        record = filesystems.COLLECTOR.record_in(seen.records) or ()
        problems = [problem for each in record if (problem := self._problem(each, seen))]
        self._filling = {problem.mount for problem in problems if problem.kind is FILLING}
        return problems

    def _problem(self, health: FilesystemHealth, seen: Observation) -> Problem | None:
        def problem(kind: Kind, evidence: Stopped | Shortage) -> Problem:
            return Problem(kind, evidence, seen.period.began, next(iter(health.devices), None), health.mount)

        if health.stopped:
            return problem(READ_ONLY, Stopped(health.type, is_shut_down=health.stopped == "shut-down"))
        rooms: dict[Resource, Room | None] = {"space": health.space, "inodes": health.inodes}
        shortages = (_shortage(name, room, health.mount in self._filling) for name, room in rooms.items() if room)
        worst = min(filter(None, shortages), key=lambda each: each[1].left_s or 0, default=None)
        return problem(*worst) if worst else None


CONDITION = Filesystems
