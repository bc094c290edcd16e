"""What is worth looking at more closely. Subsampling and scanning are dear, so a healthy host gets little of either."""

from __future__ import annotations

import heapq
from collections import Counter

from iotop_sat.judge.reading import Reading, concern
from iotop_sat.judge.scope import Scope
from iotop_sat.judge.snapshot import Snapshot
from iotop_sat.judge.states import State

MAX_SUBSAMPLED = 4  # devices; each is read up to twenty times a second


def _is_unhealthy(reading: Reading) -> bool:
    is_held_up = reading.state.is_alarm and reading.state is not State.FAILING
    return is_held_up or reading.has_alarm_pending or reading.may_be_overloaded


def needs_process_scans(snapshot: Snapshot, scope: Scope) -> bool:
    problems = scope.covered((*snapshot.problems, *snapshot.pending), snapshot)
    return any(problem.kind.is_waited_for for problem in problems) or any(map(_is_unhealthy, scope.watched(snapshot)))


MAX_DESCRIBED = 16


def pids_to_describe(snapshot: Snapshot) -> set[int]:
    """The heaviest in the trace. Only /proc knows their roles and users, and where they wait."""
    waited_ns: Counter[int] = Counter()
    for span in snapshot.spans:
        for use in span.traced.uses:
            if use.pid and not use.kernel_thread:
                waited_ns[use.pid] += use.latencies.total_ns
    return {pid for pid, _ in waited_ns.most_common(MAX_DESCRIBED)}


def devices_to_subsample(snapshot: Snapshot, scope: Scope, selected: str | None) -> list[str]:
    """The selected device, and the worst of the targets or the unhealthy. A traced one needs no estimate."""
    working = [reading for reading in scope.watched(snapshot) if not reading.is_idle]
    wanted = working if scope.targets else filter(_is_unhealthy, working)
    chosen = heapq.nsmallest(MAX_SUBSAMPLED, wanted, key=concern)
    first = snapshot.readings.get(selected or "")
    if first and not first.is_idle and all(reading.name != first.name for reading in chosen):
        chosen = [first, *chosen][:MAX_SUBSAMPLED]
    return [reading.name for reading in chosen if not reading.is_traced]
