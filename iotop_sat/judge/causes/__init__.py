"""Causes of long waits that are no program's ordinary load. `render/causes` has the words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.data.health import Paging
from iotop_sat.judge.causes.discards import Discarding, discarding
from iotop_sat.judge.causes.quota import Plateaus, Quota
from iotop_sat.judge.causes.rebuild import Rebuild, rebuild, with_passes_joined
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.conditions.memory import MEMORY
from iotop_sat.judge.problem import Cause, Culprits, Problem
from iotop_sat.measure import stack

HOLDS_S = 3.0  # one interval without its sign does not end a cause


class _Because(NamedTuple):
    cause: Cause
    evidence: Discarding | Rebuild | Paging | Quota
    at_s: float


def _swapping(problem: Problem, problems: Sequence[Problem], seen: Observation) -> Paging | None:
    """Swap can fill a device's queue, but cannot make it slow."""
    if problem.kind.culprits is not Culprits.HEAVIEST:
        return None
    for other in problems:
        is_swap = other.kind is MEMORY and other.cause == "swap"
        if is_swap and not set(problem.devices).isdisjoint(stack.below(other.device or "", seen.facts)):
            pages: Paging = other.evidence
            return pages
    return None


class Causes:
    """Owns the last cause of each device's trouble. The ProblemTracker calls it before it asks who is to blame."""

    def __init__(self) -> None:
        self._plateaus = Plateaus()
        self._last: dict[str | None, _Because] = {}

    def added(self, problems: Sequence[Problem], seen: Observation) -> list[Problem]:
        """Swapping that saturates a disk is one incident, and is told as that disk's."""
        self._plateaus.follow(seen)
        before, now_s = self._last, seen.period.ended.clock_s
        self._last = {device: last for device, last in before.items() if now_s - last.at_s <= HOLDS_S}
        explained = []
        for problem in problems:
            if problem.kind.culprits is not Culprits.NONE:
                held = (before if problem.easing else self._last).get(problem.device)
                if because := self._find(problem, problems, seen) or held:
                    self._last[problem.device] = because
                    problem = problem._replace(cause=because.cause, because=because.evidence)
            explained.append(problem)
        is_swap_told = any(isinstance(each.because, Paging) for each in explained)
        return with_passes_joined([each for each in explained if not (is_swap_told and each.kind is MEMORY)])

    def _find(self, problem: Problem, problems: Sequence[Problem], seen: Observation) -> _Because | None:
        now_s = seen.period.ended.clock_s
        if discards := discarding(problem, seen):
            return _Because("discards", discards, now_s)
        if sync := rebuild(problem, seen):
            return _Because("rebuild", sync, now_s)
        if pages := _swapping(problem, problems, seen):
            return _Because("swap", pages, now_s)
        quota = self._plateaus.quota_of(problem, seen)
        return _Because("quota", quota, now_s) if quota else None
