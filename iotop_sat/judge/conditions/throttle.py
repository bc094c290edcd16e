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

THROTTLED = Kind("throttled", Severity.WARNING, State.THROTTLED, is_felt_above=True, is_waited_for=True)

AT_LIMIT = 0.9  # the kernel releases requests in slices, so one second falls a little short
STILL_AT_LIMIT = 0.7  # lower, so that an uneven second does not end it
HELD_AFTER_S = 1.9  # two one-second intervals: one may be a burst that happens to match
HELD_AFTER_RELEASES = 2  # likewise, one large request may be all that a program wanted
SPARE_S = 1.5  # that a steady run keeps in hand, since requests are let through in lumps

_Key = tuple[str, str, str]  # the device, the cgroup and the kind of limit


@dataclasses.dataclass
class _Run:
    """An unbroken time in which one cgroup has kept up with one limit."""

    use: LimitUse
    since: Instant
    releases: int = 0  # intervals in which anything was let through
    credit_s: float = 0.0  # for how long what was let through keeps it at its limit

    def is_held(self, now: Instant) -> bool:
        if self.use.rate >= HELD_AFTER_S * self.use.limit and self.use.backlog_bytes >= self.use.rate:
            return True  # pages can go in lumps of several seconds' worth, and here more wait behind one
        return self.releases >= HELD_AFTER_RELEASES and now.clock_s - self.since.clock_s >= HELD_AFTER_S

    def goes_on(self, use: LimitUse | None, period: Period) -> bool:
        share = STILL_AT_LIMIT if use is None or self.is_held(period.began) else AT_LIMIT
        if use:
            self.use, self.releases = use, self.releases + 1
            self.credit_s = min(self.credit_s, SPARE_S) + period.elapsed_s * use.rate / use.limit
        self.credit_s -= share * period.elapsed_s
        return self.credit_s >= 0


class Throttle:
    def __init__(self) -> None:
        self._runs: dict[_Key, _Run] = {}

    def find(self, seen: Observation) -> Iterator[Problem]:
        self._follow(limits.COLLECTOR.record_in(seen.records) or (), seen.period)
        longest: dict[str, _Run] = {}
        for run in sorted(self._runs.values(), key=lambda run: run.since.clock_s):
            longest.setdefault(run.use.device, run)
        for disk, run in longest.items():
            direction: Direction = "read" if run.use.kind in ("riops", "rbps") else "write"
            for device in _with_partitions(disk, seen):
                yield Problem(
                    THROTTLED,
                    run.use,
                    since=run.since,
                    device=device,
                    direction=direction,
                    cause="limit",
                    confirmed=run.is_held(seen.period.ended),
                )

    def _follow(self, uses: tuple[LimitUse, ...], period: Period) -> None:
        by_key: dict[_Key, LimitUse] = {(use.device, use.cgroup, use.kind): use for use in uses if use.limit}
        runs = {key: _Run(use, period.began) for key, use in by_key.items()} | self._runs
        self._runs = {key: run for key, run in runs.items() if run.goes_on(by_key.get(key), period)}


def _with_partitions(disk: str, seen: Observation) -> list[str]:
    """Limits are set on whole disks."""
    partitions = (name for name, facts in seen.facts.items() if facts.kind == "partition" and disk in facts.members)
    return [name for name in (disk, *partitions) if name in seen.readings]


CONDITION = Throttle
