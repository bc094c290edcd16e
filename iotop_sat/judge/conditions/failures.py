"""Requests that fail or time out, and disks that have gone. To diskstats, a failed request is a quick one."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from iotop_sat.collect.collectors import disks, filesystems, kernel_log, stacks
from iotop_sat.data.health import DiskHealth, KernelLine
from iotop_sat.judge.condition import Observation, is_in_use
from iotop_sat.judge.problem import Kind, Problem, Severity
from iotop_sat.judge.states import State
from iotop_sat.measure.instants import Instant, Period
from iotop_sat.measure.stack import below

_OF_WAITS = ("slow", "saturated")
ERRORS = Kind("errors", Severity.CRITICAL, State.FAILING, is_waited_for=True, explains=("errors", *_OF_WAITS))
GONE = Kind(
    "gone",
    Severity.CRITICAL,
    State.FAILING,
    is_waited_for=True,
    explains=("errors", "read-only", "stalled", "frozen", *_OF_WAITS),
)

# For how long the last sign stands. The log has ten lines in five seconds at most, and a timeout takes thirty.
FAILURE_HOLDS_S, FAILURE_EASES_S = 12, 7
TIMEOUT_HOLDS_S = 35
# A driver also counts the commands that a disk refuses from smartd and the like, which come in one burst.
COUNTER_RISES = 3


class Errors(NamedTuple):
    """The counts are since the problem began, and None where nothing counts them."""

    failed: int | None = None
    failed_pct: float | None = None  # of the requests in the last interval, by the trace
    timed_out: int | None = None
    filesystem_errors: int | None = None
    are_failures_logged: bool = False
    are_timeouts_logged: bool = False
    broken: str | None = None  # the type of a volume or pool that fails all that it is asked


class Gone(NamedTuple):
    state: str


@dataclasses.dataclass
class _Signs:
    """All that has shown one device to be failing."""

    since: Instant
    evidence: Errors = dataclasses.field(default_factory=Errors)
    failure_s: float = -math.inf
    timeout_s: float = -math.inf
    counts: Counter[str] = dataclasses.field(default_factory=Counter)
    counter_rises: deque[float] = dataclasses.field(default_factory=lambda: deque(maxlen=COUNTER_RISES))

    @property
    def is_logged(self) -> bool:
        return self.evidence.are_failures_logged or self.evidence.are_timeouts_logged

    def holds_at(self, now_s: float, failure_s: float = FAILURE_HOLDS_S) -> bool:
        return now_s - self.failure_s <= failure_s or now_s - self.timeout_s <= TIMEOUT_HOLDS_S

    def is_worth_keeping(self, now_s: float) -> bool:
        return self.holds_at(now_s) or any(now_s - rise_s <= FAILURE_HOLDS_S for rise_s in self.counter_rises)

    def add_logged(self, line: KernelLine, now_s: float) -> None:
        if line.failure_age_s is not None and line.failure_age_s <= FAILURE_HOLDS_S:
            self.failure_s = max(self.failure_s, now_s - line.failure_age_s)
            self.evidence = self.evidence._replace(are_failures_logged=True)
        if line.timeout_age_s is not None and line.timeout_age_s <= TIMEOUT_HOLDS_S:
            self.timeout_s = max(self.timeout_s, now_s - line.timeout_age_s)
            self.evidence = self.evidence._replace(are_timeouts_logged=True)

    def add_counted(self, disk: DiskHealth, is_working: bool, period: Period) -> None:
        now_s = period.ended.clock_s
        if disk.timeouts:
            self.counts["timed out"] += disk.timeouts
            self.timeout_s = now_s
        if disk.errors and is_working:
            self.counts["counted"] += disk.errors
            self.counter_rises.append(now_s)
            if len(self.counter_rises) == COUNTER_RISES and now_s - self.counter_rises[0] <= FAILURE_HOLDS_S:
                self.failure_s = now_s

    def as_errors(self) -> Errors:
        counts, is_failing = self.counts, self.failure_s > -math.inf
        return self.evidence._replace(
            failed=max(counts["traced"], counts["counted"] if is_failing else 0) or None,
            timed_out=counts["timed out"] or None,
            filesystem_errors=counts["filesystem"] or None,
        )


def _written_off(seen: Observation) -> set[str]:
    """Members and paths that their array has given up. The problem is then the array's."""
    lost = (name for each in stacks.COLLECTOR.record_in(seen.records) or () for name in each.lost)
    return {lower for name in lost for lower in below(name, seen.facts)}


def _is_replaceable(name: str) -> bool:
    """These are made and removed at will, so one that is no longer listed was not pulled."""
    return name.startswith(("loop", "dm-", "md", "nbd", "zram")) or ":" in name


class Failures:
    def __init__(self) -> None:
        self._signs: dict[str, _Signs] = {}
        self._gone: set[str] = set()

    def find(self, seen: Observation) -> Iterator[Problem]:
        self._gather(seen)
        now_s, health = seen.period.ended.clock_s, disks.COLLECTOR.record_in(seen.records) or ()
        self._signs = {name: signs for name, signs in self._signs.items() if signs.is_worth_keeping(now_s)}
        if not (self._signs or health):
            self._gone = set()
            return
        written_off = _written_off(seen)
        gone = {each.device: each for each in self._find_gone(health, seen) if each.device not in written_off}
        self._gone = set(filter(None, gone))
        yield from gone.values()
        for name, signs in self._signs.items():
            is_there = name in seen.readings and seen.facts[name].size_bytes != 0
            if is_there and signs.holds_at(now_s) and name not in written_off:
                is_easing = not signs.holds_at(now_s, FAILURE_EASES_S)
                yield Problem(ERRORS, signs.as_errors(), signs.since, name, cause="device", easing=is_easing)
        for each in stacks.COLLECTOR.record_in(seen.records) or ():
            if each.is_broken and each.device is None:
                yield Problem(ERRORS, Errors(broken=each.type), seen.period.began, mount=each.mount, cause="device")

    def _find_gone(self, health: tuple[DiskHealth, ...], seen: Observation) -> Iterator[Problem]:
        failing = {name for name, signs in self._signs.items() if signs.holds_at(seen.period.ended.clock_s)}
        unlisted = (DiskHealth(name, "removed") for name in failing - seen.readings.keys() if not _is_replaceable(name))
        for disk in (*sorted(unlisted), *health):
            name = disk.device
            if disk.state and (disk.state == "removed" or name in failing | self._gone or is_in_use(name, seen)):
                felt_on = tuple(each.partition for each in health if each.device == name and each.partition)
                yield Problem(
                    GONE, Gone(disk.state), seen.period.began, name, disk.mount, cause="device", felt_on=felt_on
                )

    def _gather(self, seen: Observation) -> None:
        period, now_s = seen.period, seen.period.ended.clock_s

        def signs_of(name: str) -> _Signs:
            return self._signs.setdefault(name, _Signs(period.began))

        lines = kernel_log.COLLECTOR.record_in(seen.records) or ()
        # The log's lines are withdrawn when a new device takes the name.
        logged = {line.device for line in lines}
        self._signs = {name: signs for name, signs in self._signs.items() if name in logged or not signs.is_logged}
        for line in lines:
            signs_of(line.device).add_logged(line, now_s)
        for disk in disks.COLLECTOR.record_in(seen.records) or ():
            reading = seen.readings.get(disk.device)
            signs_of(disk.device).add_counted(disk, reading is not None and not reading.is_idle, period)
        for filesystem in filesystems.COLLECTOR.record_in(seen.records) or ():
            if filesystem.errors and filesystem.devices and not filesystem.stopped:
                signs = signs_of(filesystem.devices[0])
                signs.counts["filesystem"] += filesystem.errors
                signs.failure_s = now_s
        for stack in stacks.COLLECTOR.record_in(seen.records) or ():
            if stack.is_broken and stack.device and is_in_use(stack.device, seen):
                signs = signs_of(stack.device)
                signs.evidence, signs.failure_s = signs.evidence._replace(broken=stack.type), now_s
        for signs in self._signs.values():
            signs.evidence = signs.evidence._replace(failed_pct=None)
        for name in {use.device for use in seen.uses if use.failed}:
            requests = [use for use in seen.uses if use.device == name and use.operation in ("read", "write")]
            if failed := sum(use.failed for use in requests):
                signs, share = signs_of(name), failed / max(failed, sum(use.waits.requests for use in requests))
                signs.counts["traced"] += failed
                signs.evidence, signs.failure_s = signs.evidence._replace(failed_pct=100 * share), now_s


CONDITION = Failures
