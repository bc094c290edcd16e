"""The catch-all rule: signals tasks that stay blocked on I/O for a reason that no other rule has found."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import BLOCKED_TASKS, STACKS, BlockedTask
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.rules.throttle import THROTTLED
from iotop_sat.judge.states import State
from iotop_sat.measure import stack

FROZEN = Kind("frozen", Severity.CRITICAL, State.STALLED, delays_programs=True)
BLOCKED = Kind("blocked", Severity.WARNING, State.UNKNOWN, delays_programs=True)

# At these wait sites a task waits for many requests, so a long wait is normal while a device is working through them.
_BULK_WAIT_SITES = (
    "writeback",
    "journal",
    "flush",
    "dirty",
    "lock",
    "discard",
    "request",
    "queue-limit",
    "file",
    "nfs",
    "zfs",
)


class Waiters(NamedTuple):
    threads: int
    longest_s: float
    name: str | None = None  # the task that has waited longest; None if the tasks are not visible
    site: str | None = None
    others: int = 0  # the number of other blocked processes


class CostLimit(NamedTuple):
    """The evidence for throttling by io.cost or io.latency, which have no fixed rate to compare the usage with."""

    name: str
    unit: str | None
    container: str | None = None


def _blame(tasks: Sequence[BlockedTask]) -> Blame:
    def program(task: BlockedTask) -> Program:
        return Program(
            task.name,
            task.pid,
            unit=task.unit,
            container=task.container,
            cgroup=task.cgroup,
            is_device_unknown=not (task.device or task.mount),
            blocked_threads=task.threads,
            waits_in=task.site,
        )

    return Blame(causing=[], waiting=list(map(program, tasks)))


def _candidate_devices(task: BlockedTask, observation: Observation) -> list[Reading]:
    """Return the devices that the task may be waiting for."""
    if task.device in observation.metadata:
        names = stack.Stacks(observation.metadata).sharing_disks(task.device or "")
        return [observation.readings[name] for name in names if name in observation.readings]
    if task.site == "zfs":
        members = (name for each in STACKS.get(observation.records) or () if each.pool for name in each.members)
        names = [lower for name in members for lower in stack.below(name, observation.metadata)]
        return [observation.readings[name] for name in names if name in observation.readings]
    is_on_nfs = task.site == "nfs"
    return [each for each in observation.readings.values() if each.metadata.kind == "nfs" or not is_on_nfs]


def _is_working(reading: Reading) -> bool:
    return (
        reading.delta is not None
        and reading.delta.has_completions
        and (reading.queue_depth or 0) >= policy.HIGH_IMPACT_DEPTH / 2
    )


def _is_explained(task: BlockedTask, problems: Sequence[Problem], observation: Observation) -> bool:
    """Return whether another problem, or a device that is busy completing requests, explains the blocked task."""
    candidates = _candidate_devices(task, observation)
    names = {reading.name for reading in candidates}
    # The task may be on a filesystem that has no row. ZFS has none either, but its disks do.
    is_elsewhere = task.mount is not None and task.device is None and task.site != "zfs"
    for problem in problems:
        if problem.device is None and problem.mount in (None, task.mount):
            return True
        if not is_elsewhere and not names.isdisjoint((problem.device, *problem.felt_on)):
            return True
    working = list(filter(_is_working, candidates))
    if task.site is None and task.blocked_s < policy.HIDDEN_WAIT_S:
        return any((each.queue_depth or 0) - each.read.queue_depth >= policy.HIGH_IMPACT_DEPTH / 2 for each in working)
    return task.site in _BULK_WAIT_SITES and bool(working)


def _kind_for(task: BlockedTask) -> Kind:
    if task.site == "frozen" and task.is_stuck:
        return FROZEN
    return THROTTLED if task.site == "cost" else BLOCKED


def _problems(kind: Kind, tasks: Sequence[BlockedTask], observation: Observation) -> Iterator[Problem]:
    """Yield one signal per device or mount. Tasks with neither are grouped with the first task that has one."""
    by_place: defaultdict[str | None, list[BlockedTask]] = defaultdict(list)
    known = next((task.device or task.mount for task in tasks if task.device or task.mount), None)
    for task in sorted(tasks, key=lambda task: (not (task.device or task.mount), -task.blocked_s)):
        by_place[task.device or task.mount or known].append(task)
    for here in by_place.values():
        first, now = here[0], observation.period.ended
        longest_s = max(task.blocked_s for task in here)
        since = now.earlier_by(max(longest_s + observation.period.elapsed_s / 2, observation.period.elapsed_s))
        waiters = Waiters(sum(task.threads for task in here), longest_s, first.name, first.site, len(here) - 1)
        problem = Problem(kind, waiters, since, first.device, first.mount, blame=_blame(here))
        if kind is THROTTLED:
            busiest = max(
                _candidate_devices(first, observation), key=lambda reading: reading.queue_depth or 0, default=None
            )
            device = first.device or (busiest.name if busiest else None)
            problem = problem._replace(
                evidence=CostLimit(first.name, first.unit, first.container), device=device, cause="limit"
            )
        yield problem


def _is_waiting_unexplained(observation: Observation) -> bool:
    """Return whether I/O pressure is high or unknown while no disk is busy. This is used when tasks are hidden."""
    pressure_pct, depths = (
        observation.system.pressure_pct,
        (each.queue_depth or 0 for each in observation.readings.values()),
    )
    is_waiting = pressure_pct is None or pressure_pct >= 100 * policy.HIGH_IMPACT_DEPTH
    return is_waiting and max(depths, default=0) < policy.MIN_DEPTH


def find(observation: Observation) -> Iterator[Problem]:
    record = BLOCKED_TASKS.get(observation.records)
    if record is None:
        return
    others = [*observation.other_signals, *(each for each in observation.firing.values() if each.kind is not BLOCKED)]
    by_kind = {kind: [each for each in record.tasks if _kind_for(each) is kind] for kind in (FROZEN, THROTTLED)}
    if any(problem.kind is THROTTLED for problem in observation.other_signals):
        del by_kind[THROTTLED]
    named = [problem for kind, tasks in by_kind.items() for problem in _problems(kind, tasks, observation)]
    yield from named
    problems = [problem for problem in (*others, *named) if problem.kind.delays_programs]
    lasting = (each for each in record.tasks if _kind_for(each) is BLOCKED and each.blocked_s >= policy.BLOCKED_S)
    yield from _problems(
        BLOCKED, [each for each in lasting if not _is_explained(each, problems, observation)], observation
    )

    if record.are_some_hidden and not (record.tasks or problems) and _is_waiting_unexplained(observation):
        firing, period = observation.firing_on(BLOCKED, None), observation.period
        waiters = Waiters(
            observation.system.blocked_tasks or 0,
            period.ended.clock_s - (firing.since if firing else period.began).clock_s,
        )
        yield Problem(BLOCKED, waiters, period.began, pending_s=policy.CONFIRM_S)


RULE = Rule(find, runs_last=True)
