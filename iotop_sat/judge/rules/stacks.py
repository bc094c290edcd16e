"""Signals suspended volumes, degraded arrays and ZFS pools that are behind. Diskstats shows none of these."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import STACKS, ArraySync, Halt, StackHealth
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule, stack_problem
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
SLOW_TXG = Kind("slow-txg", Severity.WARNING, resolve_s=policy.CONFIRM_S)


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


class SlowTxg(NamedTuple):
    txg_s: float
    sync: ArraySync | None


def is_path_loss(problem: Problem) -> bool:
    """Return whether a multipath device has lost some or all of its paths."""
    evidence = problem.evidence
    if isinstance(evidence, Degraded):
        return evidence.type == "multipath"
    return isinstance(evidence, Halted) and evidence.why == "no-path"


def _is_worth_reporting(health: StackHealth, observation: Observation) -> bool:
    """Return False for an unused multipath device with no path, which is what a removed LUN leaves behind.

    An NVMe device always counts, because no counter shows the requests that wait for one of its paths.
    """
    if health.halt != "no-path" or health.device not in observation.readings or "nvme" in (health.device or ""):
        return True
    reading = observation.readings[health.device or ""]
    has_users = reading.metadata.mounts or reading.has_recent_requests or reading.in_flight
    return bool(has_users or stack.Stacks(observation.metadata).above(reading.name))


def _is_txg_slow(health: StackHealth, observation: Observation) -> bool:
    is_firing = observation.firing_on(SLOW_TXG, health.mount, health.pool) is not None
    return (health.txg_s or 0) >= policy.SLOW_TXG_S * (policy.HYSTERESIS_SHARE if is_firing else 1)


def find(observation: Observation) -> Iterator[Problem]:
    for each in STACKS.get(observation.records) or ():
        if each.halt and (observation.firing_on(SUSPENDED, each.device) or _is_worth_reporting(each, observation)):
            halted = stack_problem(SUSPENDED, Halted(each.halt, each.pool, each.lost), each, observation)
            above = stack.Stacks(observation.metadata).above(each.device or "")
            yield halted._replace(felt_on=(*halted.felt_on, *above))
            continue
        if each.is_degraded:
            evidence = Degraded(each.type, each.pool, each.wanted, each.missing, each.lost, each.sync)
            is_rebuilding = each.sync is not None and each.sync.restores_redundancy
            degraded = stack_problem(DEGRADED, evidence, each, observation)
            yield degraded._replace(cause="rebuild" if is_rebuilding else "device")
        if each.txg_s and _is_txg_slow(each, observation):
            yield stack_problem(SLOW_TXG, SlowTxg(each.txg_s, each.sync), each, observation)


RULE = Rule(find)
