"""Chooses the devices to subsample or query, and when to scan processes. A healthy host gets little of any of these."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator

from iotop_sat.collect.queries import QueryPlan
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading, worst_device_first
from iotop_sat.judge.rules.failures import GONE, Errors
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State
from iotop_sat.measure import stack

MAX_SUBSAMPLED_DEVICES = 4  # kept low because each device is read up to 20 times a second


def _is_unhealthy(reading: Reading) -> bool:
    is_delaying_io = reading.state.is_alarm and reading.state is not State.FAILING
    return is_delaying_io or reading.has_pending_alert or reading.may_be_overloaded


def needs_process_scans(snapshot: Snapshot, scope: Scope) -> bool:
    problems = scope.covered((*snapshot.problems, *snapshot.pending), snapshot)
    return any(problem.kind.delays_programs for problem in problems) or any(map(_is_unhealthy, scope.watched(snapshot)))


MAX_DESCRIBED_PIDS = 16  # limits the extra reads of /proc in each scan


def pids_to_describe(snapshot: Snapshot) -> set[int]:
    """Return the traced processes with the most total latency.

    The trace does not have their roles, users or wait sites, so the scanner reads those from /proc.
    """
    latency_ns: Counter[int] = Counter()
    for span in snapshot.traced_intervals:
        for use in span.traced.uses:
            if use.pid and not use.kernel_thread:
                latency_ns[use.pid] += use.latencies.total_ns
    return {pid for pid, _ in latency_ns.most_common(MAX_DESCRIBED_PIDS)}


def _is_hang(problem: Problem) -> bool:
    errors = problem.evidence if isinstance(problem.evidence, Errors) else Errors()
    is_timing_out = bool(errors.timed_out or errors.are_timeouts_logged)
    return problem.kind.state is State.STALLED or problem.kind is GONE or is_timing_out


def query_plan(snapshot: Snapshot, scope: Scope) -> QueryPlan:
    """Return the disks in scope, those with an alert that they could explain, and those that may be hung."""

    def with_disks(names: Iterable[str]) -> set[str]:
        """Add the devices below, and the head of each NVMe path, through which its drive is asked."""
        found = {lower for name in names for lower in stack.below(name, snapshot.metadata)}
        return found | set(filter(None, map(stack.nvme_head_of, found)))

    def devices_of(problems: Iterable[Problem]) -> Iterator[str]:
        return (name for problem in problems for name in (problem.device or "", *problem.felt_on))

    targets, problems = scope.targets, scope.covered(snapshot.problems, snapshot)
    watched = (name for name, each in snapshot.metadata.items() if targets is None or targets.include(each))
    # One interval with nothing completed is enough, although it is too early to call that a stall.
    stuck = (
        name for name, each in snapshot.readings.items() if each.in_flight and not (each.delta and each.delta.requests)
    )
    return QueryPlan(
        watched=with_disks(watched),
        alerting=with_disks(devices_of(each for each in problems if each.kind.delays_programs or each.cause)),
        unresponsive=with_disks((*stuck, *devices_of(filter(_is_hang, (*snapshot.problems, *snapshot.pending))))),
    )


def devices_to_subsample(snapshot: Snapshot, scope: Scope, selected: str | None) -> list[str]:
    """Return the selected device and the worst targets, or the worst unhealthy devices if there are no targets.

    Idle devices are left out. So are traced devices, whose latencies are measured and need no estimate.
    """
    active = [reading for reading in scope.watched(snapshot) if not reading.is_idle]
    wanted = active if scope.targets else filter(_is_unhealthy, active)
    chosen = heapq.nsmallest(MAX_SUBSAMPLED_DEVICES, wanted, key=worst_device_first)
    first = snapshot.readings.get(selected or "")
    if first and not first.is_idle and all(reading.name != first.name for reading in chosen):
        chosen = [first, *chosen][:MAX_SUBSAMPLED_DEVICES]
    return [reading.name for reading in chosen if not reading.is_traced]
