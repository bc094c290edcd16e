"""fio's logs of IOPS and latency. Each job's lines follow the last job's, and begin `time_ms, value`."""

from __future__ import annotations

import math
import statistics
from pathlib import Path

Points = tuple[tuple[float, float], ...]  # (seconds, value)

_NEAR = 0.75  # of a step: lines come a little late, and one that is further off is another step's


def _jobs_in(log: Path) -> list[list[tuple[int, int]]]:
    jobs: list[list[tuple[int, int]]] = []
    for line in log.read_text().splitlines() if log.exists() else ():
        time_ms, value = map(int, line.split(",")[:2])
        if not jobs or time_ms <= jobs[-1][-1][0]:
            jobs.append([])
        jobs[-1].append((time_ms, value))
    return jobs


def iops_over_time(log: Path, step_ms: int, seconds: float) -> Points:
    """Of all the jobs together. fio logs no line for a step in which a job completed nothing, and that is 0."""
    jobs = _jobs_in(log)

    def iops_at(at_ms: int, lines: list[tuple[int, int]]) -> int:
        time_ms, iops = min(lines, key=lambda line: abs(line[0] - at_ms))
        return iops if abs(time_ms - at_ms) <= _NEAR * step_ms else 0

    whole_steps = math.floor(1000 * seconds / step_ms) - 1  # fio may end before it has logged the last
    steps_ms = [step * step_ms for step in range(1, whole_steps + 1)] if jobs else []
    return tuple((at_ms / 1000, sum(iops_at(at_ms, lines) for lines in jobs)) for at_ms in steps_ms)


def latency_over_time(log: Path, step_ms: int) -> Points:
    """In ms: the mean over the jobs that completed anything."""
    by_step: dict[int, list[int]] = {}
    for lines in _jobs_in(log):
        for time_ms, latency_ns in lines:
            by_step.setdefault(round(time_ms / step_ms), []).append(latency_ns)
    return tuple((step * step_ms / 1000, statistics.fmean(by_step[step]) / 1e6) for step in sorted(by_step) if step)
