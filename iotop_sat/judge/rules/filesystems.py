"""Signals filesystems that are read-only, corrupt, full, or about to be full."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import FILESYSTEMS, KERNEL_LOG, STACKS, FreeSpace
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule, stack_problem
from iotop_sat.judge.states import State

READ_ONLY = Kind("read-only", Severity.CRITICAL, State.FAILING, resolve_s=policy.CONFIRM_S, explains=("corrupt",))
CORRUPT = Kind("corrupt", Severity.WARNING, State.FAILING)
FULL = Kind("full", Severity.WARNING, State.FAILING, resolve_s=policy.CONFIRM_S, explains=("filling",))
FILLING = Kind("filling", Severity.WARNING, resolve_s=policy.CONFIRM_S)

Resource = Literal["space", "inodes"]


class StoppedFilesystem(NamedTuple):
    filesystem: str
    is_shut_down: bool


class Corruption(NamedTuple):
    data_errors: int | None = None  # the blocks that a ZFS pool could not repair; None for damaged metadata in XFS


class Shortage(NamedTuple):
    resource: Resource
    total: int
    free: int
    reserved: int  # the amount that only root may still use
    shrinking_per_s: float | None = None
    seconds_until_full: float | None = None


def _shortage(resource: Resource, space: FreeSpace, is_filling: bool) -> tuple[Kind, Shortage] | None:
    if space.total < policy.MIN_TOTAL[resource]:
        return None
    shortage = Shortage(resource, space.total, space.free, space.reserved)
    if space.free <= min(policy.FULL_FREE[resource], policy.FULL_SHARE * space.total):
        return FULL, shortage
    if not space.consumed_per_s:
        return None
    within_s = next((each for share, each in policy.FILLING_WITHIN_S.items() if space.free <= share * space.total), 0)
    until_full_s = space.free / space.consumed_per_s
    if until_full_s * (policy.HYSTERESIS_SHARE if is_filling else 1) > within_s:
        return None
    return FILLING, shortage._replace(shrinking_per_s=space.consumed_per_s, seconds_until_full=until_full_s)


def _corrupt(observation: Observation) -> Iterator[Problem]:
    """Yield each mounted filesystem or pool that has found damage. It does not heal, so an old log line counts."""
    for line in KERNEL_LOG.get(observation.records) or ():
        metadata = observation.metadata.get(line.device)
        if line.corruption_age_s is not None and metadata and metadata.mounts:
            began = observation.period.began
            since = began.earlier_by(min(line.corruption_age_s, began.clock_s))
            yield Problem(CORRUPT, Corruption(), since, line.device)
    for pool in STACKS.get(observation.records) or ():
        if pool.data_errors:
            yield stack_problem(CORRUPT, Corruption(pool.data_errors), pool, observation)


def find(observation: Observation) -> Iterator[Problem]:
    yield from _corrupt(observation)
    for health in FILESYSTEMS.get(observation.records) or ():
        device, found = next(iter(health.devices), None), list[tuple[Kind, "StoppedFilesystem | Shortage"]]()
        if health.stopped:
            found.append((READ_ONLY, StoppedFilesystem(health.type, is_shut_down=health.stopped == "shut-down")))
        else:
            is_filling = observation.firing_on(FILLING, device or health.mount) is not None
            resources: dict[Resource, FreeSpace | None] = {"space": health.space, "inodes": health.inodes}
            shortages = filter(None, (_shortage(name, space, is_filling) for name, space in resources.items() if space))
            found += sorted(shortages, key=lambda each: each[1].seconds_until_full or 0)[:1]
        for kind, evidence in found:
            # The fill rate is measured at one instant, so require it in a second interval, however long the intervals
            # are.
            pending_s = max(policy.CONFIRM_S, observation.period.elapsed_s + policy.JUDGED_S) if kind is FILLING else 0
            yield Problem(kind, evidence, observation.period.began, device, health.mount, pending_s=pending_s)


RULE = Rule(find)
