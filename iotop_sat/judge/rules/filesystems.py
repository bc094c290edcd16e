"""Signals filesystems that are read-only, corrupt, full, or about to be full."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import FILESYSTEMS, KERNEL_LOG, STACKS, FreeSpace
from iotop_sat.judge.blame.space import blame_for_space
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule, stack_problem
from iotop_sat.judge.states import State
from iotop_sat.measure.space import Resource, is_full, seconds_until_full

READ_ONLY = Kind("read-only", Severity.CRITICAL, State.FAILING, resolve_s=policy.CONFIRM_S, explains=("corrupt",))
CORRUPT = Kind("corrupt", Severity.WARNING, State.FAILING)
FULL = Kind("full", Severity.WARNING, State.FAILING, resolve_s=policy.CONFIRM_S, explains=("filling",))
FILLING = Kind("filling", Severity.WARNING, resolve_s=policy.CONFIRM_S)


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
    shortage = Shortage(resource, space.total, space.free, space.reserved)
    if is_full(resource, space):
        return FULL, shortage
    if (until_full_s := seconds_until_full(resource, space, is_filling)) is None:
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
        elif not observation.settings.expects_full(health.mount):
            is_filling = observation.firing_on(FILLING, device or health.mount) is not None
            resources: dict[Resource, FreeSpace | None] = {"space": health.space, "inodes": health.inodes}
            shortages = filter(None, (_shortage(name, space, is_filling) for name, space in resources.items() if space))
            found += sorted(shortages, key=lambda each: each[1].seconds_until_full or 0)[:1]
        for kind, evidence in found:
            # The fill rate is measured at one instant, so require it in a second interval, however long the intervals
            # are.
            pending_s = max(policy.CONFIRM_S, observation.period.elapsed_s + policy.JUDGED_S) if kind is FILLING else 0
            signal = Problem(kind, evidence, observation.period.began, device, health.mount, pending_s=pending_s)
            is_space = isinstance(evidence, Shortage) and evidence.resource == "space"
            blame = blame_for_space(health.users, health.space.total) if health.space and is_space else None
            yield signal._replace(blame=blame, cause="process" if blame and blame.causing else None)


RULE = Rule(find)
