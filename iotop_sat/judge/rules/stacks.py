"""Signals suspended volumes and degraded arrays. Requests to a suspended volume do not even count as in flight."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.data.health import STACKS, ArraySync, Halt, StackHealth
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.states import State
from iotop_sat.measure import stack

SUSPENDED = Kind(
    "suspended",
    Severity.CRITICAL,
    State.STALLED,
    delays_programs=True,
    explains=("suspended", "stalled", "frozen", "errors", "slow", "saturated"),  # suspending freezes the filesystem
)
DEGRADED = Kind("degraded", Severity.WARNING)


class Halted(NamedTuple):
    why: Halt
    pool: str | None  # the name of a ZFS pool
    lost: tuple[str, ...]


class Degraded(NamedTuple):
    type: str
    pool: str | None
    wanted: int | None
    missing: int | None
    lost: tuple[str, ...]
    sync: ArraySync | None


def _is_worth_reporting(health: StackHealth, observation: Observation) -> bool:
    """Return False for an unused multipath device with no path, which is what a removed LUN leaves behind."""
    if health.halt != "no-path" or health.device not in observation.readings:
        return True
    reading = observation.readings[health.device or ""]
    has_users = reading.metadata.mounts or reading.has_recent_requests or reading.in_flight
    return bool(has_users or stack.Stacks(observation.metadata).above(reading.name))


def find(observation: Observation) -> Iterator[Problem]:
    for each in STACKS.get(observation.records) or ():
        since, device, mount = observation.period.began, each.device, each.mount
        if each.halt and (observation.firing_on(SUSPENDED, device or mount) or _is_worth_reporting(each, observation)):
            above = tuple(stack.Stacks(observation.metadata).above(device or ""))
            yield Problem(SUSPENDED, Halted(each.halt, each.pool, each.lost), since, device, mount, felt_on=above)
        elif each.is_degraded:
            evidence = Degraded(each.type, each.pool, each.wanted, each.missing, each.lost, each.sync)
            is_rebuilding = each.sync is not None and each.sync.action == "rebuild"
            yield Problem(DEGRADED, evidence, since, device, mount, cause="rebuild" if is_rebuilding else "device")


RULE = Rule(find)
