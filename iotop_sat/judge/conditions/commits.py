"""Commits that a new load holds up. Only the trace sees it: one writer of huge requests makes hardly any queue."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.uses import Use
from iotop_sat.judge.condition import Observation
from iotop_sat.judge.conditions.latency import SATURATED
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.states import State
from iotop_sat.judge.waits.debouncer import Debouncer
from iotop_sat.measure import stack
from iotop_sat.measure.instants import Period
from iotop_sat.measure.usage import Usage

# What is usual is the first steady commits, and then follows any that are near it.
USUAL_AFTER_S, USUAL_AFTER_SYNCS = 2.9, 20
NEAR_USUAL = 1.5
FOLLOWING_WEIGHT = 0.05  # of each interval

HELD_UP_MULTIPLE = 5  # more than for a request, as commits differ in size
HELD_UP_EXCESS_MS = 25  # and by enough for a user to notice
BUSY_UTIL_PCT = 80  # otherwise they wait for something else than this device

NEW_FOR_S = 60  # a process is a newcomer for this long
GONE_AFTER_S = 10  # and again, when it comes back after this long
NEWCOMERS_SHARE = 0.05  # of the device's time
MORE_BYTES = 2  # than usual: a new load too, which several committers write out for somebody else


class Commits(NamedTuple):
    commit_ms: float  # the mean, of the programs that were there before
    reference_ms: float


def _owner(use: Use) -> object:
    return (use.name, use.parent) if use.pid is None else use.pid


class _Filesystem:
    """Owns what commits usually take on one device, and since when each process has used it."""

    def __init__(self, period: Period) -> None:
        self.debouncer = Debouncer(period.began)
        self.evidence: Commits | None = None
        self.is_bad_now = False
        self._began_s = period.began.clock_s
        self._first_syncs = Histogram()
        self._usual_ms: float | None = None
        self._usual_bytes_s = 0.0
        self._settled_s = 0.0
        self._held_up_s = -math.inf  # when a new load was last seen while commits were long
        self._stays: dict[object, tuple[float, float]] = {}  # by owner: first and last seen

    @property
    def is_in_use(self) -> bool:
        return bool(self._stays)

    def step(self, usage: Usage, util_pct: float, period: Period) -> None:
        by_novelty = usage.by(self._novelty_test(usage, period))
        syncs, newcomers = by_novelty.get(False, Usage()).only("sync"), by_novelty.get(True, Usage())
        waits, usual_ms = syncs.waits, self._usual_ms
        commit_ms, self.is_bad_now = waits.mean_ms, False
        if commit_ms is None:
            self.debouncer.idle(period)
        elif usual_ms is None:
            self._first_syncs = pooled = Histogram.merged([self._first_syncs, waits])
            if pooled.requests >= USUAL_AFTER_SYNCS and period.ended.clock_s - self._began_s >= USUAL_AFTER_S:
                self._usual_ms, self._settled_s = pooled.mean_ms, period.ended.clock_s
                self._usual_bytes_s = usage.bytes_s
        else:
            is_long = commit_ms >= max(HELD_UP_MULTIPLE * usual_ms, usual_ms + HELD_UP_EXCESS_MS)
            has_newcomer = newcomers.device_ns >= NEWCOMERS_SHARE * usage.device_ns > 0
            has_log_grown = usage.bytes_s > MORE_BYTES * self._usual_bytes_s > 0 and len(syncs.by(_owner)) > 1
            if is_long and (has_newcomer or has_log_grown):
                self._held_up_s = period.ended.clock_s
            has_new_load = period.ended.clock_s - self._held_up_s <= GONE_AFTER_S
            self.is_bad_now = is_long and has_new_load and util_pct >= BUSY_UTIL_PCT
            self.debouncer.vote(State.SATURATED if self.is_bad_now else State.OK, period, waits.requests, syncs.waiting)
            if self.is_bad_now:
                self.evidence = Commits(commit_ms, usual_ms)
            elif commit_ms < NEAR_USUAL * usual_ms:
                self._usual_ms = usual_ms + FOLLOWING_WEIGHT * (commit_ms - usual_ms)
                self._usual_bytes_s += FOLLOWING_WEIGHT * (usage.bytes_s - self._usual_bytes_s)

    def _novelty_test(self, usage: Usage, period: Period) -> Callable[[Use], bool]:
        now_s = period.ended.clock_s
        stays = {owner: stay for owner, stay in self._stays.items() if now_s - stay[1] <= GONE_AFTER_S}
        for owner in map(_owner, usage.uses):
            stays[owner] = (stays[owner][0] if owner in stays else now_s, now_s)
        self._stays = stays
        if self._usual_ms is None:
            return lambda use: False
        judged_s = self.debouncer.onset.clock_s if self.debouncer.state.is_alarm else now_s
        new_after_s = max(self._settled_s, judged_s - NEW_FOR_S)
        return lambda use: not use.kernel_thread and stays[_owner(use)][0] > new_after_s


class HeldUpCommits:
    def __init__(self) -> None:
        self._filesystems: dict[str, _Filesystem] = {}

    def find(self, seen: Observation) -> Iterator[Problem]:
        usages = Usage(seen.uses, seen.period.elapsed_s).by(lambda use: use.device) if seen.uses else {}
        for name in {use.device for use in seen.uses if use.operation == "sync"} - self._filesystems.keys():
            self._filesystems[name] = _Filesystem(seen.period)
        for name, filesystem in list(self._filesystems.items()):
            reading = seen.readings.get(name)
            filesystem.step(usages.get(name, Usage()), reading.util_pct or 0 if reading else 0, seen.period)
            if not filesystem.is_in_use:
                del self._filesystems[name]
            elif filesystem.debouncer.state.is_alarm or filesystem.is_bad_now:
                yield from _problems(name, filesystem, seen)


def _problems(name: str, filesystem: _Filesystem, seen: Observation) -> Iterator[Problem]:
    """On a partition, its disk has it too. Where the device's own waits raise an alarm, that one says more."""
    layers = [seen.readings[each] for each in stack.below(name, seen.facts) if each in seen.readings]
    if not layers or any(layer.state.is_alarm for layer in layers):
        return
    is_confirmed = filesystem.debouncer.state.is_alarm
    for layer in layers[:2] if layers[0].facts.kind == "partition" else layers[:1]:
        yield Problem(
            SATURATED,
            filesystem.evidence,
            since=filesystem.debouncer.onset if is_confirmed else seen.period.began,
            confirmed=is_confirmed,
            device=layer.name,
            basis="earlier",
            direction="write",
            magnitude=layer.queue or 0,
            easing=not filesystem.is_bad_now,
        )


CONDITION = HeldUpCommits
