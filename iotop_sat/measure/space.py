"""Decides when a filesystem is short of space or inodes."""

from __future__ import annotations

from typing import Literal

from iotop_sat import policy
from iotop_sat.data.health import FreeSpace

Resource = Literal["space", "inodes"]


def is_full(resource: Resource, space: FreeSpace) -> bool:
    is_used_up = space.free <= min(policy.FULL_FREE[resource], policy.FULL_SHARE * space.total)
    return is_used_up and space.total >= policy.MIN_TOTAL[resource]


def seconds_until_full(resource: Resource, space: FreeSpace, is_alerting: bool) -> float | None:
    """Return the time until nothing is free, or None unless that is soon enough to report."""
    if not space.consumed_per_s or space.total < policy.MIN_TOTAL[resource]:
        return None
    within_s = next((each for share, each in policy.FILLING_WITHIN_S.items() if space.free <= share * space.total), 0)
    until_full_s = space.free / space.consumed_per_s
    return until_full_s if until_full_s * (policy.HYSTERESIS_SHARE if is_alerting else 1) <= within_s else None
