"""A cgroup that is held at one of its I/O limits. That wait comes before a request exists, so await omits it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from iotop_sat.collect.collectors import limits
from iotop_sat.collect.collectors.limits import LimitUse
from iotop_sat.data.baselines import Direction
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant, Period

THROTTLED = Kind("throttled", Severity.WARNING, State.THROTTLED, is_felt_above=True)

AT_LIMIT = 0.9  # the kernel releases requests in slices, so one second falls a little short
STILL_AT_LIMIT = 0.7  # lower, so that an uneven second does not end it
HELD_AFTER_S = 1.9  # two one-second intervals: one may be a burst that happens to match
HELD_AFTER_RELEASES = 2  # likewise, one large request may be all that a program wanted
LUMP = 1.2  # of the limit: an interval with more had a request so large that others after it will have none


@dataclasses.dataclass
class _Run:
    """An unbroken time in which one cgroup has kept up with one limit."""

    use: LimitUse
    since: Instant
    releases: int = 0  # intervals in which anything was let through
    paid_until_s: float = 0.0  # the limit allows nothing more until then

    def is_held(self, now: Instant) -> bool:
        return self.releases >= HELD_AFTER_RELEASES and now.clock_s - self.since.clock_s >= HELD_AFTER_S

    def release(self, use: LimitUse, period: Period) -> None:
        self.use, self.paid_until_s = use, period.ended.clock_s
        self.releases += 1
        if use.rate > LUMP * use.limit:
            self.paid_until_s += period.elapsed_s * use.rate / use.limit


class Throttle:
    def __init__(self) -> None:
        self._runs: dict[tuple[str, str, str], _Run] = {}

    def find(self, seen: Observation) -> Iterator[Problem]:
        self._follow(limits.COLLECTOR.record_in(seen.records) or (), seen.period)
        longest: dict[str, _Run] = {}
        for run in sorted(self._runs.values(), key=lambda run: run.since.clock_s):
            if run.is_held(seen.period.ended):
                longest.setdefault(run.use.device, run)
        for disk, run in longest.items():
            direction: Direction = "read" if run.use.kind in ("riops", "rbps") else "write"
            for device in _with_partitions(disk, seen):
                yield Problem(THROTTLED, run.use, since=run.since, device=device, direction=direction, cause="limit")

    def _follow(self, uses: tuple[LimitUse, ...], period: Period) -> None:
        before = self._runs
        self._runs = {key: run for key, run in before.items() if run.paid_until_s >= period.ended.clock_s}
        for use in uses:
            key = (use.device, use.cgroup, use.kind)
            run = before.get(key) or _Run(use, period.began)
            share = STILL_AT_LIMIT if run.is_held(period.began) else AT_LIMIT
            if use.limit and use.rate >= share * use.limit:
                run.release(use, period)
                self._runs[key] = run


def _with_partitions(disk: str, seen: Observation) -> list[str]:
    """Limits are set on whole disks."""
    partitions = (name for name, facts in seen.facts.items() if facts.kind == "partition" and disk in facts.members)
    return [name for name in (disk, *partitions) if name in seen.readings]


CONDITION = Throttle
