"""A cgroup that is held at one of its I/O limits. That wait comes before a request exists, so await omits it."""

from __future__ import annotations

from collections.abc import Iterator

from iotop_sat.collect.collectors import limits
from iotop_sat.collect.collectors.limits import LimitUse
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.states import State

THROTTLED = Kind("throttled", Severity.WARNING, State.THROTTLED, is_felt_above=True)

AT_LIMIT = 0.9  # the kernel releases requests in slices, so one second falls a little short
STILL_AT_LIMIT = 0.7  # lower, so that an uneven second does not end it
HELD_AFTER_S = 1.9  # two one-second intervals: one may be a burst that happens to match


class Throttle:
    def __init__(self) -> None:
        self._held_s: dict[tuple[str, str, str], float] = {}

    def find(self, seen: Observation) -> Iterator[Problem]:
        for use, held_s in self._longest_held(seen).values():
            for device in _with_partitions(use.device, seen):
                yield Problem(THROTTLED, use, since=seen.period.ended.less(held_s), device=device, cause="limit")

    def _longest_held(self, seen: Observation) -> dict[str, tuple[LimitUse, float]]:
        """For each device, the limit that has held longest, and for how long."""
        before, self._held_s = self._held_s, {}
        longest: dict[str, tuple[LimitUse, float]] = {}
        for use in limits.COLLECTOR.record_in(seen.records) or ():
            key = (use.device, use.cgroup, use.kind)
            held_s = before.get(key, 0.0)
            share = STILL_AT_LIMIT if held_s >= HELD_AFTER_S else AT_LIMIT
            if not use.limit or use.rate < share * use.limit:
                continue
            self._held_s[key] = held_s = held_s + seen.period.elapsed_s
            if held_s >= HELD_AFTER_S and (use.device not in longest or held_s > longest[use.device][1]):
                longest[use.device] = (use, held_s)
        return longest


def _with_partitions(disk: str, seen: Observation) -> list[str]:
    """Limits are set on whole disks."""
    partitions = (name for name, facts in seen.facts.items() if facts.kind == "partition" and disk in facts.members)
    return [name for name in (disk, *partitions) if name in seen.readings]


CONDITION = Throttle
