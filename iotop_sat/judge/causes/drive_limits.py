"""Detects that a drive is slow because of a limit that it reports itself: its temperature, or a cloud quota."""

from __future__ import annotations

from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.health import DRIVES, DriveHealth, DriveLimit
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.rule import Observation
from iotop_sat.measure import stack


class AtLimit(NamedTuple):
    disk: str
    limit: DriveLimit
    limited_pct: float  # the share of `measured_s` spent at the limit
    measured_s: float
    temperature_c: int | None = None
    other_limits: tuple[DriveLimit, ...] = ()  # those that also held a disk back, but for less of the time


def _covers(drive: DriveHealth, problem_age_s: float) -> bool:
    """Return whether the drive's last two reports are close together, and the second came during the problem."""
    is_short = drive.measured_s is not None and drive.measured_s <= policy.FRESH_ANSWER_S
    return is_short and drive.age_s <= min(problem_age_s, policy.FRESH_ANSWER_S)


def drive_limit(signal: Problem, observation: Observation) -> AtLimit | None:
    """Return the limit that held back one of the signal's disks the longest, if any did for long enough to matter."""
    drives = DRIVES.get(observation.records) or ()
    # The path of a local NVMe drive is asked through its head.
    device = stack.nvme_head_of(signal.device or "") or signal.device or ""
    disks = set(stack.below(device, observation.metadata)) if drives else set()
    problem_age_s = observation.period.ended.clock_s - (observation.firing.get(signal.key) or signal).since.clock_s
    found = [
        AtLimit(drive.device, limit, limited_pct, drive.measured_s or 0, drive.temperature_c)
        for drive in drives
        if not disks.isdisjoint((drive.device, *drive.other_namespaces)) and _covers(drive, problem_age_s)
        for limit, limited_pct in drive.limited_pct
        if limited_pct >= policy.LIMITED_PCT
    ]
    if not found:
        return None
    longest = max(found, key=lambda each: each.limited_pct)
    return longest._replace(other_limits=tuple(sorted({each.limit for each in found} - {longest.limit})))
