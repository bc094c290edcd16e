"""Causes of high latency that are not a program's ordinary load. `render/causes` has the words."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.data.health import Paging
from iotop_sat.judge.causes.discards import discarding
from iotop_sat.judge.causes.quota import quota_of
from iotop_sat.judge.causes.rebuild import rebuild, with_passes_joined
from iotop_sat.judge.problem import Culprits, Problem
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.rules.memory import MEMORY
from iotop_sat.measure import stack


def with_causes(roots: Sequence[Problem], signals: Sequence[Problem], seen: Observation) -> list[Problem]:
    """Swapping that saturates a disk is one incident, and is reported as the disk's."""
    swapping = next((each for each in roots if each.kind is MEMORY and each.cause == "swap"), None)
    explained = [each if each.kind.culprits is Culprits.NONE else _with_cause(each, swapping, seen) for each in roots]
    is_swap_told = any(isinstance(each.because, Paging) for each in explained)
    return with_passes_joined([each for each in explained if not (is_swap_told and each is swapping)], signals, seen)


def _with_cause(signal: Problem, swapping: Problem | None, seen: Observation) -> Problem:
    if discards := discarding(signal, seen):
        return signal._replace(cause="discards", because=discards)
    if sync := rebuild(signal, seen):
        return signal._replace(cause="rebuild", because=sync)
    is_saturated = signal.kind.culprits is Culprits.HEAVIEST  # swap can fill a queue, but cannot make a disk slow
    if (
        swapping
        and is_saturated
        and not set(signal.devices).isdisjoint(stack.below(swapping.device or "", seen.metadata))
    ):
        return signal._replace(cause="swap", because=swapping.evidence)
    quota = quota_of(signal, seen)
    return signal._replace(cause="quota", because=quota) if quota else signal
