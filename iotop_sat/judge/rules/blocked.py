"""The net under the other rules: tasks that stay blocked on I/O, for a reason that none of them has found."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import BLOCKED_TASKS, BlockedTask
from iotop_sat.judge.blame.program import Blame, Program
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.rules.throttle import THROTTLED
from iotop_sat.judge.states import State
from iotop_sat.measure import stack

FROZEN = Kind("frozen", Severity.CRITICAL, State.STALLED, is_waited_for=True)
BLOCKED = Kind("blocked", Severity.WARNING, State.UNKNOWN, is_waited_for=True)

# These waits are for a heap of work, and last for as long as a healthy device takes over it.
_FOR_MUCH_WORK = ("writeback", "journal", "flush", "dirty", "lock", "discard", "request", "queue-limit", "file", "nfs")


class Waiters(NamedTuple):
    threads: int
    longest_s: float
    name: str | None = None  # of the one that has waited longest; None if they are out of sight
    site: str | None = None
    others: int = 0  # processes


class CostLimit(NamedTuple):
    """A cgroup's share of a device, which has no figure that its use could be set against."""

    name: str
    unit: str | None


def _blame(tasks: Sequence[BlockedTask]) -> Blame:
    def program(task: BlockedTask) -> Program:
        return Program(
            task.name,
            task.pid,
            unit=task.unit,
            is_device_unknown=not (task.device or task.mount),
            blocked_threads=task.threads,
            waits_in=task.site,
        )

    return Blame(causing=[], waiting=list(map(program, tasks)))


def _near(task: BlockedTask, seen: Observation) -> list[Reading]:
    """The devices that it may be waiting for."""
    if task.device in seen.metadata:
        names = stack.Stacks(seen.metadata).sharing_disks(task.device or "")
        return [seen.readings[name] for name in names if name in seen.readings]
    is_on_nfs = task.site == "nfs"
    return [each for each in seen.readings.values() if each.metadata.kind == "nfs" or not is_on_nfs]


def _is_working(reading: Reading) -> bool:
    return (
        reading.delta is not None
        and reading.delta.has_completions
        and (reading.queue_depth or 0) >= policy.HELD_UP_DEPTH / 2
    )


def _is_explained(task: BlockedTask, troubles: Sequence[Problem], seen: Observation) -> bool:
    near = _near(task, seen)
    names = {reading.name for reading in near}
    is_elsewhere = task.mount is not None and task.device is None  # on a filesystem that has no row
    for problem in troubles:
        if problem.device is None and problem.mount in (None, task.mount):
            return True
        if not is_elsewhere and not names.isdisjoint(problem.devices):
            return True
    working = list(filter(_is_working, near))
    if task.site is None and task.blocked_s < policy.HIDDEN_WAIT_S:
        return any((each.queue_depth or 0) - each.read.waiting >= policy.HELD_UP_DEPTH / 2 for each in working)
    return task.site in _FOR_MUCH_WORK and bool(working)


def _kind_for(task: BlockedTask) -> Kind:
    if task.site == "frozen" and task.is_stuck:
        return FROZEN
    return THROTTLED if task.site == "cost" else BLOCKED


def _problems(kind: Kind, tasks: Sequence[BlockedTask], seen: Observation) -> Iterator[Problem]:
    """One for each place. Tasks whose place is unknown join those whose place is known."""
    by_place: defaultdict[str | None, list[BlockedTask]] = defaultdict(list)
    known = next((task.device or task.mount for task in tasks if task.device or task.mount), None)
    for task in sorted(tasks, key=lambda task: (not (task.device or task.mount), -task.blocked_s)):
        by_place[task.device or task.mount or known].append(task)
    for here in by_place.values():
        first, now = here[0], seen.period.ended
        longest_s = max(task.blocked_s for task in here)
        since = now.earlier_by(max(longest_s + seen.period.elapsed_s / 2, seen.period.elapsed_s))
        waiters = Waiters(sum(task.threads for task in here), longest_s, first.name, first.site, len(here) - 1)
        problem = Problem(kind, waiters, since, first.device, first.mount, blame=_blame(here))
        if kind is THROTTLED:
            busiest = max(_near(first, seen), key=lambda reading: reading.queue_depth or 0, default=None)
            device = first.device or (busiest.name if busiest else None)
            problem = problem._replace(evidence=CostLimit(first.name, first.unit), device=device, cause="limit")
        yield problem


def _is_waiting_unexplained(seen: Observation) -> bool:
    """Where the tasks are out of sight, the system's own figures are all there is."""
    pressure_pct, depths = seen.system.pressure_pct, (each.queue_depth or 0 for each in seen.readings.values())
    is_waiting = pressure_pct is None or pressure_pct >= 100 * policy.HELD_UP_DEPTH
    return is_waiting and max(depths, default=0) < policy.MIN_DEPTH


def find(seen: Observation) -> Iterator[Problem]:
    record = BLOCKED_TASKS.get(seen.records)
    if record is None:
        return
    others = [*seen.found, *(each for each in seen.firing.values() if each.kind is not BLOCKED)]
    by_kind = {kind: [each for each in record.tasks if _kind_for(each) is kind] for kind in (FROZEN, THROTTLED)}
    if any(problem.kind is THROTTLED for problem in seen.found):
        del by_kind[THROTTLED]
    named = [problem for kind, tasks in by_kind.items() for problem in _problems(kind, tasks, seen)]
    yield from named
    troubles = [problem for problem in (*others, *named) if problem.kind.is_waited_for]
    lasting = (each for each in record.tasks if _kind_for(each) is BLOCKED and each.blocked_s >= policy.BLOCKED_S)
    yield from _problems(BLOCKED, [each for each in lasting if not _is_explained(each, troubles, seen)], seen)

    if record.are_some_hidden and not (record.tasks or troubles) and _is_waiting_unexplained(seen):
        firing, period = seen.firing_on(BLOCKED, None), seen.period
        waiters = Waiters(
            seen.system.blocked_tasks or 0, period.ended.clock_s - (firing.since if firing else period.began).clock_s
        )
        yield Problem(BLOCKED, waiters, period.began, pending_s=policy.CONFIRM_S)


RULE = Rule(find, comes_last=True)
