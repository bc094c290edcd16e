"""The member of an array that is much slower than the others."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.baselines import Direction
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.measure import stack
from iotop_sat.measure.tail import Slice


class StalledMembers(NamedTuple):
    array: str
    names: list[str]


class SlowMember(NamedTuple):
    array: str
    name: str
    direction: Direction
    await_ms: float
    others_await_ms: float


def _recent_await_ms(recent: list[Slice]) -> float | None:
    requests = sum(part.requests for part in recent)
    return sum(part.waited_ms for part in recent) / requests if requests >= policy.MIN_REQUESTS else None


def _laggard_among(array: str, members: list[Reading]) -> StalledMembers | SlowMember | None:
    stalled = [member.name for member in members if member.has_stuck_requests]
    if 0 < len(stalled) < len(members):
        return StalledMembers(array, stalled)
    for directions in ([member.read for member in members], [member.write for member in members]):
        waits_ms = {
            member.name: ms
            for member, each in zip(members, directions)
            if (ms := _recent_await_ms(member.recent(each)))
        }
        if len(waits_ms) > 1:
            slowest = max(waits_ms, key=lambda name: waits_ms[name])
            others_ms = statistics.median(ms for name, ms in waits_ms.items() if name != slowest)
            if waits_ms[slowest] >= policy.SATURATED_MULTIPLE * others_ms:
                return SlowMember(array, slowest, directions[0].name, waits_ms[slowest], others_ms)
    return None


def laggard_near(reading: Reading, snapshot: Snapshot) -> StalledMembers | SlowMember | None:
    """In any array that this device is part of or built on."""
    for name in stack.Stacks(snapshot.facts).sharing_disks(reading.name):
        array = snapshot.facts.get(name)
        if array and len(array.members) > 1:
            members = [snapshot.readings[member] for member in array.members if member in snapshot.readings]
            if found := _laggard_among(name, members):
                return found
    return None
