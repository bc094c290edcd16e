"""Finds causes of high latency other than a program's ordinary load. `render/causes` turns them into text."""

from __future__ import annotations

from collections.abc import Sequence

from iotop_sat.data.health import Paging
from iotop_sat.judge.causes.discards import discarding
from iotop_sat.judge.causes.drive_limits import drive_limit
from iotop_sat.judge.causes.quota import quota_of
from iotop_sat.judge.causes.rebuild import merge_rebuilds, rebuild
from iotop_sat.judge.problem import CulpritPolicy, Problem
from iotop_sat.judge.rule import Observation
from iotop_sat.judge.rules.memory import MEMORY
from iotop_sat.measure import stack


def with_causes(roots: Sequence[Problem], signals: Sequence[Problem], observation: Observation) -> list[Problem]:
    """Add a cause to each signal where one is found. Swapping that saturates a disk is reported once, on the disk."""
    swapping = next((each for each in roots if each.kind is MEMORY and each.cause == "swap"), None)
    explained = [
        each if each.kind.culprits is CulpritPolicy.NONE else _with_cause(each, swapping, observation) for each in roots
    ]
    is_swap_reported = any(isinstance(each.cause_evidence, Paging) for each in explained)
    return merge_rebuilds(
        [each for each in explained if not (is_swap_reported and each is swapping)], signals, observation
    )


def _with_cause(signal: Problem, swapping: Problem | None, observation: Observation) -> Problem:
    if discards := discarding(signal, observation):
        return signal._replace(cause="discards", cause_evidence=discards)
    if sync := rebuild(signal, observation):
        return signal._replace(cause="rebuild", cause_evidence=sync)
    if limit := drive_limit(signal, observation):
        return signal._replace(cause="thermal" if limit.limit == "thermal" else "quota", cause_evidence=limit)
    is_saturated = signal.kind.culprits is CulpritPolicy.HEAVIEST  # swap can fill a queue, but cannot make a disk slow
    if (
        swapping
        and is_saturated
        and not set(signal.devices).isdisjoint(stack.below(swapping.device or "", observation.metadata))
    ):
        return signal._replace(cause="swap", cause_evidence=swapping.evidence)
    quota = quota_of(signal, observation)
    return signal._replace(cause="quota", cause_evidence=quota) if quota else signal
