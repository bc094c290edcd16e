"""One incident is one problem, however many layers of a stack feel it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from iotop_sat.data.facts import DeviceFacts
from iotop_sat.judge.problem import Problem, gravity
from iotop_sat.measure import stack


def _explains(lower: Problem, upper: Problem) -> bool:
    """A milder problem below is no explanation: a slow disk does not stall the volume on it."""
    return lower.kind.is_felt_above and upper.kind.is_felt_above and lower.kind.severity >= upper.kind.severity


def at_lowest_layers(problems: Sequence[Problem], facts: Mapping[str, DeviceFacts]) -> list[Problem]:
    """Those that nothing below explains, each with the devices above it that feel it."""
    by_device: dict[str | None, list[Problem]] = {}
    for problem in problems:
        by_device.setdefault(problem.device, []).append(problem)

    roots: list[Problem] = []
    felt_on: dict[tuple[str, str | None], list[str]] = {}
    for problem in problems:
        lower_devices = stack.below(problem.device, facts)[1:] if problem.device else []
        lower = [each for name in lower_devices for each in by_device.get(name, ()) if _explains(each, problem)]
        # In a stack that loops, as only a damaged file has, two problems must not explain each other away.
        lower = [each for each in lower if problem.device not in stack.below(each.device or "", facts)]
        if not lower:
            roots.append(problem)
        for each in lower:
            felt_on.setdefault(each.key, []).append(problem.device or "")
    merged = (root._replace(felt_on=tuple(dict.fromkeys(felt_on.get(root.key, ())))) for root in roots)
    return sorted(merged, key=gravity, reverse=True)
