"""Giving each problem the kernel's last line about its devices."""

from __future__ import annotations

from iotop_sat import policy
from iotop_sat.collect.collectors import kernel_log
from iotop_sat.judge.problem import Problem, Severity
from iotop_sat.judge.rule import Observation
from iotop_sat.measure import stack

_LASTING = ("degraded", "read-only", "gone")  # these last until they are fixed, so a line of any age may explain them


def with_kernel_line(problem: Problem, seen: Observation) -> Problem:
    lines = kernel_log.COLLECTOR.record_in(seen.records)
    if not lines or not (problem.kind.severity is Severity.CRITICAL or problem.cause == "device"):
        return problem
    is_older = problem.since.at_launch and problem.kind.name in _LASTING
    oldest_s = float("inf") if is_older else seen.period.ended.clock_s - problem.since.clock_s + policy.KERNEL_LINE_S
    nearest_first = dict.fromkeys(lower for name in problem.devices for lower in stack.below(name, seen.facts))
    by_device = {line.device: line for line in lines if line.age_s <= oldest_s}
    return problem._replace(kernel_line=next((by_device[name] for name in nearest_first if name in by_device), None))
