"""Keeps each program's slowest fsyncs since tracing began. One slow call in a million can lose an election."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from iotop_sat import policy
from iotop_sat.data.traced_io import TracedIo
from iotop_sat.judge.tolerances import calls_over
from iotop_sat.measure.instants import Instant

# These bound the memory, and the size of each snapshot.
MAX_PROGRAMS = 200
MAX_LISTED = 8
MAX_CALLS = 3


class SlowCall(NamedTuple):
    latency_ms: float
    at: Instant  # the end of the interval in which it completed


class ProgramFsyncs(NamedTuple):
    name: str
    container: str | None
    device: str
    calls: int = 0
    long_calls: int = 0  # those that took over `policy.LONG_FSYNC_MS`
    slowest: tuple[SlowCall, ...] = ()  # slowest first


class SlowestFsyncs:
    def __init__(self) -> None:
        self.listed: tuple[ProgramFsyncs, ...] = ()  # the programs with the slowest calls, slowest first
        self._programs: dict[tuple[str, str | None, str], ProgramFsyncs] = {}

    def add(self, uses: Iterable[TracedIo], now: Instant) -> None:
        syncs = [use for use in uses if use.operation == "sync" and use.name]
        if not syncs:
            return
        for use in syncs:
            key = use.name, use.container, use.device
            # A container's name is found a moment after its first fsync.
            known = self._programs.get(key) or self._programs.pop((use.name, None, use.device), ProgramFsyncs(*key))
            calls = sorted((*known.slowest, SlowCall(use.slowest_ms, now)), key=lambda call: -call.latency_ms)
            self._programs[key] = ProgramFsyncs(
                *key,
                calls=known.calls + use.latencies.requests,
                long_calls=known.long_calls + calls_over(use, policy.LONG_FSYNC_MS),
                slowest=tuple(calls[:MAX_CALLS]),
            )
        ranked = sorted(self._programs.items(), key=lambda each: -each[1].slowest[0].latency_ms)
        self._programs = dict(ranked[:MAX_PROGRAMS])
        self.listed = tuple(program for _, program in ranked[:MAX_LISTED])
