"""Signals a device that is too slow for a program's own published limit, even if the hardware is healthy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from iotop_sat import policy
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.rule import Observation, Rule
from iotop_sat.judge.states import State
from iotop_sat.judge.tolerances import PROCESS_NAMES, Breach, breaches, calls_over
from iotop_sat.measure import stack
from iotop_sat.measure.usage import Usage

# It has a family of its own, so that a later overload of the same disk is a new incident, with its own culprit.
TOO_SLOW = Kind(
    "slow", Severity.WARNING, State.SLOW, policy.CONFIRM_S, policy.BLAME_S, "tolerance", delays_programs=True
)


def is_part_of_another(device: str, problems: Iterable[Problem], metadata: Mapping[str, DeviceMetadata]) -> bool:
    """Return whether another problem delays the device. The broken limit is then reported as that problem's impact."""
    layers = set(stack.below(device, metadata))
    delaying = (each for each in problems if each.kind.delays_programs and each.kind != TOO_SLOW)
    return any(each.cause != "limit" and not layers.isdisjoint(each.devices) for each in delaying)


def _pending_s(breach: Breach) -> float:
    """Return how long a breach must last. A percentile that only a few calls have pushed up may be a brief spike."""
    if breach.percentile is None:
        return 0
    return policy.CONFIRM_S if breach.calls_over >= policy.CLEAR_BREACH_SHARE * breach.calls else policy.WINDOW_S


def find(observation: Observation) -> Iterator[Problem]:
    if not any(use.name in PROCESS_NAMES for use in observation.uses):
        return
    recent = Usage([use for span in observation.traced_intervals for use in span.traced.uses])
    # Report one limit for each program and device. A filesystem on several devices has the same breach on each.
    seen: set[object] = set()
    for device, usage in recent.by(lambda use: use.device).items():
        metadata = observation.metadata.get(device)
        if metadata is None or is_part_of_another(device, observation.firing.values(), observation.metadata):
            continue
        for tolerance, breach in breaches(usage):
            latest = (use for use in observation.uses if use.device == device and tolerance.covers(use))
            if {breach, (device, tolerance.program)} & seen or not any(
                calls_over(use, tolerance.limit_ms) for use in latest
            ):
                continue
            seen |= {breach, (device, tolerance.program)}
            disk = metadata.members[0] if metadata.kind == "partition" and metadata.members else device
            yield Problem(
                TOO_SLOW,
                breach,
                observation.period.began,
                disk,
                mount=next(iter(metadata.mounts), None),
                subject=tolerance.program,
                basis="application",
                pending_s=_pending_s(breach),
                felt_on=(device,) if disk != device else (),
            )


RULE = Rule(find)
