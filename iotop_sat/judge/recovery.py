"""Follows what happens after an incident: whether its victims have recovered, and whether its culprit is now limited.

A cgroup at its I/O limit is normally an alert. It is not if the limit was set on purpose and hurts nobody else.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import BLOCKED_TASKS, LimitUse
from iotop_sat.data.processes import ProcessScan
from iotop_sat.judge.blame.harm import usage_of, who_is_hurt
from iotop_sat.judge.blame.process_data import ProcessData
from iotop_sat.judge.blame.program import Blame, Harm
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.reading import Reading
from iotop_sat.judge.remedies import Remedy
from iotop_sat.judge.remedies.limit import NEW_CGROUP_PREFIX
from iotop_sat.judge.remedies.programs import is_database
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.states import State
from iotop_sat.measure.cgroup_paths import is_within, unit_of
from iotop_sat.measure.instants import Instant
from iotop_sat.measure.usage import usage_through


class Recovery(NamedTuple):
    problem: Problem  # as it last was
    at: Instant  # the end of its last bad interval
    victim: Harm  # as it was during the problem
    now_ms: float | None  # the victim's latency since then; None without the trace


@dataclasses.dataclass
class _Incident:
    problem: Problem
    last_bad: Instant
    victims: list[Harm] = dataclasses.field(default_factory=list)
    culprit_pids: set[int | None] = dataclasses.field(default_factory=set)
    culprit_cgroups: set[str | None] = dataclasses.field(default_factory=set)
    victim_cgroups: set[str | None] = dataclasses.field(default_factory=set)
    is_listed: bool = True
    # The first remedy of each sort, for each culprit. A later one's undo may only restore what the first has set.
    offered: dict[object, Remedy] = dataclasses.field(default_factory=dict)

    def add(self, problem: Problem, now: Instant) -> None:
        self.problem, self.last_bad, blame = problem, now, problem.blame or Blame([], [])
        for remedy in problem.remedies:
            culprit = blame.causing[0].key if blame.causing else None
            self.offered.setdefault((type(remedy), getattr(remedy, "way", None), culprit), remedy)
        if not problem.kind.delays_programs:  # an I/O limit is no cure for filling a filesystem
            return
        hurt = who_is_hurt(blame)
        suspects = {each.name for each in (*blame.causing, *blame.users)} - {each.name for each in hurt}
        self.victims = [each for each in self.victims if each.latency_ms or each.name not in suspects]
        # The last bad interval is often only partly bad, so keep the worst figures.
        if hurt and (hurt[0].latency_ms or 0) >= (self.victims[0].latency_ms or 0 if self.victims else 0):
            self.victims = hurt
        waiting = [each for each in blame.waiting if not each.kernel_thread]
        # A database that saturates a disk by itself is its own victim.
        culprits = [each for each in blame.causing if waiting or not is_database(each.name)]
        if culprits or blame.cgroup:
            self.culprit_pids = {each.pid for each in culprits}
            self.culprit_cgroups = {blame.cgroup and blame.cgroup.path, *(each.cgroup for each in culprits)}
            self.victim_cgroups = {each.cgroup for each in waiting}

    def has_culprit_in(self, cgroup: str, scan: ProcessScan | None) -> bool:
        """Return whether the cgroup holds a culprit and no victim. The culprit may have been moved there."""
        moved = (each.cgroup for each in (scan.processes if scan else ()) if each.pid in self.culprit_pids)
        has_culprit = any(is_within(each, cgroup) for each in (*self.culprit_cgroups, *moved))
        return has_culprit and not any(is_within(each, cgroup) for each in self.victim_cgroups)

    def latency_since(self, victim: Harm, process_data: ProcessData) -> float | None:
        spans = [each for each in process_data.traced_intervals if each.began_s >= self.last_bad.clock_s]
        usage = usage_of(victim, usage_through(self.problem.device or "", spans, process_data.stacks))
        own = usage._replace(uses=[use for use in usage.uses if use.pid is None or use.pid not in self.culprit_pids])
        return own.only(victim.operation).latencies.mean_ms if victim.operation else None


class Aftermath:
    """Remembers the recent incidents, and the limits that were put on their culprits."""

    def __init__(self) -> None:
        self._incidents: dict[int, _Incident] = {}
        self._caps: dict[tuple[str, str], float] = {}  # by cgroup and device: when the cgroup was last at its limit
        self._last_with_remedies: _Incident | None = None

    @property
    def has_recent_incidents(self) -> bool:
        return bool(self._incidents)

    def follow(self, problems: Sequence[Problem], now: Instant) -> None:
        self._incidents = {
            number: each
            for number, each in self._incidents.items()
            if now.clock_s - each.last_bad.clock_s <= policy.RECOVERY_S
        }
        for incident in self._incidents.values():
            incident.is_listed = False
        for problem in problems:
            if problem.device and not isinstance(problem.evidence, LimitUse):
                incident = self._incidents.setdefault(problem.incident, _Incident(problem, now))
                incident.is_listed = True
                if not problem.is_resolving:
                    incident.add(problem, now)
                if incident.offered:
                    self._last_with_remedies = incident

    def remember_caps(self, caps: Iterable[tuple[str, str]], now: Instant) -> None:
        self._caps.update(dict.fromkeys(caps, now.clock_s))

    def offered(self, now: Instant) -> Problem | None:
        """Return the last incident that had remedies, once it is over, so that the user can still undo them."""
        incident = self._last_with_remedies
        if incident is None or incident.is_listed or now.clock_s - incident.last_bad.clock_s > policy.CAP_MEMORY_S:
            return None
        return incident.problem._replace(remedies=tuple(incident.offered.values()), blame=None)

    def is_held_on_purpose(self, problem: Problem, observation: Observation, process_data: ProcessData) -> bool:
        """Return whether the problem is only an intended limit at work."""
        use, now_s = problem.evidence, observation.period.ended.clock_s
        if not isinstance(use, LimitUse):
            return False
        self._caps = {key: at_s for key, at_s in self._caps.items() if now_s - at_s <= policy.CAP_MEMORY_S}
        capped = [each for each in self._incidents.values() if each.has_culprit_in(use.cgroup, process_data.who)]
        if capped or (use.cgroup, use.device) in self._caps:
            self._caps[use.cgroup, use.device] = now_s
        elif not (
            use.cgroup.rpartition("/")[2].startswith(NEW_CGROUP_PREFIX)
            or observation.settings.expects_limit(use.cgroup, unit_of(use.cgroup), use.container)
        ):
            return False
        # A limited writer can hold the journal or a lock, and so delay its victims more than before.
        is_still_hurting = any(_is_still_hurt(each, process_data) for each in capped if not each.is_listed)
        return not (is_still_hurting or _blocks_outsiders(problem, use.cgroup, observation))

    def recoveries(self, readings: Mapping[str, Reading], process_data: ProcessData) -> tuple[Recovery, ...]:
        """Return the incidents that have ended with evidence of recovery, latest first.

        A victim that was traced must have done I/O since. For any other, the disk must be at work and healthy.
        """
        found = []
        for incident in self._incidents.values():
            # A disk that was too slow for a program seldom changes. Its alert ends when the program goes quiet.
            if incident.is_listed or not incident.victims or incident.problem.basis == "application":
                continue
            victim = incident.victims[0]
            now_ms = incident.latency_since(victim, process_data)
            reading = readings.get(incident.problem.device or "")
            is_disk_working = reading is not None and reading.state is State.OK
            has_evidence = _is_back_to_normal(victim, now_ms) if now_ms else is_disk_working and not victim.operation
            if has_evidence:
                found.append(Recovery(incident.problem, incident.last_bad, victim, now_ms))
        return tuple(sorted(found, key=lambda each: -each.at.clock_s))


def _is_back_to_normal(victim: Harm, now_ms: float) -> bool:
    if victim.before_ms is None:
        return policy.SIMILAR_MULTIPLE * now_ms < (victim.latency_ms or 0)
    return now_ms < min(policy.SIMILAR_MULTIPLE * victim.before_ms, victim.latency_ms or 0)


def _is_still_hurt(incident: _Incident, process_data: ProcessData) -> bool:
    latencies_ms = ((each, incident.latency_since(each, process_data)) for each in incident.victims)
    return any(
        now_ms >= (policy.SLOW_MULTIPLE * victim.before_ms if victim.before_ms else victim.latency_ms or 0)
        for victim, now_ms in latencies_ms
        if now_ms
    )


def _blocks_outsiders(problem: Problem, cgroup: str, observation: Observation) -> bool:
    record = BLOCKED_TASKS.get(observation.records)
    lasting = (
        task for task in (record.tasks if record else ()) if task.is_stuck and task.blocked_s >= policy.BLOCKED_S
    )
    return any(task.device in (None, *problem.devices) and not is_within(task.cgroup, cgroup) for task in lasting)
